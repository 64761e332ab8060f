"""Measures the whole home, whichever processes drive it: Deliveries by status, and the oldest open request."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import anyio

from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Status
from jumar_schemas.telemetry import Measure

INTERVAL = 5.0
SHORTEST_INTERVAL = 0.1
LAST_TIMEOUT = 1.0
REST = 20
"""After a count it rests this many times as long, so that a large home spends little time on it."""


class Census:
    def __init__(self) -> None:
        self._is_due = anyio.Event()

    def wake(self) -> None:
        self._is_due.set()

    @asynccontextmanager
    async def running(
        self,
        tell: telemetry.Port,
        counts: Callable[[], Awaitable[Mapping[Status, int]]],
        oldest_request: Callable[[], Awaitable[float | None]],
    ) -> AsyncIterator[None]:
        async def count() -> None:
            with suppress(Refused):  # a store that cannot be read is reported by whatever needs it
                for status, number in (await counts()).items():
                    tell(Measure("jumar.delivery.count", number, {"jumar.status": status}))
                asked = await oldest_request()
                tell(Measure("jumar.request.oldest.age", max(0.0, clock.now() - asked) if asked else 0.0, {}))

        async def keep_counting() -> None:
            while True:
                self._is_due, began = anyio.Event(), clock.monotonic()
                await count()
                await anyio.sleep(min(max(SHORTEST_INTERVAL, REST * (clock.monotonic() - began)), 10 * INTERVAL))
                with anyio.move_on_after(INTERVAL):
                    await self._is_due.wait()

        async with task_group() as tasks:
            tasks.start_soon(keep_counting)
            try:
                yield
            finally:
                tasks.cancel_scope.cancel()
                with anyio.move_on_after(LAST_TIMEOUT, shield=True):
                    await count()
