"""Says of each visit and attempt how it stands. Pure."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jumar.history.changes import span
from jumar.history.places import AttemptPlace, HistoryNode, HistoryTree, VisitPlace, in_order
from jumar_schemas.address import SETUP
from jumar_schemas.history import (
    OPEN,
    Attempt,
    AttemptOutcome,
    Exchange,
    Open,
    ProgramRecord,
    Visit,
    VisitOutcome,
)
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Error, Status
from jumar_schemas.snapshot import TERMINALS


class _Around(NamedTuple):
    """The attempt that a visit is part of."""

    key: str | None = None
    depth: int = 0
    ended: float | None = None
    is_over: bool = False
    is_undone: bool = False
    branches: Mapping[str, Any] = {}


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _maybe(at: float | None) -> datetime | None:
    return None if at is None else moment(at)


class Narrator:
    def __init__(self, places: HistoryTree, status: Status, mail: Mapping[str, Answer]) -> None:
        self._places = places
        self._status = status
        self._mail = mail
        self._numbers: Counter[str] = Counter()

    def visits(self, admitted: float) -> Iterator[Visit]:
        visits = in_order(self._places.outermost)
        for setup in self._places.setups.values():
            later = (
                n for n, visit in enumerate(visits) if visit.step and (visit.ended or 1e99) >= (setup.started or 0)
            )
            visits.insert(next(later, len(visits)), setup)
        return self._each(visits, _Around(is_over=self._status in TERMINALS), admitted)

    def _each(self, visits: list[VisitPlace], around: _Around, began: float) -> Iterator[Visit]:
        """Where no fact marks a start, it is taken to be the end of what came before."""
        ends: dict[int, float] = {}
        for visit in visits:
            yield from self._visit(visit, around, visit.started or ends.get(visit.order[0], began))
            ends[visit.order[0]] = visit.ended or began

    def _visit(self, place: VisitPlace, around: _Around, started: float) -> Iterator[Visit]:
        step, commit, last = place.step, place.commit, place.last
        outcome, error, ended = self._end_of(place, around)
        is_over = outcome not in OPEN
        attempts, inner, began = [], list[Visit](), started
        for attempt in (attempt for _, attempt in sorted(place.attempts.items())):
            fate = self._fate(attempt, outcome if attempt is last else "abandoned")
            began, until = attempt.started or began, attempt.ended or ended
            # A wait and an end run nothing of their own but Gates.
            if not step or step.kind.does_work or attempt.launches or attempt.rejected:
                attempts.append(self._attempt(place, attempt, fate, began, until))
            is_lost = fate in ("rejected", "abandoned")
            branches = (commit.branches if commit and fate == "accepted" else None) or {}
            undone = is_lost or around.is_undone or place.undone
            within = _Around(attempt.key, around.depth + 1, until, is_lost or is_over, undone, branches)
            inner += self._each(in_order(attempt.inner), within, began)
            began = until or began
        result = commit.result if commit else around.branches.get(step.id) if step else None
        if result is None and outcome == "committed" and last and last.episode:
            result = last.episode.result
        old, new = span(place) or (None, None)
        yield Visit(
            key=place.key,
            step=step.id if step else SETUP,
            kind=step.kind.name if step else "setup",
            name=place.name,
            workflow=place.workflow,
            parent=around.key,
            depth=around.depth,
            outcome=outcome,
            started_at=moment(started),
            ended_at=_maybe(ended),
            target=commit.target if commit else None,
            error=error,
            result=result,
            commit=new.head if old and new and old.head != new.head else None,
            changed_files=bool(old and new and old.tree != new.tree),
            undone=outcome == "committed" and (around.is_undone or place.undone),
            inherited=bool(commit and commit.inherited),
            attempts=tuple(attempts),
            exchanges=self._exchanges(place),
        )
        yield from inner

    def _end_of(self, place: VisitPlace, around: _Around) -> tuple[VisitOutcome, Error | None, float | None]:
        if place.commit:
            return place.commit.event or "committed", place.commit.error, place.ended
        # A branch and a run of setup have no commit of their own.
        last = place.last
        if last and (rejected := last.rejected) and (place.ended or (not place.step and rejected.then != "restart")):
            event = "failure" if rejected.then == "retry" or rejected.then == "restart" else rejected.then
            return event, rejected.error, place.ended or last.ended
        if place.ended:
            return "committed" if last else "exhausted", None, place.ended
        if around.is_over:
            return "abandoned", None, around.ended
        return self._open(place, *([last] if last and not last.rejected else [])), None, None

    def _fate(self, attempt: AttemptPlace, visit: VisitOutcome) -> AttemptOutcome:
        if attempt.rejected:
            return "rejected"
        if visit == "running" or visit == "waiting" or visit == "interrupted":
            return visit
        return "accepted" if visit == "committed" else "abandoned"

    def _open(self, *places: HistoryNode) -> Open:
        if any(exchange.answer is None for place in places for exchange in self._exchanges(place)):
            return "waiting"
        return self._status if self._status == "running" or self._status == "interrupted" else "waiting"

    def _attempt(
        self, visit: VisitPlace, place: AttemptPlace, outcome: AttemptOutcome, started: float, ended: float | None
    ) -> Attempt:
        self._numbers[step := visit.step.id if visit.step else SETUP] += 1
        episode = place.episode
        return Attempt(
            key=place.key,
            number=self._numbers[step],
            outcome=outcome,
            started_at=moment(started),
            ended_at=_maybe(ended),
            rejection=place.rejected.error if place.rejected else None,
            kept=place.rollback.kept if place.rollback else None,
            agent=episode.agent if episode else None,
            usage=episode.usage if episode else None,
            result=episode.result if episode else None,
            programs=tuple(self._programs(visit, place, started)),
            exchanges=self._exchanges(place),
        )

    def _programs(self, visit: VisitPlace, attempt: AttemptPlace, began: float) -> Iterator[ProgramRecord]:
        for key, launch in attempt.launches.items():
            yield ProgramRecord(
                key=key,
                kind="setup" if not visit.step else "command" if key == attempt.key else "gate",
                command=launch.command,
                started_at=moment(launch.started or began),
                ended_at=_maybe(launch.ended),
                exit_code=launch.ran.exit_code if launch.ran else None,
                timed_out=bool(launch.ran and launch.ran.timed_out),
            )

    def _exchanges(self, place: HistoryNode) -> tuple[Exchange, ...]:
        exchanges = []
        for at, requested in place.requests:
            request = requested.pending.request
            taken_at, taken = self._places.answers.get(request, (None, None))
            answer = taken.answer if taken else self._mail.get(request)
            exchanges.append(Exchange(requested.pending, moment(at), answer, _maybe(taken_at)))
        return tuple(exchanges)
