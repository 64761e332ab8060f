"""Small pieces of structured concurrency."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

T = TypeVar("T")

CLEAN_UP_TIMEOUT = 60.0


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


def committing() -> anyio.CancelScope:
    """A shield for a commit, or for waiting on one. Also for killing processes, which has a deadline of its own."""
    return anyio.CancelScope(shield=True)


def cleaning_up() -> anyio.CancelScope:
    """A shield for anything else. It has a deadline, so that no cancellation waits for ever."""
    return anyio.move_on_after(CLEAN_UP_TIMEOUT, shield=True)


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
