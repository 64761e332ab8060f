"""The Host's facts, sorted into the visits and attempts that their keys name. Pure.

A key is a path, and the workflow says what each of its segments is: see `jumar_schemas.facts`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from jumar_schemas.activation import Activation
from jumar_schemas.channels.operator import Episode, Noted
from jumar_schemas.facts import Answered, Based, Began, Commit, Finished, Intent, Ran, Rejected, Requested
from jumar_schemas.snapshot import Step
from jumar_schemas.workspace import Savepoint

SETUP = "setup"
PROGRAM = re.compile(r"|/gate(\d+)\+*|/(\d+)")
"""What follows an attempt's key in that of its command, of a Gate, or of a setup command."""
_VISIT = re.compile(r"(\d+)\.(.+)")
_FRAME = re.compile(r"run|item(\d+)")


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
    requests: list[tuple[float, Requested]] = field(default_factory=list)


@dataclass
class AttemptPlace(HistoryNode):
    since: Savepoint | None = None
    """The savepoint that it began on."""
    rejected: Rejected | None = None
    rollback: Based | None = None
    episode: Episode | None = None
    launches: dict[str, ProgramRun] = field(default_factory=dict)
    inner: dict[str, "VisitPlace"] = field(default_factory=dict)


@dataclass(kw_only=True)
class VisitPlace(HistoryNode):
    name: str
    workflow: int
    step: Step | None
    """None for a run of `setup`."""
    order: tuple[int, int] = (0, 0)
    """Among those of the same attempt: by item or branch, and then by visit."""
    attempts: dict[int, AttemptPlace] = field(default_factory=dict)
    commit: Commit | None = None
    before: Savepoint | None = None
    """The savepoint that its commit followed."""
    undone: bool = False

    @property
    def last(self) -> AttemptPlace | None:
        return self.attempts[max(self.attempts)] if self.attempts else None


class HistoryTree:
    def __init__(self, activation: Activation, facts: Iterable[Noted], episodes: Iterable[Episode] = ()) -> None:
        workspace = activation.manifest.workspace
        self.outermost: dict[str, VisitPlace] = {}
        self.setups: dict[str, VisitPlace] = {}
        self.answers: dict[str, tuple[float, Answered]] = {}
        self.baseline = workspace.start.baseline if workspace and workspace.start else None
        self.savepoint = self.baseline
        self._steps = [{step.id: step for step in workflow.steps} for workflow in activation.definition.workflows]
        for noted in facts:
            self._sort(noted)
        for episode in episodes:
            if attempt := self._locate(episode.attempt)[1]:
                attempt.episode = episode

    def _sort(self, noted: Noted) -> None:
        at, fact = noted.at, noted.fact
        if isinstance(fact, Answered):
            self.answers[fact.key] = (at, fact)
            return
        visit, attempt, rest = self._locate(fact.key)
        if visit and attempt:
            _note_of_attempt(visit, attempt, rest, noted)
        elif visit:
            self._note_of_visit(visit, rest, noted)
        if isinstance(fact, Commit | Based) and fact.savepoint:
            self.baseline, self.savepoint = self.baseline or fact.savepoint, fact.savepoint

    def _note_of_visit(self, visit: VisitPlace, rest: str, noted: Noted) -> None:
        match fact := noted.fact:
            case Commit():
                visit.commit, visit.before, visit.ended = fact, self.savepoint, noted.at
            case Requested():
                visit.requests.append((noted.at, fact))
                visit.started = visit.started or noted.at
            case Finished() | Based() if not rest:
                visit.ended = noted.at
            case Based() if rest in ("/cancel", "/cancelled") and fact.kept and visit.last:
                visit.last.rollback = fact

    def _locate(self, key: str) -> tuple[VisitPlace | None, AttemptPlace | None, str]:
        """The innermost visit that the key lies in, the attempt if it lies in one, and what is left of the key."""
        head, *segments = key.split("/")
        if head == SETUP and segments:
            name = f"{SETUP}/{segments[0]}"
            index = int(segments[0].partition(".")[0])
            visit: VisitPlace | None = self.setups.setdefault(
                name, VisitPlace(name, name=SETUP, workflow=index, step=None)
            )
        else:
            visit = self._visit(self.outermost, "", segments, 0, "") if not head else None
        while visit:
            segments = key[len(visit.key) :].split("/")[1:]
            if not segments or not segments[0].isdigit():
                return visit, None, key[len(visit.key) :]
            number = int(segments[0])
            attempt = visit.attempts.get(number) or AttemptPlace(f"{visit.key}/{number}", since=self.savepoint)
            visit.attempts[number] = attempt
            if (inner := self._inner(visit, attempt, segments[1:])) is None:
                return visit, attempt, key[len(attempt.key) :]
            visit = inner
        return None, None, key

    def _inner(self, visit: VisitPlace, attempt: AttemptPlace, segments: list[str]) -> VisitPlace | None:
        step = visit.step
        if step and segments and (branch := segments[0]) in step.branches:
            key, name = f"{attempt.key}/{branch}", visit.name.removesuffix(step.id) + branch
            declared, order = self._steps[visit.workflow][branch], (step.branches.index(branch), 0)
            made = VisitPlace(key, name=name, workflow=visit.workflow, step=declared, order=order)
            return attempt.inner.setdefault(key, made)
        if step and step.workflow is not None and segments and (frame := _FRAME.fullmatch(segments[0])):
            prefix = f"{visit.name}[{frame[1]}]/" if frame[1] else f"{visit.name}/"
            key = f"{attempt.key}/{frame[0]}"
            return self._visit(attempt.inner, key, segments[1:], step.workflow, prefix, int(frame[1] or 0))
        return None

    def _visit(
        self, known: dict[str, VisitPlace], frame: str, segments: list[str], workflow: int, prefix: str, item: int = 0
    ) -> VisitPlace | None:
        if not segments or not (found := _VISIT.fullmatch(segments[0])):
            return None
        if (key := f"{frame}/{found[0]}") not in known and (step := self._steps[workflow].get(found[2])):
            order = (item, int(found[1]))
            known[key] = VisitPlace(key, name=prefix + step.id, workflow=workflow, step=step, order=order)
        return known.get(key)


def in_order(visits: dict[str, VisitPlace]) -> list[VisitPlace]:
    return sorted(visits.values(), key=lambda visit: visit.order)


def with_inner(visits: Iterable[VisitPlace]) -> Iterator[VisitPlace]:
    for visit in visits:
        yield visit
        for attempt in visit.attempts.values():
            yield from with_inner(in_order(attempt.inner))


def _note_of_attempt(visit: VisitPlace, attempt: AttemptPlace, rest: str, noted: Noted) -> None:
    at = noted.at
    match fact := noted.fact:
        case Began() if not rest:
            attempt.started = at
            visit.started = visit.started or at
        case Rejected() if not rest:
            attempt.rejected, attempt.ended = fact, at
        case Requested():
            attempt.requests.append((at, fact))
        case Intent() if PROGRAM.fullmatch(rest):
            attempt.launches[fact.key] = ProgramRun(at, fact.command)
        case Ran():
            launch = attempt.launches.setdefault(fact.key, ProgramRun())
            launch.ended, launch.ran = at, fact
        case Based() if not rest:
            attempt.rollback = fact
        case Based() if _FRAME.fullmatch(rest[1:]):
            _undo_item(attempt, fact)


def _undo_item(attempt: AttemptPlace, rollback: Based) -> None:
    """An item that is not required has failed, and all its steps were rolled back."""
    visits = [visit for visit in in_order(attempt.inner) if visit.key.startswith(f"{rollback.key}/")]
    for visit in visits:
        visit.undone = True
    last = next((visit.last for visit in reversed(visits) if visit.last), None)
    if last and not (last.rollback and last.rollback.kept):
        last.rollback = rollback
