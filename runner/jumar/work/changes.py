"""Applies a change to an Execution, and works out which facts it adds to the ledger. Pure."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from jumar.work.model import Execution, Fact, Kind, Projection, Role, is_abandoned, is_settled
from jumar.work.provider import Observation
from jumar.work.refs import Ref, identity

NOT_OBSERVED = Projection("unknown", freshness="stale")
_FIELDS: dict[Role, str] = {"native": "native_refs", "input": "inputs", "output": "outputs"}


class ExecutionEdit:
    """An Execution that is being changed, with the facts that must be committed with it."""

    def __init__(self, execution: Execution, at: datetime) -> None:
        self.execution = execution
        self.facts: list[Fact] = []
        self._at = at

    def add_fact(self, kind: Kind, **fields: Any) -> None:
        self.facts.append(Fact(kind, self._at, self.execution.work, self.execution.id, **fields))

    def link(self, role: Role, refs: Iterable[Ref]) -> None:
        for ref in refs:
            held = getattr(self.execution, _FIELDS[role])
            if identity(ref) not in map(identity, held):
                self._set(**{_FIELDS[role]: (*held, ref)})
                if role == "native":
                    self.add_fact("native_ref", ref=ref)
                else:
                    self.add_fact("ref_attached", note=role, ref=ref)

    def apply(self, seen: Observation) -> None:
        before = self.execution.projection
        now = Projection(seen.phase, seen.outcome, seen.resumable_now, seen.freshness)
        if is_abandoned(before):
            return
        self._set(projection=now, detail=seen.detail)
        if now.freshness != "unreachable":
            self._set(observed_at=self._at)
        is_start = self.execution.started_at is None and now.phase != "unknown" and now.outcome != "abandoned"
        if is_start:
            self._set(started_at=self._at)
            self.add_fact("execution_started", projection=now if now.phase == "active" else None)
        self.link("native", seen.native_refs)
        self.link("input", seen.inputs)
        self.link("output", seen.outputs)
        if _recorded_fields(now) == _recorded_fields(before):
            return
        if now.phase == "active":
            self._set(ended_at=None)
        if now.phase == "terminal" and now.outcome != before.outcome:
            # An Execution that had ended keeps its end time, even if it was unreachable in between.
            if before.phase != "unknown" or self.execution.ended_at is None:
                self._set(ended_at=self._at)
            self.add_fact("execution_terminal", projection=now)
        elif not is_start:
            self.add_fact("projection_changed", projection=now)

    def _set(self, **fields: Any) -> None:
        self.execution = replace(self.execution, **fields)


def as_stored(execution: Execution) -> Execution:
    """How an Execution is returned when its provider was not asked: stale, unless it can no longer change."""
    projection = execution.projection
    if projection.freshness != "observed" or is_settled(projection):
        return execution
    return replace(execution, projection=replace(projection, freshness="stale"))


def _recorded_fields(projection: Projection) -> tuple[object, ...]:
    """A change of these adds a fact. Becoming stale does not."""
    return projection.phase, projection.outcome, projection.resumable_now, projection.freshness == "unreachable"
