"""Custody's values: a known state of the files, and the authority to work on them."""

from typing import Literal, TypeAlias

from jumar_schemas.base import Frozen, Pairs

Access: TypeAlias = Literal["write", "read", "none"]
SandboxMode: TypeAlias = Literal["jumar", "agent", "off"]

Scope: TypeAlias = tuple[tuple[str, ...], ...]
"""Lists of globs, all of which a changed path must match. With no list, nothing may change."""

TypedInto: TypeAlias = tuple[tuple[str, int], ...]
"""The files that an agent wrote its own text to, as it named them. Each comes with a time in nanoseconds by which that
tool call had ended, or 0. A file that was written later has been built again."""

ARTIFACT_FOLDER = ".jumar"
"""Holds Artifacts that have no path. It lies in the worktree, where sandboxed agents can write, outside custody."""
ANY_ATTEMPT = ""
"""With no workspace a capability gives access to nothing, so one serves all attempts of its Delivery."""
SALVAGE_FOLDER = f"{ARTIFACT_FOLDER}/rejected"
"""Holds the command that brings back a rejected attempt's files, while the next attempt runs."""


STEP_COMMITTER = "Jumar step"
"""The name under which steps run git in place, by which HEAD's log tells their moves from a person's."""


class Remote(Frozen, frozen=True):
    """A repository elsewhere, to which a result is pushed. The Workspace's own is then only a cache of it."""

    url: str
    """It holds no credential."""
    seal: str
    """A ref there that is written once, and says how this Delivery ended. Whoever writes it first decides that."""
    run: str
    """Tells this Delivery from another that was given the same id."""
    tip: str | None = None
    """Where the branch to publish to stood there, just before admission."""


class Merge(Frozen, frozen=True):
    """One that was begun and is not yet committed. A cherry-pick that left conflicts is one with no parents."""

    parents: tuple[str, ...] = ()
    """Those that the next commit gets, after `head`."""
    conflicts: tuple[bytes, ...] = ()
    """The paths that are not resolved. While there are any, nothing is committed or published."""
    stages: tuple[bytes, ...] = ()
    """Their entries in the index, as `git ls-files --unmerged` gives them."""
    subject: str = ""
    """For one that a `merge` step began: the first line of its commit's message."""
    upstream: str | None = None
    """What the savepoint's becomes with that commit."""

    def stages_of(self, path: bytes) -> list[bytes]:
        return [record for record in self.stages if record.partition(b"\t")[2] == path]


class Savepoint(Frozen, frozen=True):
    id: str
    head: str
    """The Delivery's latest commit."""
    tree: str
    """The files as git would commit them; ahead of `head` after `commit: false`."""
    files: str
    """The tree of the files as they lie on disk, with no filter applied. Only the home has it."""
    merge: Merge | None = None
    upstream: str | None = None
    """A commit with the baseline and the refs that were merged in, and none of the Delivery's own changes."""

    @property
    def measured_from(self) -> str | None:
        """What the Delivery's diff starts at, if not at the baseline."""
        return (self.merge and self.merge.upstream) or self.upstream


class Change(Frozen, frozen=True):
    """What an isolated branch or item made."""

    base: str
    """The commit that its workspace began at."""
    commit: str
    """Descends from `base`, or is `base` if nothing changed."""
    ref: str
    """Keeps both, until the Delivery is pruned."""
    brought: tuple[str, ...] = ()
    """The commits of the refs that were merged there, which are no change of the Delivery's."""


Changes: TypeAlias = dict[str, Change | list[Change | None] | None]
"""By branch, or a list by the step with `each`. None for one that failed or was not selected."""


class Sandbox(Frozen, frozen=True):
    """`[sandbox]`, as admission froze it. The default is how Jumar 0.1 ran."""

    mode: SandboxMode = "agent"
    writable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()


class Confinement(Frozen, frozen=True, kw_only=True):
    """What the sandbox must know beside the working folder."""

    mode: SandboxMode
    home: str
    """Jumar's."""
    writable: tuple[str, ...]
    hidden: tuple[str, ...]
    secrets: tuple[str, ...]
    """The variables and paths that the Role or the command names."""
    workspace: tuple[str, ...] = ()
    """The folders that belong to the working folder and lie elsewhere, such as its git directory."""
    checkout: tuple[str, ...] = ()
    """The user's, and its git directory."""
    locked: tuple[bytes, ...] = ()
    """Paths in the working folder that the scope plainly forbids."""
    remotes: Pairs = ()
    """Each `url` and `pushurl`."""
    readable: tuple[str, ...] = ()
    """Folders that it needs to read, within hidden ones."""


class Authority(Frozen, frozen=True):
    delivery: str
    attempt: str
    savepoint: Savepoint | None
    """None, with the access "none", for a Delivery with no workspace."""
    root: str
    """The working folder. With no workspace it is a scratch folder, which whoever needs it first makes."""
    access: Access
    scope: Scope
    also_writes: bool = False
    """Its agent may write beyond that: for an Artifact, or because a later step of its session does."""
    sandbox: Confinement | None = None
    """None leaves it to the agent's program."""
    workspace: str = ""
    """The id of an isolated workspace; empty for the Delivery's own."""

    @property
    def agent_may_write(self) -> bool:
        return self.access == "write" or self.also_writes


class Capability(Frozen, frozen=True):
    authority: Authority
    signature: str
