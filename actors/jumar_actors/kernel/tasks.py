"""Small pieces of structured concurrency."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar, TypeVarTuple

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from anyio.lowlevel import RunVar

from jumar_actors.kernel import clock
from jumar_actors.kernel.actor import sole

T = TypeVar("T")
Args = TypeVarTuple("Args")

MAX_THREADS = 16
_limiter: RunVar[anyio.CapacityLimiter] = RunVar("jumar threads")


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first error bare."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except BaseExceptionGroup as group:
        error = sole(group)
    else:
        return
    raise error


async def in_thread(work: Callable[[*Args], T], *args: *Args, limiter: anyio.CapacityLimiter | None = None) -> T:
    """Run blocking work to its end, even if cancelled meanwhile. It takes none of the host's own thread slots."""
    if limiter is None and (limiter := _limiter.get(None)) is None:
        _limiter.set(limiter := anyio.CapacityLimiter(MAX_THREADS))
    with clock.outside():
        return await anyio.to_thread.run_sync(work, *args, limiter=limiter)


class Locks:
    """One lock for each name, kept only while it is wanted."""

    def __init__(self) -> None:
        self._locks: dict[str, tuple[anyio.Lock, int]] = {}

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        lock, users = self._locks.get(name) or (anyio.Lock(fast_acquire=True), 0)
        self._locks[name] = (lock, users + 1)
        try:
            async with lock:
                yield
        finally:
            users = self._locks[name][1] - 1
            if users:
                self._locks[name] = (lock, users)
            else:
                del self._locks[name]
