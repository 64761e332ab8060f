"""Which changes of an Execution are material, and the facts that they make. Pure."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from jumar.work.model import Execution, Fact, Kind, Projection, Role, is_abandoned, is_settled
from jumar.work.provider import Observation
from jumar.work.refs import Ref, identity

NOT_SEEN = Projection("unknown", freshness="stale")
_FIELDS: dict[Role, str] = {"native": "native_refs", "input": "inputs", "output": "outputs"}


class Change:
    """An Execution on its way to the store, with the facts that must be committed with it."""

    def __init__(self, execution: Execution, at: datetime) -> None:
        self.execution = execution
        self.facts: list[Fact] = []
        self._at = at

    def state(self, kind: Kind, **fields: Any) -> None:
        self.facts.append(Fact(kind, self._at, self.execution.work, self.execution.id, **fields))

    def link(self, role: Role, refs: Iterable[Ref]) -> None:
        for ref in refs:
            held = getattr(self.execution, _FIELDS[role])
            if identity(ref) not in map(identity, held):
                self._set(**{_FIELDS[role]: (*held, ref)})
                if role == "native":
                    self.state("native_ref", ref=ref)
                else:
                    self.state("ref_attached", note=role, ref=ref)

    def see(self, seen: Observation) -> None:
        before, now = (
            self.execution.projection,
            Projection(seen.phase, seen.outcome, seen.resumable_now, seen.freshness),
        )
        if is_abandoned(before):
            return
        self._set(projection=now, detail=seen.detail)
        if now.freshness != "unreachable":
            self._set(observed_at=self._at)
        is_start = self.execution.started_at is None and now.phase != "unknown" and now.outcome != "abandoned"
        if is_start:
            self._set(started_at=self._at)
            self.state("execution_started", projection=now if now.phase == "active" else None)
        self.link("native", seen.native_refs)
        self.link("input", seen.inputs)
        self.link("output", seen.outputs)
        if _material(now) == _material(before):
            return
        if now.phase == "active":
            self._set(ended_at=None)
        if now.phase == "terminal" and now.outcome != before.outcome:
            # Losing sight of an Execution that had ended, and finding it again, does not move its end.
            if before.phase != "unknown" or self.execution.ended_at is None:
                self._set(ended_at=self._at)
            self.state("execution_terminal", projection=now)
        elif not is_start:
            self.state("projection_changed", projection=now)

    def _set(self, **fields: Any) -> None:
        self.execution = replace(self.execution, **fields)


def as_remembered(execution: Execution) -> Execution:
    """An Execution as it is told when its provider was not asked."""
    projection = execution.projection
    if projection.freshness != "observed" or is_settled(projection):
        return execution
    return replace(execution, projection=replace(projection, freshness="stale"))


def _material(projection: Projection) -> tuple[object, ...]:
    """Growing stale is not news."""
    return projection.phase, projection.outcome, projection.resumable_now, projection.freshness == "unreachable"
