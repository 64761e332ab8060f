"""A Delivery's past and current steps. A place is a workflow's index and a step or terminal of it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from jumar_schemas import address
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import TERMINALS, Definition, StepEvent

Place: TypeAlias = tuple[int, str]
State: TypeAlias = Literal["idle", "done", "failed", "current"]


class Trail:
    def __init__(self, commits: Iterable[Commit]) -> None:
        self.visits: Counter[Place] = Counter()
        self.states: dict[Place, State] = {}
        self.moves: dict[Place, Counter[tuple[StepEvent | None, str]]] = {}
        self._latest: dict[str, Commit] = {}
        """The last commit of each frame whose step is still open."""
        for commit in commits:
            self._follow(commit)

    def mark_current(self, definition: Definition, start: str | None) -> None:
        self.states |= dict.fromkeys(self._positions(definition, "", 0, start), "current")

    def _follow(self, commit: Commit) -> None:
        workflow = commit.workflow
        self._visit((workflow, commit.step), "failed" if commit.event else "done", commit.entered)
        self.moves.setdefault((workflow, commit.step), Counter())[commit.event, commit.target] += 1
        for branch, result in (commit.branches or {}).items():
            if branch in commit.result["selected"]:
                self._visit((workflow, branch), "failed" if result is None else "done")
        if commit.target in TERMINALS:
            self._visit((workflow, commit.target), "done" if commit.target == "success" else "failed")
        self._latest = {frame: last for frame, last in self._latest.items() if not address.is_within(frame, commit.key)}
        self._latest[commit.frame] = commit

    def _visit(self, place: Place, state: State, entered: bool = True) -> None:
        self.visits[place] += entered
        self.states[place] = state

    def _positions(self, definition: Definition, frame: str, index: int, start: str | None = None) -> Iterator[Place]:
        steps = definition.workflows[index].steps
        position = self._latest[frame].target if frame in self._latest else start or steps[0].id
        if position in TERMINALS:
            return
        yield index, position
        inner = {key: last for key, last in self._latest.items() if key != frame and address.is_within(key, frame)}
        for key, last in inner.items():
            if not any(key != other and address.is_within(key, other) for other in inner):
                yield from self._positions(definition, key, last.workflow)
        step = next(step for step in steps if step.id == position)
        if step.workflow is not None and not any(last.target not in TERMINALS for last in inner.values()):
            # Its run, or that of its next item, has committed nothing yet.
            yield step.workflow, definition.workflows[step.workflow].steps[0].id
