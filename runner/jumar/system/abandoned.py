"""An admission whose caller leaves before it has the new id."""

from collections.abc import Awaitable, Callable

import anyio
import anyio.lowlevel

from jumar_actors.kernel.tasks import cleaning_up, task_group
from jumar_schemas.activation import Activation


async def undone_if_cancelled(
    admit: Callable[[], Awaitable[Activation]], undo: Callable[[Activation], Awaitable[None]]
) -> Activation:
    """Each half has a task of its own, since a shield does not hold against asyncio's `Task.cancel()`."""
    admitted: list[Activation] = []

    async def run() -> None:
        admitted.append(await admit())

    async def take_back() -> None:
        with cleaning_up():
            await undo(admitted[0])

    try:
        async with task_group() as tasks:
            tasks.start_soon(run)
        await anyio.lowlevel.checkpoint_if_cancelled()
    except anyio.get_cancelled_exc_class():
        if admitted:
            async with task_group() as tasks:
                tasks.start_soon(take_back)
        raise
    return admitted[0]
