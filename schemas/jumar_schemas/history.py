"""What `History` tells about a home. Every text in here may be a user's or an agent's, and must stay text."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, TypeAlias, get_args

import msgspec
from msgspec.structs import asdict

from jumar_schemas.errors import Refused
from jumar_schemas.facts import OUTPUT_TAIL, Version, cut_mark
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Error, Pause, Pending, Status, Usage
from jumar_schemas.snapshot import KindName, StepEvent

NEEDS_PERSON: tuple[Status, ...] = ("waiting", "intervention", "interrupted")
_LONGEST_CHARACTER = 4
NOT_SHOWN = cut_mark("the first \0").partition("\0")[0]
"""How an output begins whose start is kept, but was not asked for."""

Open: TypeAlias = Literal["running", "waiting", "interrupted"]
OPEN: tuple[Open, ...] = get_args(Open)
VisitOutcome: TypeAlias = Open | Literal["committed", "abandoned"] | StepEvent
"""`abandoned`: what it was part of ended first."""
AttemptOutcome: TypeAlias = Open | Literal["accepted", "rejected", "abandoned"]


class Filter(msgspec.Struct, frozen=True, kw_only=True):
    """All that is given must hold."""

    statuses: tuple[Status, ...] = ()
    or_asking: bool = False
    """Adds to `statuses` each that has an open request, as a running one may."""
    workflow: str | None = None
    repo: str | None = None
    """The top of a worktree, as a `Row` has it."""
    since: datetime | None = None
    until: datetime | None = None
    """Both bound the time of admission."""
    labels: tuple[tuple[str, str], ...] = ()
    search: str | None = None
    """A part of the id, the workflow's name, the branch, an input or a label. Letters match in either case."""


class Spending(msgspec.Struct, frozen=True):
    tokens: int | None
    cost: float | None


class Row(msgspec.Struct, frozen=True, kw_only=True):
    delivery: str
    status: Status
    workflow: str
    repo: str | None
    title: str
    """The first line of its first input that is a text."""
    admitted_at: datetime
    updated_at: datetime
    """When a step last recorded something."""
    step: str | None
    """Where the outermost workflow stands, or the step that it ended at."""
    pending: tuple[Pending, ...]
    usage: Spending
    paused: Pause | None
    error: Error | None
    """Why it is interrupted, if that is known."""
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    is_cancelling: bool = False
    """It was cancelled and has not ended yet, as when its clean-up waits for a person."""
    has_conflict: bool = False
    """It succeeded, but its result could not be published."""


class Page(msgspec.Struct, frozen=True):
    rows: tuple[Row, ...]
    next: int | None
    """Give it as `before` for the page that follows; None on the last."""


class Exchange(msgspec.Struct, frozen=True):
    """A wait, a question or an Intervention, with its answer. That has no time until the Delivery has taken it."""

    request: Pending
    asked_at: datetime
    answer: Answer | None
    answered_at: datetime | None


class ProgramRecord(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    kind: Literal["command", "call", "gate", "setup"]
    command: str
    started_at: datetime
    ended_at: datetime | None
    exit_code: int | None
    """None while it runs, and if its end is unknown."""
    timed_out: bool


class AgentUse(msgspec.Struct, frozen=True):
    """The agent that was bound, and what its program said of itself."""

    provider: str
    model: str
    reported_model: str | None
    program_version: str | None


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    number: int
    """Counts the attempts of its step from 1, over the whole Delivery."""
    outcome: AttemptOutcome
    started_at: datetime
    ended_at: datetime | None
    rejection: Error | None
    kept: str | None
    """The ref that keeps its files, if they were rolled back."""
    agent: AgentUse | None
    usage: Usage | None
    result: Any
    """What its agent proposed, whether or not that was accepted."""
    programs: tuple[ProgramRecord, ...]
    exchanges: tuple[Exchange, ...]
    paused: float = 0
    """Seconds in which it could not reach its model, without a pause that still lasts."""


class Visit(msgspec.Struct, frozen=True, kw_only=True):
    """One entry of a step or a branch, or a run of `setup`."""

    key: str
    step: str
    kind: Literal[KindName, "setup"]
    name: str
    """With the steps and items around it, as in `build[2]/test`."""
    workflow: int
    """An index into `Definition.workflows`."""
    parent: str | None
    """The attempt of a parallel step or a sub-workflow that it is part of."""
    depth: int
    outcome: VisitOutcome
    started_at: datetime
    ended_at: datetime | None
    target: str | None
    error: Error | None
    result: Any
    commit: str | None
    changed_files: bool
    undone: bool
    """It was rolled back afterwards, with the sub-workflow that it is part of."""
    inherited: bool
    """It ran before this Delivery was forked, so its attempts and its times are not here."""
    attempts: tuple[Attempt, ...]
    exchanges: tuple[Exchange, ...]
    """Those of no attempt: a wait, or an Intervention about edits made by hand."""


class Runtime(msgspec.Struct, frozen=True):
    name: str
    """The versions of Jumar and Python, and the system."""
    since: datetime


class Timeline(msgspec.Struct, frozen=True):
    delivery: str
    status: Status
    is_driven: bool
    """A process is running it, or is asking a person on its behalf."""
    visits: tuple[Visit, ...]
    """In the order in which they began; each is followed by those that are part of it."""
    runtimes: tuple[Runtime, ...]
    """That of its admission, and each change since."""


class Entry(msgspec.Struct, frozen=True):
    at: datetime
    kind: Literal["instructions", "prompt", "said", "called", "note", "paused", "told", "output"]
    """The system prompt, a prompt, the agent's text or call, Jumar's remark, a person's message, or an output."""
    text: str
    program: str | None = None
    """For an output, the key of its `Program`."""


class Transcript(msgspec.Struct, frozen=True):
    """What one attempt was told and did, in order."""

    entries: tuple[Entry, ...]
    is_cut: bool
    """Its oldest activity is left out."""


class Logs(msgspec.Struct, frozen=True):
    """What the chosen steps were told, did and printed."""

    delivery: str
    status: Status
    is_driven: bool
    has_begun: bool
    """False until it is first driven."""
    visits: tuple[Visit, ...]
    runtimes: tuple[Runtime, ...]
    transcripts: dict[str, Transcript]
    """By the key of their attempt."""

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values. Each attempt has its transcript's `entries` and `is_cut`."""

        def told(attempt: Attempt) -> dict[str, Any]:
            usage = attempt.usage and Spending(attempt.usage.tokens, attempt.usage.cost)  # as in a report
            transcript = self.transcripts.get(attempt.key, Transcript((), False))
            return asdict(attempt) | asdict(transcript) | {"usage": usage}

        visits = [asdict(visit) | {"attempts": [told(each) for each in visit.attempts]} for visit in self.visits]
        whole = {"delivery": self.delivery, "status": self.status, "visits": visits, "runtimes": self.runtimes}
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(whole))
        return plain


class FileChange(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    old_path: str | None
    status: Literal["added", "deleted", "modified", "renamed"]
    added: int | None
    removed: int | None
    """Lines; both are None for a binary file."""
    patch: str
    """Its part of the patch, to be read; empty if that lies beyond the limit."""
    is_cut: bool = False
    """The limit left out some of `patch`, or all of it."""
    note: str | None = None
    """What its lines do not show: that it is a link, or that line endings changed."""


class Uncommitted(msgspec.Struct, frozen=True):
    """An attempt whose changes are not among those that the Delivery has committed."""

    step: str
    attempt: int
    is_open: bool
    """False if it was rolled back."""
    kept: str | None
    """The ref that keeps its files."""


class IsolatedWork(msgspec.Struct, frozen=True, kw_only=True):
    """A branch or an item that has, or had, a workspace of its own."""

    key: str
    """`diff` takes it."""
    name: str
    """As in `one` or `build[2]`."""
    step: str
    parent: str
    """The attempt that it and its siblings are part of."""
    outcome: Open | Literal["finished", "failed", "abandoned"]
    error: Error | None
    worktree: str | None
    """None once it has ended."""
    base: str
    commit: str | None
    ref: str | None
    """Both are None until it has ended. The repository has them once all its siblings have ended too."""
    changed: bool
    merged: bool
    """Its commit is part of the Delivery's own history."""

    def is_named(self, step: str | None) -> bool:
        """A branch goes by its id too. The id of a step with `each` stands for all of that step."""
        return step == self.name or (step == self.step and not self.name.endswith("]"))


class ServiceLog(msgspec.Struct, frozen=True):
    name: str
    workspace: str | None
    """The isolated branch or item that it serves, if any."""
    command: str
    port: int | None
    """The one that it had when it was last ready. None once its workspace has ended."""
    output: str
    """The end of it, over all its starts."""


class Diff(msgspec.Struct, frozen=True):
    files: tuple[FileChange, ...] = ()
    patch: bytes = b""
    """As git wrote it."""
    is_cut: bool = False
    note: str | None = None
    """What the reader should know, such as why it is empty."""
    uncommitted: tuple[Uncommitted, ...] = ()
    has_run: bool = True
    """False if none of the chosen steps has."""
    isolated: tuple[IsolatedWork, ...] = ()
    """The isolated branches and items of the chosen steps, merged or not."""


class ArtifactVersion(msgspec.Struct, frozen=True):
    name: str
    version: Version
    visit: str
    step: str
    """The `name` of that visit."""
    at: datetime
    frame: str = ""
    """The key of the run of a sub-workflow that it belongs to; empty for the outermost workflow."""
    stale: bool = False
    """What it was derived from has changed since."""
    undone: bool = False
    """It was rolled back, with the sub-workflow that made it."""


class Remains(msgspec.Struct, frozen=True, kw_only=True):
    """What a settled Delivery has left outside the stores."""

    refs: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    size: int = 0
    """Of the folders, in bytes."""
    unmerged: str | None = None
    """The commit of its result, if only its private refs reach that."""
    worktree: str | None = None
    """One that its end left in place, since the files are nowhere else."""
    by_hand: tuple[str, ...] = ()
    """The refs and folders that may have the only copy of what a person wrote."""
    missing_repo: str | None = None
    """Where its repository was, if that has moved or is gone."""


class PruneOrder(msgspec.Struct, frozen=True, kw_only=True):
    chosen: Filter | None
    """Its statuses, workflow and repository count. With None, only what an earlier prune began is finished."""
    deliveries: tuple[str, ...] = ()
    """If any are named, no others go."""
    before: datetime | None = None
    """Only what had ended by then."""
    works: bool = False
    """Closed Works too."""
    force: bool = False
    dry_run: bool = False


class Pruned(msgspec.Struct, frozen=True):
    delivery: str
    status: Status | None
    ended_at: datetime | None
    """Both are None if an earlier prune had begun on it."""
    remains: Remains
    size: int
    """Of its rows and its folders, in bytes."""


class PrunedWork(msgspec.Struct, frozen=True):
    work: str
    state: str
    folders: tuple[str, ...]
    size: int


class Spared(msgspec.Struct, frozen=True):
    id: str
    why: str


class PruneReport(msgspec.Struct, frozen=True):
    dry_run: bool
    deliveries: tuple[Pruned, ...]
    works: tuple[PrunedWork, ...]
    spared: tuple[Spared, ...]
    size: int
    """With the Snapshot resources that nothing else uses."""


def fills_tail(text: str) -> bool:
    """Whether the output in a fact or a result is as long as one can be, and so has lost its start."""
    return len(text.encode()) > OUTPUT_TAIL - _LONGEST_CHARACTER


def unknown_attempt(delivery: str, step: str, attempt: int, visits: Iterable[Visit]) -> Refused:
    """`visits` are those of the step."""
    numbers = [str(each.number) for visit in visits for each in visit.attempts]
    has = f"It has: {', '.join(numbers if len(numbers) < 12 else [numbers[0], '...', numbers[-1]]) or 'none'}."
    return Refused("unknown_attempt", f"The step {step} of {delivery} has no attempt {attempt}. {has}")
