"""Turns facts, activity and output into the next page of events."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from jumar.history import output
from jumar.history.events.store import EventCursor
from jumar.history.timeline import moment
from jumar_actors.language import types
from jumar_schemas import address
from jumar_schemas.channels.records import Activity, Chunk, RecordedStop, TimedFact
from jumar_schemas.events import EventKind, StoredEvent
from jumar_schemas.facts import (
    Answered,
    Began,
    Commit,
    Finished,
    Intent,
    IsolationEnded,
    Printed,
    Ran,
    Rejected,
    Requested,
    RuntimeChanged,
    SavepointSet,
)
from jumar_schemas.reports import Usage

ReadOutput: TypeAlias = Callable[[str, int, int], Awaitable[Chunk]]
"""Takes a program's key, the first byte and the number of bytes."""

PAGE_SIZE = 256 * 1024
"""A page ends once it has this much text."""
OUTPUT_EVENT = 64 * 1024


class NewPage:
    def __init__(self, delivery: str, progress: EventCursor, read_output: ReadOutput) -> None:
        self.events: list[StoredEvent] = []
        self._delivery = delivery
        self._progress = progress
        self._read_output = read_output
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size >= PAGE_SIZE

    def add(self, kind: EventKind, at: float, step: str | None, text: str, place: str = "", **more: Any) -> None:
        progress = self._progress
        progress.seq, progress.at = progress.seq + 1, max(progress.at, at)
        self._size += len(text)
        when = moment(progress.at)
        self.events.append(StoredEvent(kind, self._delivery, step, text, place, seq=progress.seq, at=when, **more))

    def activity(self, line: Activity) -> None:
        self._begin(line.attempt, line.at)
        kind: EventKind = "paused" if line.pause else "notice" if line.kind == "paused" else "activity"
        self.add(kind, line.at, address.step_of(line.attempt), line.text, line.attempt, paused=line.pause)
        self._progress.activity = line.sequence

    def stop(self, stop: RecordedStop) -> None:
        progress = self._progress
        progress.stops = stop.position
        if stop.request and progress.stop != stop.request.request:
            progress.stop = stop.request.request
            self.add("suspended", stop.at, None, stop.request.kind, request=stop.request)
        elif stop.cause and progress.stop != (name := f"{stop.cause.code} after {progress.fact}"):
            progress.stop = name
            self.add("notice", stop.at, None, f"It has stopped. {stop.cause.message}")

    async def fact(self, timed: TimedFact) -> bool:
        """False if the output that precedes it has filled the page, so that it is left for the next."""
        at, fact, progress = timed.at, timed.fact, self._progress
        if isinstance(fact, Ran) and (attempt := address.attempt_of_program(fact.key)):
            self._begin(attempt, at)
            progress.programs.setdefault(fact.key, 0)  # a call that may be restarted has no intent
        if isinstance(fact, Ran | Printed | Rejected | Commit | Finished):
            is_program = isinstance(fact, Ran | Printed)
            for key in list(progress.programs):
                is_over = key == fact.key if is_program else address.is_within(key, fact.key)
                if is_over and not await self.output(key, at, True, fact if isinstance(fact, Ran) else None):
                    return False
        match fact:
            case Began():
                self._begin(fact.key, at)
            case Intent() if fact.command and (attempt := address.attempt_of_program(fact.key)):
                self._begin(attempt, at)
                kind: EventKind = "gate" if address.is_gate(fact.key) else "activity"
                self.add(kind, at, address.step_of(attempt), f"$ {fact.command}", attempt)
                progress.programs[fact.key] = 0
            case Ran() if attempt := address.attempt_of_program(fact.key):
                self.add(
                    "exited",
                    at,
                    address.step_of(attempt),
                    "timed out" if fact.timed_out else str(fact.exit_code),
                    attempt,
                )
            case Printed() if attempt := address.attempt_of_program(fact.key):
                self.add("output", at, address.step_of(attempt), output.stored(fact), attempt)
            case Rejected():
                self._begin(fact.key, at)
                self._spent(at, fact.key, fact.spent)
                self.add("rejected", at, address.step_of(fact.key), fact.error.message, fact.key)
                progress.rejected[address.parent(fact.key)] = fact.then
            case SavepointSet() if fact.kept:
                text = f"rolled back; the files are kept at {fact.kept}"
                self.add("restored", at, address.step_of(fact.key), text, fact.key)
            case Requested(pending=pending):
                self.add("suspended", at, pending.step, pending.kind, fact.key, request=pending)
                progress.requests[pending.request] = (pending.step, fact.key)
            case Answered(answer=answer):
                step, place = progress.requests.pop(fact.key, (None, ""))
                self.add("answered", at, step, "expired" if answer.expired else types.to_text(answer.value), place)
            case Commit():
                self._commit(at, fact)
            case Finished() if fact.key in progress.attempts or not address.is_frame_of(
                fact.key, address.parent(fact.key)
            ):
                then, branch = progress.rejected.get(fact.key), [*address.levels(fact.key)][-1].step
                text = "failure" if then in ("retry", "restart") else then or "at the barrier"
                self.add("raised" if then else "committed", at, branch, text, fact.key)
            case IsolationEnded() if fact.error:
                progress.rejected[fact.key] = fact.then  # as in its setup, which is no attempt of it
            case RuntimeChanged():
                self.add("notice", at, None, f"It goes on under {fact.runtime}.")
        progress.fact = timed.sequence
        return True

    async def output(self, key: str, at: float, is_over: bool, ran: Ran | None = None) -> bool:
        """Tells what the program has printed since, in whole lines until it is over. False if the page is full."""
        programs, attempt = self._progress.programs, address.attempt_of_program(key) or key
        step = address.step_of(attempt)
        while not ran or ran.size:
            if self.is_full:
                return False
            data = (await self._read_output(key, programs[key], OUTPUT_EVENT)).data
            if not is_over or len(data) == OUTPUT_EVENT:
                data = output.whole_lines(data, must_advance=len(data) == OUTPUT_EVENT)
            if not data:
                break
            self.add("output", at, step, data.decode(errors="replace"), attempt)
            programs[key] += len(data)
        if ran and (rest := output.rest(ran, programs[key])):
            self.add("output", at, step, rest, attempt)
        if is_over:
            del programs[key]
        return True

    def _begin(self, attempt: str, at: float) -> None:
        """On the fastest path no fact marks the start of an attempt, so its first trace does."""
        visit, number = address.split_attempt(attempt)
        if self._progress.attempts.get(visit, 0) < number:
            self._progress.attempts[visit] = number
            self._progress.rejected.pop(visit, None)
            self.add("attempt", at, address.step_of(attempt), f"attempt {number}" if number > 1 else "", attempt)

    def _spent(self, at: float, place: str, spent: Usage | None) -> None:
        if spent and spent != self._progress.spent:
            self._progress.spent = spent
            self.add("spent", at, address.step_of(place), "", place, usage=spent)

    def _commit(self, at: float, commit: Commit) -> None:
        progress, key = self._progress, commit.key
        if not commit.event and (key not in progress.attempts or key in progress.rejected):
            self._begin(address.attempt(address.VisitAddress(key), progress.attempts.get(key, 0) + 1), at)
        self._spent(at, key, commit.spent)
        if commit.event:
            why = f": {commit.error.message}" if commit.error else ""
            self.add("raised", at, commit.step, f"{commit.event} -> {commit.target}{why}", key)
        else:
            self.add("committed", at, commit.step, f"-> {commit.target}", key)
        progress.attempts = {visit: n for visit, n in progress.attempts.items() if not address.is_within(visit, key)}
        progress.rejected = {visit: n for visit, n in progress.rejected.items() if not address.is_within(visit, key)}
