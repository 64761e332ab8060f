"""Opens the store when it is first used, and keeps it open until the last call has returned."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus

from jumar.work.records import MIGRATIONS, WorkRecords
from jumar_actors.kernel.tasks import committing
from jumar_actors.storage.store import open_store, statements
from jumar_schemas.errors import Refused, io_refusal


class Lifetime:
    def __init__(self, path: Path, tasks: TaskGroup) -> None:
        self._path = path
        self._tasks = tasks
        self._records: WorkRecords | None = None
        self._opening = anyio.Lock()
        self._calls: dict[anyio.CancelScope, anyio.Event] = {}
        self._is_closing = False
        self._closed = anyio.Event()

    @asynccontextmanager
    async def call(self) -> AsyncIterator[WorkRecords]:
        if self._is_closing:
            raise closed()
        scope = anyio.CancelScope()
        self._calls[scope] = anyio.Event()
        try:
            with scope:
                yield self._records or await self._open()
        except OSError as error:
            raise io_refusal(error) from error
        finally:
            self._calls.pop(scope).set()
        if scope.cancelled_caught:
            raise closed()

    async def close(self) -> None:
        """Interrupts the calls that are under way, and lets them record where they stopped."""
        self._is_closing = True
        try:
            for scope in self._calls:
                scope.cancel()
            with committing():
                for returned in list(self._calls.values()):
                    await returned.wait()
        finally:
            self._closed.set()

    async def _open(self) -> WorkRecords:
        async with self._opening:
            if self._records is None:
                with committing():
                    await self._tasks.start(self._hold)
        assert self._records
        return self._records

    async def _hold(self, task_status: TaskStatus[None]) -> None:
        """A store must be closed by the task that opened it, and the first caller's task may end at any time."""
        with committing():
            async with open_store(self._path, *statements(MIGRATIONS)) as store:
                self._records = WorkRecords(store)
                task_status.started()
                await self._closed.wait()


def closed() -> Refused:
    return Refused("runner_closed", "The home was closed. Open it again to go on.")
