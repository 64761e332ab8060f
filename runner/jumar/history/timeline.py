"""Works out the outcome and the times of each visit and attempt. Pure."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jumar.history.changes import span
from jumar.history.tree import AttemptNode, HistoryNode, HistoryTree, VisitNode, in_order
from jumar_actors.language.rules.interventions import for_caller
from jumar_schemas import address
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
from jumar_schemas.snapshot import TERMINALS, CallStep


class _Enclosing(NamedTuple):
    """The attempt that a visit is part of."""

    key: str | None = None
    depth: int = 0
    ended: float | None = None
    is_over: bool = False
    is_undone: bool = False
    branches: Mapping[str, Any] = {}


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _optional_moment(at: float | None) -> datetime | None:
    return None if at is None else moment(at)


class TimelineBuilder:
    def __init__(self, tree: HistoryTree, status: Status, mail: Mapping[str, Answer]) -> None:
        self._tree = tree
        self._status = status
        self._mail = mail
        self._numbers: Counter[str] = Counter()

    def visits(self, admitted: float) -> Iterator[Visit]:
        visits = in_order(self._tree.outermost)
        for setup in self._tree.setups.values():
            later = (
                n for n, visit in enumerate(visits) if visit.step and (visit.ended or 1e99) >= (setup.started or 0)
            )
            visits.insert(next(later, len(visits)), setup)
        return self._each(visits, _Enclosing(is_over=self._status in TERMINALS), admitted)

    def _each(self, visits: list[VisitNode], outer: _Enclosing, began: float) -> Iterator[Visit]:
        """Where no fact marks a start, it is taken to be the end of what came before."""
        ends: dict[int, float] = {}
        for visit in visits:
            yield from self._visit(visit, outer, visit.started or ends.get(visit.order[0], began))
            ends[visit.order[0]] = visit.ended or began

    def _visit(self, node: VisitNode, outer: _Enclosing, started: float) -> Iterator[Visit]:
        step, commit, last = node.step, node.commit, node.last
        outcome, error, ended = self._end_of(node, outer)
        is_over = outcome not in OPEN
        attempts, inner, began = [], list[Visit](), started
        for attempt in (attempt for _, attempt in sorted(node.attempts.items())):
            verdict = self._attempt_outcome(attempt, outcome if attempt is last else "abandoned")
            began, until = attempt.started or began, attempt.ended or ended
            # A wait and an end run nothing of their own but Gates.
            if not step or step.kind.does_work or attempt.programs or attempt.rejected:
                attempts.append(self._attempt(node, attempt, verdict, began, until))
            is_lost = verdict in ("rejected", "abandoned")
            branches = (commit.branches if commit and verdict == "accepted" else None) or {}
            undone = is_lost or outer.is_undone or node.undone
            within = _Enclosing(attempt.key, outer.depth + 1, until, is_lost or is_over, undone, branches)
            inner += self._each(in_order(attempt.inner), within, began)
            began = until or began
        result = commit.result if commit else outer.branches.get(step.id) if step else None
        if result is None and outcome == "committed" and last and last.episode:
            result = last.episode.result
        old, new = span(node) or (None, None)
        yield Visit(
            key=node.key,
            step=step.id if step else SETUP,
            kind=step.kind.name if step else "setup",
            name=node.name,
            workflow=node.workflow,
            parent=outer.key,
            depth=outer.depth,
            outcome=outcome,
            started_at=moment(started),
            ended_at=_optional_moment(ended),
            target=commit.target if commit else None,
            error=error,
            result=result,
            commit=new.head if old and new and old.head != new.head else None,
            changed_files=bool(old and new and old.tree != new.tree),
            undone=outcome == "committed" and (outer.is_undone or node.undone),
            inherited=bool(commit and commit.inherited),
            attempts=tuple(attempts),
            exchanges=self._exchanges(node),
        )
        yield from inner

    def _end_of(self, node: VisitNode, outer: _Enclosing) -> tuple[VisitOutcome, Error | None, float | None]:
        if node.commit:
            return node.commit.event or "committed", node.commit.error, node.ended
        # A branch and a run of setup have no commit of their own.
        last, end = node.last, node.isolated and node.isolated.end
        if end and end.error and node.ended:
            return "failure" if end.then == "retry" or end.then == "restart" else end.then, end.error, node.ended
        if last and (rejected := last.rejected) and (node.ended or (not node.step and rejected.then != "restart")):
            event = "failure" if rejected.then == "retry" or rejected.then == "restart" else rejected.then
            return event, rejected.error, node.ended or last.ended
        if node.ended:
            return "committed" if last else "exhausted", None, node.ended
        if outer.is_over:
            return "abandoned", None, outer.ended
        return self._open(node, *([last] if last and not last.rejected else [])), None, None

    def _attempt_outcome(self, attempt: AttemptNode, visit: VisitOutcome) -> AttemptOutcome:
        if attempt.rejected:
            return "rejected"
        if visit == "running" or visit == "waiting" or visit == "interrupted":
            return visit
        return "accepted" if visit == "committed" else "abandoned"

    def _open(self, *nodes: HistoryNode) -> Open:
        if any(exchange.answer is None for node in nodes for exchange in self._exchanges(node)):
            return "waiting"
        return self._status if self._status == "running" or self._status == "interrupted" else "waiting"

    def _attempt(
        self, visit: VisitNode, node: AttemptNode, outcome: AttemptOutcome, started: float, ended: float | None
    ) -> Attempt:
        self._numbers[step := visit.step.id if visit.step else SETUP] += 1
        episode = node.episode
        return Attempt(
            key=node.key,
            number=self._numbers[step],
            outcome=outcome,
            started_at=moment(started),
            ended_at=_optional_moment(ended),
            rejection=node.rejected.error if node.rejected else None,
            kept=node.rollback.kept if node.rollback else None,
            agent=episode.agent if episode else None,
            usage=episode.usage if episode else None,
            result=episode.result if episode else None,
            programs=tuple(self._programs(visit, node, started)),
            exchanges=self._exchanges(node),
            paused=sum(until - at for at, until in node.pauses.values() if until),
        )

    def _programs(self, visit: VisitNode, attempt: AttemptNode, began: float) -> Iterator[ProgramRecord]:
        for key, program in attempt.programs.items():
            function = visit.step.function if isinstance(visit.step, CallStep) and key == attempt.key else None
            is_setup = not visit.step or address.is_build(key)
            yield ProgramRecord(
                key=key,
                kind="call" if function else "setup" if is_setup else "command" if key == attempt.key else "gate",
                command=function or program.command,
                started_at=moment(program.started or began),
                ended_at=_optional_moment(program.ended),
                exit_code=program.ran.exit_code if program.ran else None,
                timed_out=bool(program.ran and program.ran.timed_out),
            )

    def _exchanges(self, node: HistoryNode) -> tuple[Exchange, ...]:
        exchanges = []
        for at, requested in node.requests.values():
            request = requested.pending.request
            taken_at, taken = self._tree.answers.get(request, (None, None))
            answer = taken.answer if taken else self._mail.get(request)
            exchanges.append(Exchange(for_caller(requested.pending), moment(at), answer, _optional_moment(taken_at)))
        return tuple(exchanges)
