"""Host -> Custody.

The Host's checkpoint says which savepoint is current, so each message names the one it builds on. A savepoint that
Custody did not make is refused. Only `Grant` and `Confine` are sent for a Delivery with no workspace.

A message is about the workspace that its Manifest names. For an isolated one, that is the one which `Isolate` gave.
"""

from typing import Literal, Protocol, TypeAlias

from jumar_schemas.activation import Manifest, Workspace
from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.workspace import Capability, Change, Savepoint, Scope, TypedInto

Cause: TypeAlias = Literal["rejected", "stopped", "ordered"]
"""Why files are rolled back. Unless `rejected`, they may be the user's. Only `ordered` undoes the user's commits."""


class HostToCustody(Message[R], frozen=True):
    manifest: Manifest


class Workspaces(Protocol):
    async def call(self, message: HostToCustody[R]) -> R: ...


class Observed(Frozen, frozen=True):
    files: str | None
    """The tree of the files on disk, comparable with `Savepoint.files`; None if the worktree is gone."""
    changed: tuple[str, ...] = ()
    """Printable paths that differ from the savepoint."""
    violation: str | None = None
    """Why a save would be rejected, in words for the agent."""
    moved: str | None = None
    """In place: where HEAD is, if it or its branch has moved since the last grant."""
    ahead: str | None = None
    """An attempt that the repository records and the home does not, as when the home was restored from a backup."""


class Saved(Frozen, frozen=True, tag=True):
    savepoint: Savepoint
    changed: tuple[str, ...] = ()


class Violation(Frozen, frozen=True, tag=True):
    why: str
    code: str = "out_of_scope"


class MergeSource(Frozen, frozen=True):
    name: str
    commit: str
    base: str | None = None
    """Where an isolated branch or item began. None for a ref."""
    brought: tuple[str, ...] = ()
    """The commits of the refs that a branch or item has merged."""


class Restored(Frozen, frozen=True):
    kept: str | None = None
    """The ref that holds what was rolled back, if anything was."""
    rebuilt: bool = False
    """The worktree was gone and is new, so it lacks what `setup` made."""
    savepoint: Savepoint | None = None
    """In place: what it went back to instead, which also has the files that a person committed meanwhile."""


Purpose: TypeAlias = Literal["test", "lint", "ship", "other"]
"""A `lint` is a test that needs no database. To `ship` is to deploy or publish what earlier steps made."""
Migrates: TypeAlias = Literal["what is new", "everything"]
"""Which schema files a command gives to a database each time that it runs."""


class Recipe(Frozen, frozen=True):
    """A step's command as it ran, with its values filled in."""

    argv: tuple[str, ...]
    stdin: str = ""
    env: tuple[tuple[str, str], ...] = ()


class Builder(Frozen, frozen=True):
    """A program that may leave build output.

    A `setup` is safe to run again, as is a step that only builds. What a `check` built is not for later checks. What a
    `command` built is for later steps, and it may do more than build.
    """

    kind: Literal["setup", "check", "command"]
    name: str
    """The same when the same program runs again."""
    attempt: str
    place: str = ""
    """Where it is declared, if it can run again."""
    recipe: Recipe | None = None
    """What to run then, for a step."""
    line: str = ""
    """Its command, if it is one."""
    is_offline: bool = False
    """It may do more than build, so it must run again with no network."""
    only_follows: bool = False
    """It runs again only if it has added to the output of a build that does."""
    is_build: bool = False
    """All that it leaves was made from the project's files, whatever the names."""
    is_unseen: bool = False
    """It is known to build, even if it leaves no output that Custody sees."""
    is_kept: bool = False
    """What it made is not meant to follow the files, as with a download or a copy to compare with."""
    migrates: Migrates | None = None


class Baseline(HostToCustody[Savepoint], frozen=True):
    """The first savepoint. Replays its first reply. In place, it commits the uncommitted changes, off any branch."""


class Grant(HostToCustody[Capability], frozen=True):
    """Authority for one attempt. Attempts that only read may overlap."""

    attempt: str
    savepoint: Savepoint | None
    scope: Scope
    also_writes: bool = False


class Confine(HostToCustody[Capability], frozen=True):
    """The same capability with the sandbox's policy in it, for a program that is to run there."""

    capability: Capability
    secrets: tuple[str, ...]
    locks: bool
    """Whether the files outside the scope are to be read-only."""


class DropLeavings(HostToCustody[None], frozen=True):
    """Undo what a read-only attempt's tests left: new files and lock files. If more has changed, undo nothing."""

    attempt: str
    savepoint: Savepoint


class CompareFiles(HostToCustody[Observed], frozen=True):
    """Compare the worktree with a savepoint, and the changes with a scope. Saves nothing."""

    savepoint: Savepoint
    scope: Scope = ()
    is_mid_attempt: bool = False
    """An open attempt may have written the new ignored files. Otherwise they are a person's."""
    follows_baseline: bool = False
    """Nothing has run since `Baseline`. If that looked at the files, and was no replay, they need no second look."""


class Patch(HostToCustody[str], frozen=True):
    """The changes from one savepoint to another, as a unified diff. What a merged ref brought is left out."""

    old: Savepoint
    new: Savepoint


class Save(HostToCustody[Saved | Violation], frozen=True):
    """Check the worktree against the capability, and make the next savepoint durable.

    A `Saved` is keyed by the capability's attempt, and replayed. A `Violation` changes nothing: the Host restores.
    """

    capability: Capability
    message: str | None
    """None saves the files and leaves them for the next commit."""
    expect: str | None = None
    """The `Observed.files` from before the Gates ran; anything else is a violation."""
    kind: Literal["step", "setup", "edits"] = "step"
    """`setup` may also fill submodules. `edits` are a person's, adopted on their order whatever the scope."""
    commits_earlier: bool = False
    """Even if this attempt changed nothing, commit what earlier ones saved."""
    must_resolve: bool = False
    """If conflicts were open before, one that is left in its scope is a violation."""
    builder: Builder | None = None
    """The one that `ClearOutput` was sent for. What it has built since is its own."""


class ResolveRef(HostToCustody[MergeSource | Violation], frozen=True):
    """The commit that a ref names in the workspace. Once it is found for a key, that key replays it."""

    key: str
    ref: str
    savepoint: Savepoint


class MergeIn(HostToCustody[Saved | Violation], frozen=True):
    """Merge these into the files, in order, and save them with the merge still open. Keyed and replayed as a `Save`."""

    capability: Capability
    sources: tuple[MergeSource, ...]
    may_fast_forward: bool


class NoteInstalled(HostToCustody[None], frozen=True):
    """Before an agent that can change files: note what the installed packages and the build output hold."""

    attempt: str
    may_write: bool = False


class NoteOutput(HostToCustody[None], frozen=True):
    """What has been built since the last look is this builder's. With none, it only looks."""

    savepoint: Savepoint
    builder: Builder | None
    failed_for: str | None = None
    """The build that `ClearOutput` named has just failed, and this is the name of that message's builder."""


class Servers(Frozen, frozen=True):
    """The services that are databases."""

    start: str
    """Changes when one of them starts again."""
    start_empty: bool


class NoteMigration(HostToCustody[None], frozen=True):
    """A command has given a database the schema of the files as they are now."""

    savepoint: Savepoint
    migrates: Migrates
    servers: Servers | None


class Cleared(Frozen, frozen=True):
    removed: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    """Old output that is set aside until the attempt ends, and that nothing builds again."""
    due: Builder | None = None
    """It must run again first. Send the message again after that."""
    unapplied: tuple[str, ...] = ()
    """Schema files that a database server has in an older form, which no command that may run again would replace."""


class ClearOutput(HostToCustody[Cleared], frozen=True):
    """Before a program runs: remove the build output that may not fit the files."""

    savepoint: Savepoint
    builder: Builder
    purpose: Purpose
    repeats: tuple[str, ...] = ()
    """The names of the builders that are about to run, its own among them."""
    places: tuple[str, ...] = ()
    """Those of the commands that come before it, in order."""
    follows_agent: bool = False
    """In the same attempt, so no save has seen what it built."""
    inherited: tuple[Builder, ...] = ()
    """In a fork: the builds that ran only in its source."""
    servers: Servers | None = None
    may_report: bool = False
    """It is no declared test, so it may be there to report a build that has failed."""
    passed: str | None = None
    """The name of the builder that was due in the last reply, if it has passed."""
    blocked: str | None = None
    """The same, if it failed for want of the network."""


class PutBack(Frozen, frozen=True):
    paths: tuple[str, ...] = ()
    """Those that the agent must hear of."""
    has_output: bool = False
    """Build output is among them, which no longer fits the agent's other changes."""


class PutBackInstalled(HostToCustody[PutBack], frozen=True):
    """After it: undo its edits of them. If this is not sent, the next save or restore does it."""

    attempt: str
    savepoint: Savepoint
    typed_into: TypedInto = ()
    """Only these count as edits of build output, since it may also build."""
    may_be_builds: bool = False
    """The new ones among them stay. A script cannot build or install, so it writes what those would."""


class FindHidden(HostToCustody[tuple[str, ...]], frozen=True):
    """Have new source files that git ignores count as this attempt's changes, except in place.

    Gives those that no earlier attempt of the visit was told of. A `Save` that comes next may use this look at the
    files, so send a `CompareFiles` before any other program runs.
    """

    attempt: str
    savepoint: Savepoint


class FindSave(HostToCustody[Saved | None], frozen=True):
    """The save of an attempt, if there was one. Does not look at the worktree."""

    attempt: str


class Restore(HostToCustody[Restored], frozen=True):
    """Keep the worktree's files under a ref, then put the savepoint back. A fresh worktree that is gone is made anew.

    Once it has succeeded for a key, that key replays the reply and touches nothing. Raises `Uncertain` otherwise.
    """

    key: str
    savepoint: Savepoint
    why: str
    cause: Cause = "rejected"


class Salvage(HostToCustody[str | None], frozen=True):
    """Lay out a command that brings back what `kept` changed in scope, and give it. None if there is nothing."""

    savepoint: Savepoint
    kept: str
    scope: Scope


class Isolate(HostToCustody[Workspace], frozen=True):
    """A workspace for the branch or item with this key, to begin at this savepoint. Its `Baseline` makes its files."""

    key: str
    savepoint: Savepoint


class FinishIsolated(HostToCustody[Change], frozen=True):
    """Put all that the savepoint holds in a commit, under a ref."""

    savepoint: Savepoint
    succeeded: bool


class DiscardIsolated(HostToCustody[None], frozen=True):
    """Remove its files. What they have beyond the savepoint is kept under a ref."""

    savepoint: Savepoint | None


class ReleaseIsolated(HostToCustody[None], frozen=True):
    """Hand its commits and refs to the workspace around it, and remove what is left of it."""


class UnloadIsolated(HostToCustody[None], frozen=True):
    """Its work has stopped in this process, so Custody need not keep it in memory."""


class ChangeDiff(HostToCustody[str], frozen=True):
    """As `Patch`."""

    change: Change


class ChangeFiles(HostToCustody[tuple[str, ...]], frozen=True):
    """As `ChangedPaths`."""

    change: Change


class SavedPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """Every file of a savepoint, as `os.fsdecode` spells it."""

    savepoint: Savepoint


class UnignoredPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """Those of these that neither git nor `scratch` ignores. They need not exist; a folder's ends in a slash."""

    paths: tuple[str, ...]


class ChangedPaths(HostToCustody[tuple[str, ...]], frozen=True):
    """The printable path of every file that differs between two savepoints."""

    old: Savepoint
    new: Savepoint
