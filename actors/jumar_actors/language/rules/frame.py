"""The state of one run of one workflow: the sum of its commits."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from jumar_actors.language import types
from jumar_schemas import address
from jumar_schemas.address import FrameAddress, VisitAddress
from jumar_schemas.ending import Ending
from jumar_schemas.facts import Commit, Version
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import Step
from jumar_schemas.workspace import Change, Changes


class Frame:
    def __init__(
        self, key: FrameAddress, graph: Graph, inputs: dict[str, Any], item: Any = None, shared: bool = False
    ) -> None:
        self.key = key
        self.graph = graph
        self.inputs = inputs
        self.item = item
        self.shared = shared
        """It runs beside others in one worktree, so it may only read, and their barrier checks the files."""
        self.start = self.position = graph.workflow.steps[0].id
        self.ending: Ending | None = None
        self.results: dict[str, Any] = {}
        self.state = {variable.name: types.from_text(variable.initial) for variable in graph.workflow.state}
        self.artifacts: dict[str, Version] = {}
        self.changes: Changes = {}
        """Those whose name is in `outdated` are stale."""
        self.shown: dict[tuple[Change, str], Any] = {}
        """The `diff` and the `files` of a change, once a text has needed them."""
        self.previous: dict[str, Any] = {}
        self.visits: Counter[str] = Counter()
        self.sessions: dict[tuple[str, str], str] = {}
        self.outdated: set[str] = set()
        """Steps whose latest visit committed nothing."""
        self.cancelled = False
        self.over_budget = False
        self._sequence = 1

    @property
    def step(self) -> Step:
        return self.graph.steps[self.position]

    @property
    def visit(self) -> VisitAddress:
        return address.visit(self.key, self._sequence, self.position)

    @property
    def short_name(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()[:8]

    def apply(self, commit: Commit) -> None:
        step = self.graph.steps[commit.step]
        if commit.entered:
            self._count(step.id)
        if commit.event:
            self.outdated.update((step.id, *step.branches))
        else:
            results = {step.id: commit.result, **(commit.branches or {})}
            self.outdated.difference_update(results)
            self.results.update(results)
            for branch, result in (commit.branches or {}).items():
                if branch in commit.result["selected"]:
                    self._count(branch)
                if result is None:
                    del self.results[branch]
        if commit.changes:
            self.changes.update(commit.changes)
        self.state.update(commit.state or ())
        self.artifacts.update(commit.artifacts or ())
        for routing in () if step.isolate else commit.routings:  # such a session's folder is gone
            self.sessions[routing.role, routing.route] = routing.session
        self.previous = {
            "step": step.id,
            "event": commit.event or "",
            "error": commit.error.message if commit.error else "",
        }
        self.cancelled |= commit.event == "cancelled"
        self.over_budget |= commit.error is not None and commit.error.code == "budget_exhausted"
        self.position, self.ending = commit.target, commit.ending
        self._sequence += 1

    def inherit(self, commits: Iterable[Commit], start: str) -> None:
        """Move to where a fork begins. Visit counts, sessions, a cancel and a passed budget are not inherited."""
        for commit in commits:
            if not commit.frame:
                self.apply(commit)
        self.visits.clear()
        self.sessions.clear()
        self.cancelled = self.over_budget = False
        self.start = self.position = start

    def _count(self, entered: str) -> None:
        self.visits[entered] += 1
        for counted in self.graph.counted_per.get(entered, ()):
            self.visits[counted] = 0
