"""What callers are told about a Delivery."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

import msgspec

from jumar_schemas.base import Frozen, Public
from jumar_schemas.questions import Briefing
from jumar_schemas.snapshot import Terminal

Status: TypeAlias = Literal["ready", "running", "waiting", "intervention", "interrupted"] | Terminal
PauseReason: TypeAlias = Literal["usage_limit", "outage"]
RequestKind: TypeAlias = Literal["wait", "question", "intervention"]


class Usage(Frozen, frozen=True):
    """What agents spent. None is unknown, and a sum with an unknown part is unknown."""

    tokens: int | None = 0
    cost: float | None = 0.0
    counted_tokens: int = 0
    """The part that is known, which budgets are held against."""
    counted_cost: float = 0.0


class _MayBeBriefed(Public, frozen=True, kw_only=True, omit_defaults=True):
    """A base of its own keeps the field keyword-only, and so behind those of every subclass."""

    briefing: Briefing | None = None
    """The parts of a question that carries its evidence. `prompt` holds them too, as one text."""


class Pending(_MayBeBriefed, frozen=True):
    """Something that only a person can give."""

    request: str
    kind: RequestKind
    step: str | None
    prompt: str
    schema: dict[str, Any]
    expires_at: datetime | None


class Request(Pending, frozen=True):
    """What a bridge gets: a `pending` entry with its Delivery."""

    delivery: str


class Pause(Public, frozen=True):
    """A step that cannot reach its model. `until` is its next try."""

    step: str
    reason: PauseReason
    until: datetime


class Publication(Public, frozen=True):
    """`commit` is the preserved result, and `ref` is where to find it."""

    state: Literal["published", "unchanged", "conflict", "withheld"]
    ref: str | None
    commit: str | None


class Error(Public, frozen=True):
    code: str
    message: str


class Report(Public, frozen=True):
    delivery: str
    status: Status
    path: list[str] = msgspec.field(default_factory=list)
    results: dict[str, Any] = msgspec.field(default_factory=dict)
    pending: list[Pending] = msgspec.field(default_factory=list)
    outputs: dict[str, Any] | None = None
    reason: str | None = None
    worktree: str | None = None
    publication: Publication | None = None
    usage: dict[str, Any] = msgspec.field(default_factory=dict)
    error: Error | None = None
    paused: Pause | None = None


class Summary(Public, frozen=True):
    """One row of a listing."""

    delivery: str
    status: Status
    workflow: str
    repo: str | None
    admitted_at: datetime
    labels: dict[str, str] = msgspec.field(default_factory=dict)
