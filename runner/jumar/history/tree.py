"""The Host's facts, sorted into the visits and attempts that their keys name. Pure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from jumar_schemas import address
from jumar_schemas.activation import Activation, Workspace
from jumar_schemas.address import SETUP
from jumar_schemas.channels.records import Episode, TimedFact
from jumar_schemas.facts import (
    Answered,
    Began,
    Commit,
    Finished,
    Intent,
    Isolated,
    IsolationEnded,
    PauseBegan,
    PauseEnded,
    Ran,
    Rejected,
    Requested,
    SavepointSet,
)
from jumar_schemas.snapshot import Step
from jumar_schemas.workspace import Savepoint


@dataclass
class ProgramRun:
    started: float | None = None
    command: str = ""
    ended: float | None = None
    ran: Ran | None = None


@dataclass
class HistoryNode:
    key: str
    started: float | None = None
    """None where no fact marks the start, as on the fastest path."""
    ended: float | None = None
    requests: dict[str, tuple[float, Requested]] = field(default_factory=dict)
    """By key. One that was made again, since nobody could see it, counts once."""


@dataclass
class AttemptNode(HistoryNode):
    since: Savepoint | None = None
    """The savepoint that it began on."""
    rejected: Rejected | None = None
    rollback: SavepointSet | None = None
    episode: Episode | None = None
    programs: dict[str, ProgramRun] = field(default_factory=dict)
    pauses: dict[str, tuple[float, float | None]] = field(default_factory=dict)
    """When each began and ended."""
    inner: dict[str, "VisitNode"] = field(default_factory=dict)


@dataclass(kw_only=True)
class VisitNode(HistoryNode):
    name: str
    workflow: int
    step: Step | None
    """None for a run of `setup`."""
    order: tuple[int, int] = (0, 0)
    """Among those of the same attempt: by item or branch, and then by visit."""
    attempts: dict[int, AttemptNode] = field(default_factory=dict)
    commit: Commit | None = None
    before: Savepoint | None = None
    """The savepoint that its commit followed."""
    undone: bool = False
    isolated: "IsolatedNode | None" = None
    """For a branch that has a workspace of its own."""

    @property
    def last(self) -> AttemptNode | None:
        return self.attempts[max(self.attempts)] if self.attempts else None


@dataclass
class IsolatedNode:
    key: str
    name: str
    step: str
    parent: AttemptNode
    order: int
    workspace: Workspace
    savepoint: Savepoint | None = None
    draft: str | None = None
    """The ref that keeps what was rolled back last, unless something was saved after that."""
    end: IsolationEnded | None = None


class HistoryTree:
    def __init__(self, activation: Activation, facts: Iterable[TimedFact], episodes: Iterable[Episode] = ()) -> None:
        workspace = activation.manifest.workspace
        self.outermost: dict[str, VisitNode] = {}
        self.setups: dict[str, VisitNode] = {}
        self.isolated: dict[str, IsolatedNode] = {}
        """By place."""
        self.merged: dict[str, set[str]] = {}
        """By commit, the names under which `merge` steps took it."""
        self.answers: dict[str, tuple[float, Answered]] = {}
        self.baseline = workspace.start.baseline if workspace and workspace.start else None
        self.savepoint = self.baseline
        self._steps = [{step.id: step for step in workflow.steps} for workflow in activation.definition.workflows]
        for timed in facts:
            self._sort(timed)
        for episode in episodes:
            if attempt := self._locate(episode.attempt)[1]:
                attempt.episode = episode

    def _sort(self, timed: TimedFact) -> None:
        at, fact = timed.at, timed.fact
        if isinstance(fact, Answered):
            self.answers[fact.key] = (at, fact)
            return
        visit, attempt = self._locate(fact.key)
        own = self.isolated_at(fact.key)
        if isinstance(fact, Isolated) and visit:
            self._open(visit, attempt, fact, at)
        elif isinstance(fact, IsolationEnded) and own:
            own.end = fact
        elif visit and attempt:
            _note_of_attempt(visit, attempt, timed)
        elif visit:
            self._note_of_visit(visit, timed)
        for name, commit in fact.merged if isinstance(fact, SavepointSet) else ():
            self.merged.setdefault(commit, set()).add(name)
        if isinstance(fact, Commit | SavepointSet) and fact.savepoint:
            if own:
                _note_savepoint(own, fact)
            else:
                self.baseline, self.savepoint = self.baseline or fact.savepoint, fact.savepoint

    def isolated_at(self, key: str) -> IsolatedNode | None:
        """The workspace that a key lies in, unless that is the Delivery's own."""
        return self.isolated.get(address.place_of(key, self.isolated)) if self.isolated else None

    def savepoint_at(self, key: str) -> Savepoint | None:
        return own.savepoint if (own := self.isolated_at(key)) else self.savepoint

    def _open(self, visit: VisitNode, attempt: AttemptNode | None, fact: Isolated, at: float) -> None:
        """An item's key lies in an attempt of its step. A branch's is its own visit."""
        parent = attempt or self._locate(address.parent(fact.key))[1]
        assert parent and visit.step
        order = address.item_number(fact.key) if attempt else visit.order[0]
        name = f"{visit.name}[{order}]" if attempt else visit.name
        self.isolated[fact.key] = node = IsolatedNode(fact.key, name, visit.step.id, parent, order, fact.workspace)
        if not attempt:
            visit.isolated, visit.started = node, at

    def _note_of_visit(self, visit: VisitNode, timed: TimedFact) -> None:
        match fact := timed.fact:
            case Commit():
                visit.commit, visit.before, visit.ended = fact, self.savepoint_at(visit.key), timed.at
                visit.undone = bool(fact.shown and fact.shown.undone)
            case Requested():
                visit.requests[fact.key] = (timed.at, fact)
                visit.started = visit.started or timed.at
            case Finished() | SavepointSet() if fact.key == visit.key:
                visit.ended = timed.at
            case SavepointSet() if (
                fact.key in (f"{visit.key}/cancel", f"{visit.key}/cancelled") and fact.kept and visit.last
            ):
                visit.last.rollback = fact

    def _locate(self, key: str) -> tuple[VisitNode | None, AttemptNode | None]:
        """The innermost visit that the key lies in, and the attempt if it lies in one."""
        if found := address.setup_level(key):
            level, workflow = found
            setup = VisitNode(level.visit, name=SETUP, workflow=workflow, step=None)
            if own := self.isolated_at(key):
                setup.name, setup.order = f"{own.name}/{SETUP}", (own.order, -1)
            setup = (own.parent.inner if own else self.setups).setdefault(level.visit, setup)
            return setup, self._attempt(setup, level)
        visit, attempt = None, None
        for level in address.levels(key):
            known = attempt.inner if attempt else self.outermost
            if not (inner := known.get(level.visit) or self._new_visit(visit, level)):
                break
            visit = known[level.visit] = inner
            attempt = self._attempt(visit, level)
        return visit, attempt

    def _attempt(self, visit: VisitNode, level: address.Level) -> AttemptNode | None:
        if level.attempt and level.attempt not in visit.attempts:
            key = address.attempt(level.visit, level.attempt)
            visit.attempts[level.attempt] = AttemptNode(key, since=self.savepoint_at(key))
        return visit.attempts.get(level.attempt)

    def _new_visit(self, outer: VisitNode | None, level: address.Level) -> VisitNode | None:
        """None if the workflow declares no such step there."""
        order = (level.item, level.number)
        if outer is None:
            workflow, prefix = 0, ""
        elif outer.step and not level.number and level.step in outer.step.branches:
            workflow, prefix = outer.workflow, outer.name.removesuffix(outer.step.id)
            order = (outer.step.branches.index(level.step), 0)
        elif outer.step and level.number and outer.step.workflow is not None:
            workflow, prefix = outer.step.workflow, f"{outer.name}[{level.item}]/" if level.item else f"{outer.name}/"
        else:
            return None
        if not (step := self._steps[workflow].get(level.step)):
            return None
        return VisitNode(level.visit, name=prefix + step.id, workflow=workflow, step=step, order=order)


def in_order(visits: dict[str, VisitNode]) -> list[VisitNode]:
    return sorted(visits.values(), key=lambda visit: visit.order)


def with_inner(visits: Iterable[VisitNode]) -> Iterator[VisitNode]:
    for visit in visits:
        yield visit
        for attempt in visit.attempts.values():
            yield from with_inner(in_order(attempt.inner))


def _note_savepoint(own: IsolatedNode, fact: Commit | SavepointSet) -> None:
    if isinstance(fact, SavepointSet) and fact.kept:
        own.draft = fact.kept
    elif fact.savepoint != own.savepoint:
        own.draft = None
    own.savepoint = fact.savepoint


def _note_of_attempt(visit: VisitNode, attempt: AttemptNode, timed: TimedFact) -> None:
    at = timed.at
    match fact := timed.fact:
        case Began() if fact.key == attempt.key:
            attempt.started = at
            visit.started = visit.started or at
        case Rejected() if fact.key == attempt.key:
            attempt.rejected, attempt.ended = fact, at
        case Requested():
            attempt.requests[fact.key] = (at, fact)
        case PauseBegan():
            attempt.pauses[fact.key] = (at, None)
        case PauseEnded() if fact.key in attempt.pauses:
            attempt.pauses[fact.key] = (attempt.pauses[fact.key][0], at)
        case Intent() if address.is_program_of(fact.key, attempt.key):
            attempt.programs[fact.key] = ProgramRun(at, fact.command)
        case Ran():
            program = attempt.programs.setdefault(fact.key, ProgramRun())
            program.ended, program.ran = at, fact
        case SavepointSet() if fact.key == attempt.key:
            attempt.rollback = fact
        case SavepointSet() if address.is_frame_of(fact.key, attempt.key):
            _undo_item(attempt, fact)


def _undo_item(attempt: AttemptNode, rollback: SavepointSet) -> None:
    """An item that is not required has failed, and all its steps were rolled back."""
    visits = [visit for visit in in_order(attempt.inner) if address.is_within(visit.key, rollback.key)]
    for visit in visits:
        visit.undone = True
    last = next((visit.last for visit in reversed(visits) if visit.last), None)
    if last and not (last.rollback and last.rollback.kept):
        last.rollback = rollback
