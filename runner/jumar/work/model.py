"""What the Work Core knows: Works, their Executions, and the facts of both."""

from datetime import datetime
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from jumar.work.refs import Ref
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused

Closure: TypeAlias = Literal["completed", "abandoned"]
State: TypeAlias = Literal["open", "completed", "abandoned"]
Phase: TypeAlias = Literal["active", "terminal", "unknown"]
Outcome: TypeAlias = Literal["succeeded", "failed", "cancelled", "abandoned"]
Freshness: TypeAlias = Literal["observed", "stale", "unreachable"]
Origin: TypeAlias = Literal["started", "attached"]
Role: TypeAlias = Literal["native", "input", "output"]
Kind: TypeAlias = Literal[
    "work_created",
    "work_completed",
    "work_abandoned",
    "work_reopened",
    "execution_created",
    "execution_dispatched",
    "native_ref",
    "execution_started",
    "projection_changed",
    "execution_terminal",
    "ref_attached",
]


class Work(msgspec.Struct, frozen=True):
    """A goal. Only `close` and `reopen` change its state."""

    id: str
    objective: str
    state: State
    created_at: datetime
    closed_at: datetime | None = None
    reason: str | None = None
    """Why it was last closed or reopened."""
    executions: tuple[str, ...] = ()


class Projection(msgspec.Struct, frozen=True):
    """All that every kind of Execution has in common. One that waits, queues or retries is just `active`."""

    phase: Phase
    outcome: Outcome | None = None
    resumable_now: bool = False
    freshness: Freshness = "observed"

    def __post_init__(self) -> None:
        check_choice("phase", self.phase, Phase, "invalid_projection")
        check_choice("freshness", self.freshness, Freshness, "invalid_projection")
        if self.phase == "terminal":
            check_choice("outcome", self.outcome, Outcome, "invalid_projection")
        elif self.outcome is not None:
            raise Refused("invalid_projection", f"Only a terminal Execution has an outcome, not an {self.phase} one.")
        if not isinstance(self.resumable_now, bool):
            raise Refused("invalid_projection", f"resumable_now must be True or False, not {self.resumable_now!r:.80}.")
        if self.freshness == "unreachable" and (self.phase != "unknown" or self.resumable_now):
            raise Refused("invalid_projection", "An unreachable Execution has the phase unknown, and is not resumable.")


class Execution(msgspec.Struct, frozen=True):
    """One native instance that advances a Work: a thread, a process, a Delivery."""

    id: str
    work: str
    provider: str
    origin: Origin
    parent: str | None
    """The Execution that it replaces, or was forked from."""
    created_at: datetime
    projection: Projection
    detail: str = ""
    """The provider's own words, for a person to read."""
    native_refs: tuple[Ref, ...] = ()
    inputs: tuple[Ref, ...] = ()
    outputs: tuple[Ref, ...] = ()
    started_at: datetime | None = None
    ended_at: datetime | None = None
    observed_at: datetime | None = None
    """When its provider last answered."""

    @property
    def native(self) -> Ref:
        """The Ref that gives it its identity."""
        if not self.native_refs:
            raise Refused("no_native_ref", f"{self.provider} has not said what it started for {self.id}.")
        return self.native_refs[0]


class Fact(msgspec.Struct, frozen=True):
    """One line of the ledger."""

    kind: Kind
    at: datetime
    work: str
    execution: str | None = None
    note: str | None = None
    """A closure's reason, an Execution's origin, what was dispatched, or a Ref's role."""
    projection: Projection | None = None
    ref: Ref | None = None
    position: int = 0


def is_settled(projection: Projection) -> bool:
    """Whether it has ended and cannot be resumed, so that its stored state never becomes stale."""
    return projection.phase == "terminal" and not projection.resumable_now and projection.freshness == "observed"


def is_abandoned(projection: Projection) -> bool:
    return is_settled(projection) and projection.outcome == "abandoned"


def check_choice(what: str, value: Any, choices: Any, code: str = "invalid_argument") -> None:
    if value not in get_args(choices):
        raise Refused(code, f"There is no {what} {value!r:.80}. {hint(str(value), get_args(choices))}")
