"""The facts of a Delivery's end."""

from typing import Any, Literal, TypeAlias

from jumar_schemas.base import Frozen
from jumar_schemas.reports import Error, Report
from jumar_schemas.snapshot import Terminal
from jumar_schemas.workspace import Savepoint

Owner: TypeAlias = Literal["coordinator", "host", "invocation", "custody"]


class Ending(Frozen, frozen=True):
    """How one run of a workflow ended."""

    status: Terminal
    reason: str | None = None
    outputs: dict[str, Any] | None = None
    error: Error | None = None


class Progress(Frozen, frozen=True):
    path: list[str]
    results: dict[str, Any]


class Proposal(Frozen, frozen=True, tag=True):
    ending: Ending
    progress: Progress
    savepoint: Savepoint | None
    """That of the last checkpoint; None with no workspace, or if nothing was started."""


class Retired(Frozen, frozen=True):
    """An owner's confirmation that it has cleaned up."""

    owner: Owner
    delivery: str
    authorization: str


class Settlement(Frozen, frozen=True):
    report: Report
    facts: tuple[Retired, ...]
