"""Reads the stored events, and makes the next page when it has caught up with them."""

from collections import deque
from typing import Self

import anyio
import anyio.lowlevel
from msgspec.structs import replace

from jumar.history.events.page import NewPage
from jumar.history.events.store import EventCursor, EventPages
from jumar.history.owners import Owners
from jumar_actors.kernel import clock
from jumar_actors.language.rules.interventions import for_caller
from jumar_schemas import address
from jumar_schemas.channels import records as channel
from jumar_schemas.errors import Refused
from jumar_schemas.events import StoredEvent
from jumar_schemas.facts import Commit, Finished, Rejected
from jumar_schemas.snapshot import TERMINALS

BATCH = 100
"""Facts, and lines of activity, in one reading."""
SHORTEST_WAIT = 0.05
LONGEST_WAIT = 0.5


class EventStream:
    """An async iterator that holds nothing open. So it may be dropped, and a wait for its next event cancelled."""

    def __init__(self, owners: Owners, delivery: str, after: int) -> None:
        if isinstance(after, bool) or not isinstance(after, int) or after < 0:
            raise Refused("invalid_argument", f"`after` is the seq of an event, or 0 for all. It is {after!r:.80}.")
        self._owners = owners
        self._activation = owners.admission.activation(delivery)
        self._delivery = delivery
        self._pages = EventPages(owners.events, self._activation.manifest)
        self._after = after
        self._ready: deque[StoredEvent] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> StoredEvent:
        await anyio.lowlevel.checkpoint()
        wait = SHORTEST_WAIT
        while not self._ready:
            progress = self._pages.progress()
            if progress.seq > self._after:
                self._ready.extend(await self._pages.after(self._after))
            elif progress.is_settled:
                raise StopAsyncIteration
            elif not await self._add_page(progress):
                await anyio.sleep(wait)
                wait = min(wait * 1.5, LONGEST_WAIT)
        self._after = self._ready[0].seq
        event = self._ready.popleft()
        return replace(event, request=for_caller(event.request)) if event.request else event

    async def so_far(self) -> list[StoredEvent]:
        """The next ones, without waiting for any. Empty once it has caught up."""
        if (progress := self._pages.progress()).seq <= self._after and not progress.is_settled:
            await self._add_page(progress)
        events = await self._pages.after(self._after) if self._pages.progress().seq > self._after else []
        self._ready.clear()
        self._after = events[-1].seq if events else self._after
        return events

    async def aclose(self) -> None:
        """For `contextlib.aclosing`. There is nothing to release."""

    async def _add_page(self, progress: EventCursor) -> bool:
        """False if nothing is new."""
        page = NewPage(self._delivery, progress, self._read_output)
        # Read first, so that whatever is seen to have ended is seen whole.
        (standing,) = await self._owners.coordinator.call(channel.ReadStandings("", (self._delivery,)))
        if standing.has_begun and not progress.seq:
            name = self._activation.definition.workflows[0].name
            page.add("started", self._activation.manifest.admitted_ms / 1000, None, name)
        has_caught_up = not standing.has_begun
        while not has_caught_up and not page.is_full and len(page.events) < BATCH:
            has_caught_up = await self._catch_up(page, progress)
        if has_caught_up:
            is_over = standing.status in TERMINALS
            for key in list(progress.programs):
                await page.output(key, progress.at if is_over else clock.now(), is_over)
            if is_over and not progress.programs:
                page.add("settled", progress.at, None, standing.status)
                progress.is_settled = True
        await self._refuse_if_pruned()
        if page.events:
            await self._pages.add(page.events, progress)
            await self._refuse_if_pruned()
        return bool(page.events)

    async def _catch_up(self, page: NewPage, progress: EventCursor) -> bool:
        """Merges one reading of the three stores. True if it has left nothing out."""
        facts = await self._facts(progress.fact)
        # Read second, so that it has all that came before any of those facts.
        lines = deque(
            await self._owners.invocation.call(channel.ReadActivity(self._delivery, progress.activity, BATCH))
        )
        stops = deque(await self._owners.coordinator.call(channel.ReadStops(self._delivery, progress.stops)))
        has_more_lines = len(lines) == BATCH
        for timed in facts:
            for _ in range(_lines_before(timed, lines)):
                page.activity(lines.popleft())
            if (has_more_lines and not lines) or page.is_full:
                return False
            while stops and stops[0].at < timed.at:
                page.stop(stops.popleft())
            if not await page.fact(timed):
                return False
        # A line or a stop may follow a fact that was stored between the readings.
        if len(facts) == BATCH or ((lines or stops) and await self._facts(progress.fact)):
            return False
        for line in lines:
            page.activity(line)
        for stop in () if has_more_lines else stops:
            page.stop(stop)
        return not has_more_lines

    async def _facts(self, after: int) -> list[channel.TimedFact]:
        return await self._owners.host.call(channel.ReadFactsAfter(self._delivery, after, BATCH))

    async def _read_output(self, key: str, start: int, size: int) -> channel.Chunk:
        return await self._owners.host.call(channel.ReadOutput(self._delivery, key, start, size))

    async def _refuse_if_pruned(self) -> None:
        admission, manifest = self._owners.admission, self._activation.manifest
        if self._delivery in admission.being_pruned() or not admission.has(manifest):
            await self._pages.erase()
            raise Refused("unknown_delivery", f"{self._delivery} was pruned while its events were being read.")


def _lines_before(timed: channel.TimedFact, lines: deque[channel.Activity]) -> int:
    """By their times. An attempt's lines also precede its end, even if the clock was set back meanwhile."""
    is_end = isinstance(timed.fact, Commit | Rejected | Finished)
    earlier = (
        number for number, line in enumerate(lines, 1) if is_end and address.is_within(line.attempt, timed.fact.key)
    )
    by_time = next((number for number, line in enumerate(lines) if line.at >= timed.at), len(lines))
    return max([by_time, *earlier])
