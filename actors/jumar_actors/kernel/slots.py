"""A limit on work at once. Time in its queue is measured apart from the work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from jumar_actors.kernel import clock, telemetry
from jumar_schemas.telemetry import Pool, Span, below


class SlotPool:
    def __init__(self, limit: int) -> None:
        self._free = anyio.Semaphore(limit)
        self._limit = limit
        self._queued = 0

    @asynccontextmanager
    async def hold(self, pool: Pool, step: str, parent: str | None) -> AsyncIterator[None]:
        """`parent` is the span that a wait goes under."""
        about, started = {"jumar.pool": pool}, clock.now()
        if must_wait := not self._free.value:
            self._queued += 1
            telemetry.measure("jumar.slots.queued", self._queued, about)
        try:
            await self._free.acquire()
        finally:
            if must_wait:
                self._queued -= 1
                telemetry.measure("jumar.slots.queued", self._queued, about)
                if (tell := telemetry.port()) and parent:
                    context, attributes = below(parent, f"queued {started}"), {**about, "jumar.step": step}
                    tell(Span(f"queued {step}", context, parent, started, clock.now(), attributes))
        try:
            telemetry.measure("jumar.queue.duration", clock.now() - started if must_wait else 0, about)
            telemetry.measure("jumar.slots.used", self._limit - self._free.value, about)
            yield
        finally:
            self._free.release()
            telemetry.measure("jumar.slots.used", self._limit - self._free.value, about)
