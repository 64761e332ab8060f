"""Tasks that belong to a block, and not to whoever starts them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel.tasks import task_group


@asynccontextmanager
async def background(grace: float = 0) -> AsyncIterator[TaskGroup]:
    """Its tasks are cancelled only `grace` seconds after the block is left, even if the block itself was cancelled."""
    shield, left = anyio.CancelScope(shield=True), anyio.Event()
    started, groups = anyio.Event(), list[TaskGroup]()

    async def hold() -> None:
        with shield:
            async with task_group() as tasks:
                groups.append(tasks)
                started.set()
                await left.wait()

    async with task_group() as outer:
        outer.start_soon(hold)
        try:
            await started.wait()
            yield groups[0]
        finally:
            shield.deadline = anyio.current_time() + grace
            left.set()
