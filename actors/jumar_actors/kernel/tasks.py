"""Small pieces of structured concurrency."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar, TypeVarTuple

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup
from anyio.lowlevel import RunVar

from jumar_actors.kernel import clock
from jumar_actors.kernel.one_shot import asyncio_loop

T = TypeVar("T")
Args = TypeVarTuple("Args")

MAX_THREADS = 16
_limiter: RunVar[anyio.CapacityLimiter] = RunVar("jumar threads")
_imported: set[str] = set()
"""`sys.modules` also has those that another thread is still loading."""


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that adds no exception group: it raises its block's own error as it is, or else a task's first."""
    own = None
    try:
        async with anyio.create_task_group() as tasks:
            try:
                yield tasks
            except Exception as raised:
                own = raised
                raise
    except BaseExceptionGroup as group:
        error = own or group.exceptions[0]
    else:
        return
    raise error


class CheapTasks:
    """Starts a task for each step. On asyncio a bare task costs a fifth of one in anyio's task group.

    Cancelling that group may not reach them, so each needs a cancel scope of its own.
    """

    def __init__(self, group: TaskGroup) -> None:
        self._group = group
        self._loop = asyncio_loop()
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Callable[[T], Coroutine[Any, Any, None]], argument: T, name: str) -> None:
        if self._loop:
            # Not `create_task`: a host's eager task factory would begin the work before this returns.
            self._running.add(task := asyncio.Task(work(argument), loop=self._loop, name=name))
            task.add_done_callback(self._running.discard)
        else:
            self._group.start_soon(work, argument, name=name)

    async def wait(self) -> None:
        while self._running:
            await asyncio.wait(self._running)


async def in_thread(work: Callable[[*Args], T], *args: *Args, limiter: anyio.CapacityLimiter | None = None) -> T:
    """Run blocking work to its end, even if cancelled meanwhile. It takes none of the host's own thread slots."""
    if limiter is None and (limiter := _limiter.get(None)) is None:
        _limiter.set(limiter := anyio.CapacityLimiter(MAX_THREADS))
    with clock.outside():
        return await anyio.to_thread.run_sync(work, *args, limiter=limiter)


async def import_in_thread(module: str) -> None:
    """For a module that would hold the event loop while it loads."""
    if module not in _imported:
        await in_thread(importlib.import_module, module)
        _imported.add(module)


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
