"""What admission freezes for one Delivery."""

from typing import Literal, TypeAlias

from jumar_schemas.base import Frozen, JsonText, Pairs
from jumar_schemas.snapshot import Definition, Effort
from jumar_schemas.told import Told
from jumar_schemas.workspace import Merge, Remote, Sandbox, Savepoint

EngineKey: TypeAlias = Literal["langgraph", "native"]
CodeKind: TypeAlias = Literal["function", "tool", "provider"]


class AgentProgram(Frozen, frozen=True):
    path: str
    build: str
    """The size and time of its file, which change when it is upgraded."""


class Agent(Frozen, frozen=True):
    """A Provider and model, with the Provider's settings as they stood at admission. It holds no credential."""

    provider: str
    model: str
    settings: JsonText = "{}"
    resource: str | None = None
    """The digest of what the Provider froze at admission, such as a script."""
    effort: Effort | None = None
    program: AgentProgram | None = None
    """As admission found it. None if the Provider starts none, and in the Manifests of Jumar 0.1.0."""


class Binding(Frozen, frozen=True):
    role: str
    route: str
    agent: Agent


class Code(Frozen, frozen=True):
    """A piece of the embedding program's own code."""

    kind: CodeKind
    name: str
    version: str = ""

    @property
    def key(self) -> str:
        """As it is given to `jumar.open`."""
        return f"{self.name}@{self.version}" if self.version else self.name


class Start(Frozen, frozen=True):
    """The files that a fork, or an isolated workspace, begins with."""

    commit: str
    """What is checked out: `head`, or a child of it that holds what `commit: false` had saved."""
    head: str
    baseline: Savepoint
    """That of the first Delivery in its line, which `delivery.base` and `delivery.diff` are measured from."""
    anchor: str
    """A commit from which all that it inherits can be reached."""
    merge: Merge | None = None
    upstream: str | None = None


class Workspace(Frozen, frozen=True, kw_only=True):
    repo: str
    """The top of the user's worktree."""
    common_dir: str
    worktree: str
    """Where steps run; `repo` itself when `in_place`."""
    base: str
    in_place: bool
    publish: str
    """The full name of the branch that a success goes to."""
    publish_from: str | None
    """Where that branch stood at admission; None if it did not exist."""
    copy: tuple[str, ...] = ()
    scratch: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    """Both are patterns in gitignore's syntax."""
    start: Start | None = None
    remote: Remote | None = None
    """Where `publish` lies, if not in `repo`."""
    raw_in_home: bool = False
    """False if Jumar 0.1 admitted it, which stored unfiltered files in the repository."""
    isolation: tuple[str, ...] = ()
    """For an isolated branch or item: the ids of the isolated workspaces around it, and last its own."""

    @property
    def id(self) -> str:
        """Empty for the Delivery's own."""
        return self.isolation[-1] if self.isolation else ""

    @property
    def isolated_folder(self) -> str:
        """For an isolated one: the folder that has its worktree and all else that is its own."""
        return self.worktree.rpartition("/")[0]

    @property
    def first_commit(self) -> str:
        """What a fresh worktree is made from."""
        return self.start.commit if self.start else self.base


class Fork(Frozen, frozen=True):
    """Where a Delivery was forked from. It needs nothing of its source, which may have been pruned since."""

    source: str
    step: str
    inheritance: str
    """The digest of a resource that holds an `Inheritance`."""
    messages: tuple[Told, ...] = ()
    """What its source was told, and last `tell`."""
    tell: str | None = None
    authors: tuple[Binding, ...] = ()
    """The agents whose work it takes over, which it may have bound anew."""


class Manifest(Frozen, frozen=True, kw_only=True):
    delivery: str
    nonce: str
    """Tells this Delivery from one with the same id in another home."""
    admitted_ms: int
    snapshot: str
    engine: EngineKey
    configuration: str
    """The digest of the engine and the Provider settings that this Delivery uses."""
    inputs: JsonText
    bindings: tuple[Binding, ...]
    workspace: Workspace | None
    stand_ins: tuple[tuple[str, Agent], ...] = ()
    """Command steps that a script answers, so that they are not run."""
    credentials: tuple[str, ...] = ()
    """The names of the variables from which its agents get their keys, so that commands never do."""
    repo_instructions: str | None = None
    traceparent: str | None = None
    """The span that was current at admission."""
    fork: Fork | None = None
    runtime: str = ""
    """The Jumar, Python and system that admitted it."""
    sandbox: Sandbox = Sandbox()
    code: tuple[Code, ...] = ()
    """What a process must have been given to drive it."""
    labels: Pairs = ()
    """In the order of their keys."""
    secrets: tuple[str, ...] = ()
    """The variables that a `secrets` key names. They are secrets whatever they look like."""
    own_environment: bool = False
    """Its variables come from the host's `environment`, so it must never run with a process's."""


class Activation(Frozen, frozen=True):
    """An admitted Delivery: all that a Runner needs to execute it, signed by the home that admitted it."""

    manifest: Manifest
    definition: Definition
    signature: str

    @property
    def delivery(self) -> str:
        return self.manifest.delivery

    def __repr__(self) -> str:
        return f"<Activation {self.delivery}>"


def environments_folder(home: str, manifest: Manifest) -> str:
    """Holds what stands in for the user's Python and build folders, for one workspace."""
    if manifest.workspace and manifest.workspace.isolation:
        return f"{manifest.workspace.isolated_folder}/env"
    return f"{home}/packages/{manifest.delivery}/env"
