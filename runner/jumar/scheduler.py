"""The one loop that carries Deliveries on: those that are admitted, answered, due, or orphaned.

It reads the Coordinator's agenda, and calls the Runner as any caller would. So several processes may run it on one
home: a Delivery has one owner, and the others find it busy.
"""

import heapq
import itertools
import logging
import math
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence, Sized
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import anyio

from jumar.history.reader import History
from jumar_actors.kernel import clock
from jumar_actors.kernel.background import background
from jumar_actors.kernel.failures import as_refusal
from jumar_schemas.channels.scheduler_coordinator import AgendaControl, Bookmark, Detach, FindDue, Outlook, ReadOutlooks
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit, Event
from jumar_schemas.reports import Error, Report
from jumar_schemas.snapshot import TERMINALS

log = logging.getLogger("jumar.scheduler")

Duty: TypeAlias = Literal["driving", "cancelling"]
INTERVAL = 0.15
"""Seconds between two looks for what other processes wrote."""
BATCH = 200
MAX_DUTIES = 10_000
"""Those that sleep do not count: they may do so for days."""
COMMAND_INTERVAL = 1.0
"""Seconds between two looks at a command that has outlived its driver."""
FIRST_RETRY, LAST_RETRY = 30.0, 3600.0
"""A Delivery that was refused here is tried again after waits that double. Its key may be back, or its disk."""


class Operations(Protocol):
    async def resume(self, id: str) -> Report: ...

    async def cancel(self, id: str) -> Report: ...

    async def inspect(self, id: str) -> Report: ...

    @property
    def history(self) -> History: ...


class Scope(NamedTuple):
    """What one scheduler carries on."""

    wants: Callable[[Outlook], bool] = lambda _: True
    detaches: bool = False
    """What it starts counts as detached from then on."""
    start_turn: Callable[[str], Coroutine[Any, Any, None]] | None = None
    """A fleet's worker has this, and takes only the fleet's Deliveries: Temporal must know of each run of theirs."""


def is_asked_for(outlook: Outlook) -> bool:
    """For a process that is not the one that the person started: it must spend no money that nobody asked for."""
    return outlook.is_detached or outlook.is_cancelled or outlook.cause in ("answered", "due")


class _Trouble(NamedTuple):
    error: Error
    standing: object
    """Where the Delivery stood then, or None if that could not be read."""
    pause: float
    """How long it is left alone. 0 if it has stopped for a person: it goes on as soon as they say so."""
    retry_at: float


class Scheduler:
    def __init__(
        self,
        home: Callable[[], Operations],
        agenda: AgendaControl,
        carried: dict[str, float | None],
        asleep: Sized,
        emit: Emit,
    ) -> None:
        self.revision = 0
        """Grows whenever a duty or an error may have changed."""
        self._home = home
        self._agenda = agenda
        self._carried = carried
        self._asleep = asleep
        self._outliving: dict[str, float] = {}
        """When to look again at each Delivery whose command is left to end."""
        self._emit = emit
        self._scope: Scope | None = None
        self._duties: dict[tuple[str, Duty], anyio.Event] = {}
        self._troubles: dict[str, _Trouble] = {}
        self._retries: list[tuple[float, str]] = []
        self._cancelled: set[str] = set()
        """A clean-up may itself stop for a person, so each cancellation is a reason to start only once."""
        self._to_look_at: dict[str, None] = {}
        self._woken = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Leaving interrupts what it drives, and leaves that to the next scheduler."""
        async with background() as self._tasks:
            yield

    def begin(self, scope: Scope) -> None:
        self._scope = scope
        self._tasks.start_soon(self._loop, name="jumar scheduler")

    def stop(self, for_good: bool = False) -> None:
        """Start no more. `for_good` is for Ctrl-C: what is interrupted from now on stays so until a person resumes."""
        self._scope = None
        if for_good:
            self._carried.clear()

    def wake(self) -> None:
        """This process has written news, so there is no need to wait for the next look."""
        self._woken.set()

    def duty(self, delivery: str) -> Duty | None:
        """What this process is doing for it. Cancelling outranks driving."""
        duties: tuple[Duty, ...] = ("cancelling", "driving")
        return next((duty for duty in duties if (delivery, duty) in self._duties), None)

    def driven(self) -> list[str]:
        return sorted({delivery for delivery, _ in self._duties})

    def error(self, report: Report) -> Error | None:
        """Why the last resume or cancel in this process failed. None once the Delivery has moved on."""
        trouble = self._troubles.get(report.delivery)
        is_current = trouble and report.status not in TERMINALS and trouble.standing in (None, _standing(report))
        return trouble.error if trouble and is_current and not self.duty(report.delivery) else None

    def is_on_fleet(self, delivery: str) -> bool:
        workspace = self._home().history.activation(delivery).manifest.workspace
        return bool(workspace and workspace.remote)

    async def outlook(self, delivery: str) -> Outlook:
        return (await self._agenda.call(ReadOutlooks("", (delivery,))))[0]

    async def due(self) -> Sequence[str]:
        """Those that may be able to go on now."""
        return (await self._agenda.call(FindDue("", None))).deliveries

    async def keep(self, delivery: str, max_pause: float | None) -> None:
        """Detach it. While this process lives, other schedulers leave the Delivery to it."""
        await self._agenda.call(Detach(delivery, True, max_pause))

    def start(self, delivery: str, duty: Duty = "driving", max_pause: float | None = None) -> None:
        """Drive or cancel it in the background, whether or not the loop would."""
        if (delivery, duty) not in self._duties:
            self._duties[delivery, duty] = anyio.Event()
            self._carried.setdefault(delivery, max_pause)
            self.revision += 1
            self._tasks.start_soon(self._carry, delivery, duty)

    async def wait(self, delivery: str) -> Report:
        """The report at its next stable point, whichever process drives it there."""
        self.wake()
        for interval in itertools.chain((0.005, 0.01, 0.02, 0.05, 0.1), itertools.repeat(INTERVAL)):
            while duty := self.duty(delivery):
                await self._duties[delivery, duty].wait()
            outlook = await self.outlook(delivery)
            is_moving = outlook.status in ("running", "ready") or self.duty(delivery)
            if (outlook.cause or outlook.is_cancelled) and not self.duty(delivery):
                if report := await self._if_stuck(delivery):
                    return report
                is_moving = is_moving or outlook.is_kept_elsewhere or self._duty_for(outlook)
            if not is_moving and (report := await self._home().inspect(delivery)).status == outlook.status:
                return report
            await anyio.sleep(interval)
        raise AssertionError

    async def _if_stuck(self, delivery: str) -> Report | None:
        """Ends a wait as `execute` would have ended. Another process may have what this one lacks."""
        if (trouble := self._troubles.get(delivery)) and trouble.pause and trouble.error.code != "code_missing":
            report = await self._home().inspect(delivery)
            if error := self.error(report):
                if error == report.error:
                    return report
                raise Refused(error.code, error.message)
        return None

    async def _loop(self) -> None:
        bookmark: Bookmark | None = None
        failure = None
        while self._scope:
            self._woken, wake_at = anyio.Event(), math.inf
            try:
                due = await self._agenda.call(FindDue("", bookmark))
                bookmark, wake_at = due.bookmark, due.next_at or math.inf
                self._to_look_at.update(dict.fromkeys(due.deliveries))
                wake_at = min(wake_at, self._add_retries())
                if self._to_look_at and self._room() > 0:
                    await self._look()
                    self.wake()  # there may be more, and a look may have changed the next time
                failure = None
            except Refused as refusal:  # such as a full disk, which may pass
                if failure != (failure := refusal.message):
                    self._say(None, f"Jumar cannot see which Deliveries can go on. {refusal.message}")
            with anyio.move_on_after(min(wake_at - clock.now(), max(INTERVAL, clock.poll_interval()))):
                await self._woken.wait()

    def _room(self) -> int:
        return MAX_DUTIES + len(self._asleep) - len(self._duties)

    def _add_retries(self) -> float:
        """Gives the time of the next."""
        while self._retries and self._retries[0][0] <= clock.now():
            self._to_look_at[heapq.heappop(self._retries)[1]] = None
        return self._retries[0][0] if self._retries else math.inf

    async def _look(self) -> None:
        batch = tuple(itertools.islice(self._to_look_at, min(BATCH, self._room())))
        for delivery in batch:
            del self._to_look_at[delivery]
        try:
            outlooks = await self._agenda.call(ReadOutlooks("", batch, tidies=True))
        except Refused:
            self._to_look_at.update(dict.fromkeys(batch))
            raise
        for outlook in outlooks:
            trouble = self._troubles.get(delivery := outlook.delivery)
            next_look = self._outliving.pop(delivery, None)
            if outlook.status in TERMINALS:
                self._troubles.pop(delivery, None)
                self._cancelled.discard(delivery)
            elif not self.duty(delivery) and (duty := self._duty_for(outlook)):
                if self._scope and self._scope.start_turn:
                    self._tasks.start_soon(self._scope.start_turn, delivery)
                elif duty == "driving" and outlook.cause == "orphaned" and await self._leaves(delivery, next_look):
                    pass
                elif duty == "cancelling" or not trouble or trouble.retry_at <= clock.now():
                    self.start(delivery, duty, outlook.max_pause)

    async def _leaves(self, delivery: str, next_look: float | None) -> bool:
        """Whether a command of it still runs that may not be repeated, as a deploy. Taking over would cut it short."""
        orphans = []
        with suppress(Refused):  # the resume will say what is wrong
            orphans = [each for each in await self._home().history.orphans(delivery) if each.needs_ruling]
        if not orphans:
            return False
        if next_look is None:
            for each in orphans:
                text = f"{delivery} has lost its driver, but `{each.command}` still runs, as process {each.pid}."
                self._say(delivery, f"{text} It is left to end. A resume or a cancel ends it now.")
        if next_look is None or next_look <= clock.now():
            heapq.heappush(self._retries, (next_look := clock.now() + COMMAND_INTERVAL, delivery))
        self._outliving[delivery] = next_look
        return True

    def _duty_for(self, outlook: Outlook) -> Duty | None:
        delivery, scope = outlook.delivery, self._scope
        cancels = outlook.is_cancelled and delivery not in self._cancelled
        if not scope or not (cancels or outlook.cause) or outlook.is_kept_elsewhere or not scope.wants(outlook):
            return None
        with suppress(Refused):  # it was pruned, or its Manifest is damaged
            if self.is_on_fleet(delivery) == bool(scope.start_turn):
                return "cancelling" if cancels else "driving"
        return None

    async def _carry(self, delivery: str, duty: Duty) -> None:
        home, report = self._home(), None
        try:
            if duty == "cancelling":
                self._cancelled.add(delivery)
            elif self._scope and self._scope.detaches:
                await self._agenda.call(Detach(delivery))
            report = await (home.resume if duty == "driving" else home.cancel)(delivery)
            if report.error and report.status not in TERMINALS:
                await self._note_trouble(delivery, report.error, report)
            else:
                self._troubles.pop(delivery, None)
        except Exception as error:  # noqa: BLE001 - one Delivery's error stops no other
            if (refusal := as_refusal(error)).code != "busy":
                await self._note_trouble(delivery, Error(refusal.code, refusal.message), None)
        finally:
            self._duties.pop((delivery, duty)).set()
            if not self.duty(delivery):
                self._carried.pop(delivery, None)
            self.revision += 1
        if report and report.status in TERMINALS:
            self._cancelled.discard(delivery)
        else:
            self._to_look_at[delivery] = None  # news may have come while the loop passed over it
        if self._to_look_at:
            self.wake()

    async def _note_trouble(self, delivery: str, error: Error, report: Report | None) -> None:
        earlier = self._troubles.get(delivery)
        if not earlier or earlier.error != error:
            self._say(delivery, f"{delivery} cannot go on in this process. {error.message}")
        standing, pause = None, min(2 * earlier.pause, LAST_RETRY) if earlier and earlier.pause else FIRST_RETRY
        with suppress(Refused):
            standing = _standing(report or await self._home().inspect(delivery))
            if report and not (await self.outlook(delivery)).cause:
                pause = 0
        self._troubles[delivery] = trouble = _Trouble(error, standing, pause, clock.now() + pause)
        if pause:
            heapq.heappush(self._retries, (trouble.retry_at, delivery))

    def _say(self, delivery: str | None, text: str) -> None:
        log.warning("%s", text)
        self._emit(Event("notice", delivery, text=text))


def _standing(report: Report) -> object:
    return report.status, len(report.path), [pending.request for pending in report.pending]
