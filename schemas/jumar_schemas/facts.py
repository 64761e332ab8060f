"""The Host's log. A Delivery's state is these facts, applied in order.

A fact's key is built on an address: see `address.py`. A step that runs again after a crash computes the same keys,
finds its facts, and repeats no effect.
"""

from typing import Any, Literal, TypeAlias, get_args

import msgspec

from jumar_schemas.activation import Workspace
from jumar_schemas.address import FrameAddress
from jumar_schemas.base import Frozen, Pairs
from jumar_schemas.ending import Ending
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Error, Pending, Usage
from jumar_schemas.snapshot import StepEvent
from jumar_schemas.workspace import Change, Changes, Savepoint

Then: TypeAlias = StepEvent | Literal["retry", "restart"]
"""What follows a failed attempt. `restart` is a retry that does not count against `attempts`."""

OUTPUT_TAIL = 64 * 1024
"""Bytes at the end of a program's output that its fact holds."""


def cut_mark(what: str) -> str:
    """The line that stands wherever output is missing."""
    return f"[jumar: {what}]\n"


class Version(Frozen, frozen=True):
    """One immutable version of an Artifact."""

    number: int
    state: str
    text: str
    digest: str
    sources: Pairs = ()
    """The name and digest of each Artifact that it was derived from."""


class Routing(Frozen, frozen=True):
    """Which route a step took, and why."""

    step: str
    role: str
    route: str
    ground: str
    session: str


class BaseFact(Frozen, frozen=True, tag=True):
    """A fact is stored under its tag, which is its class name unless it gives another. A tag never changes."""

    key: str


class InnerChange(Frozen, frozen=True):
    """What a step of a sub-workflow did to the files. A fork needs it only to show that."""

    span: tuple[Savepoint, Savepoint] | None
    undone: bool


class Commit(BaseFact, frozen=True, kw_only=True):
    """The checkpoint: all that one visit changed. With an `event`, the step itself committed nothing."""

    frame: FrameAddress
    workflow: int
    step: str
    target: str
    event: StepEvent | None = None
    error: Error | None = None
    entered: bool = True
    """False when `max_visits` turned the visit away."""
    result: Any = None
    branches: dict[str, Any] | None = None
    """Each declared branch's result; None for one that was not selected or failed."""
    state: dict[str, Any] | None = None
    artifacts: dict[str, Version] | None = None
    routings: tuple[Routing, ...] = ()
    savepoint: Savepoint | None = None
    ending: Ending | None = None
    spent: Usage | None = None
    inherited: bool = False
    """It was made before this Delivery was forked, and has no other facts here."""
    shown: InnerChange | None = None
    """For an inherited one of a sub-workflow, which has no `savepoint`."""
    changes: Changes | None = None
    """For an isolated step."""


class Inheritance(Frozen, frozen=True):
    """All that came before a fork's first step."""

    commits: tuple[Commit, ...]
    attempts: tuple[tuple[int, str], ...] = ()
    """Each scripted attempt's outermost visit, by number, and its step: a fork of the fork rewinds scripts by this."""


class Opened(BaseFact, frozen=True):
    """A run of a sub-workflow has begun."""

    key: FrameAddress
    parent: FrameAddress
    workflow: int
    inputs: dict[str, Any]
    item: Any
    shared: bool


class Isolated(BaseFact, frozen=True):
    """A branch or an item has a workspace of its own. Every later fact within its key is about that workspace."""

    workspace: Workspace


class IsolationEnded(BaseFact, frozen=True):
    """It has ended, so its workspace can go. It has an `error` if it failed or was given up."""

    change: Change | None = None
    commit: Commit | None = None
    """A branch's."""
    outputs: Any = None
    """An item's."""
    error: Error | None = None
    then: Then = "failure"
    spent: Usage | None = None


class SavepointSet(BaseFact, frozen=True, tag="Based"):
    """A savepoint that no step made: the baseline, a finished setup, a rollback, or edits kept on an order."""

    savepoint: Savepoint | None
    kept: str | None = None
    rebuilt: bool = False
    merged: Pairs = ()
    """For a `merge` step: the name and commit of each branch or item that it took. Two may have the same commit."""


class Began(BaseFact, frozen=True):
    """An attempt is under way. `worked` is the Delivery's running time, from which its deadline is counted."""

    savepoint: Savepoint | None
    worked: float
    writes: bool = False
    boot: str = ""
    """After a reboot, files that it wrote and did not save may be half written."""


class Intent(BaseFact, frozen=True):
    """A command or Gate is about to start, or an order is about to be carried out."""

    command: str = ""
    """The command line, for a program."""


class Ran(BaseFact, frozen=True):
    exit_code: int
    output: str
    stdout: str | None = None
    """Kept only where a result is read from it."""
    timed_out: bool = False
    size: int = 0
    """Of the file that has its whole output; 0 if there is none."""


class Printed(BaseFact, frozen=True):
    """The output of a program whose end was never seen. Only version 0.1.0 wrote it."""

    output: str


class FilesObserved(BaseFact, frozen=True, tag="Seen"):
    """An open attempt's files, before its Gates run or while it waits. None: the attempt may edit files again."""

    files: str | None


class Produced(BaseFact, frozen=True):
    """The texts that an attempt left for its Artifacts."""

    texts: dict[str, str]


class Rejected(BaseFact, frozen=True):
    """An attempt will not commit. Written before the rollback."""

    error: Error
    then: Then
    rolls_back: bool
    retry_at: float = 0
    spent: Usage | None = None
    keeps_session: bool = False
    """The agent can fix this, so the next attempt goes on in the same session."""


class PauseBegan(BaseFact, frozen=True):
    """An attempt cannot reach its model. Invocation's journal says why, and until when."""

    worked: float


class PauseEnded(BaseFact, frozen=True):
    worked: float
    is_stop: bool = False
    """The Delivery stopped here, so the next run tries at once."""


class Requested(BaseFact, frozen=True):
    pending: Pending


class Answered(BaseFact, frozen=True):
    """Keyed by the request's id."""

    answer: Answer


class Finished(BaseFact, frozen=True):
    """A branch or a sub-workflow has ended, though its step has not. When it is replayed, it is not reported again."""


class RunStopped(BaseFact, frozen=True, tag="Paused"):
    """Notes the working time when a run stops."""


class RuntimeChanged(BaseFact, frozen=True, tag="Drifted"):
    """From here on it runs under another Jumar, Python or system."""

    runtime: str


class SleepChosen(BaseFact, frozen=True):
    """What the texts of a `sleep` gave for this attempt."""

    seconds: float
    why: str = ""


class Variables(BaseFact, frozen=True):
    """What programs must find again after a resume: parts of the first shell, `$JUMAR_ENV`, or the services' ports."""

    values: dict[str, str] = msgspec.field(default_factory=dict)
    ports: dict[str, int] = msgspec.field(default_factory=dict)
    """By variable, as they were when this was noted."""


class FilesTouched(BaseFact, frozen=True, tag="Touched"):
    """Files that were written while read-only work overlapped, whatever they hold by now."""

    paths: tuple[str, ...]


Fact: TypeAlias = (
    Commit
    | Opened
    | Isolated
    | IsolationEnded
    | SavepointSet
    | Began
    | Intent
    | Ran
    | Printed
    | FilesObserved
    | Produced
    | Rejected
    | PauseBegan
    | PauseEnded
    | Requested
    | Answered
    | Finished
    | RunStopped
    | RuntimeChanged
    | Variables
    | SleepChosen
    | FilesTouched
)
TAGS: dict[type, str] = {kind: kind.__struct_config__.tag for kind in get_args(Fact)}
"""Also what the column `kind` holds."""
