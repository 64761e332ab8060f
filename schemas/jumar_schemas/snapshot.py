"""A workflow package after loading: closed, immutable, with every default of the language written out.

A field has a default here only where that default means "absent". Texts are Jinja sources, read from their files.
Types are JSON Schemas. Durations are seconds.
"""

import shlex
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

import msgspec

from jumar_schemas.base import Frozen, JsonText, Pairs

Terminal: TypeAlias = Literal["success", "failure", "incomplete", "cancelled"]
StepEvent: TypeAlias = Literal["failure", "exhausted", "expired", "cancelled"]
Recovery: TypeAlias = Literal["continue", "restart", "intervene"]
Tool: TypeAlias = Literal["read", "edit", "shell", "web"]
KindName: TypeAlias = Literal["agent", "command", "call", "wait", "sleep", "parallel", "workflow", "merge", "end"]
Effort: TypeAlias = Literal["low", "medium", "high", "max"]
Aspect: TypeAlias = Literal["provider", "model"]
Lists: TypeAlias = tuple[tuple[str, tuple[str, ...]], ...]
"""An ordered, immutable map to lists of names."""

TERMINALS: tuple[Terminal, ...] = get_args(Terminal)
EFFORTS: tuple[Effort, ...] = get_args(Effort)
ASPECTS: tuple[Aspect, ...] = get_args(Aspect)
TOOLS: tuple[Tool, ...] = get_args(Tool)
DEFAULT_ROUTE = "default"
"""The one route of a Role that declares none."""


class Command(Frozen, frozen=True):
    """Either `argv`, whose items are templates, or `shell`, which goes to `sh -c` as written."""

    argv: tuple[str, ...] = ()
    shell: str | None = None

    @property
    def line(self) -> str:
        """As a person would type it, with no value filled in."""
        return self.shell or shlex.join(self.argv)


class File(Frozen, frozen=True):
    """A file that is laid out under `$JUMAR_PACKAGE`; its bytes are in the resource store."""

    path: str
    digest: str
    executable: bool = False


class Resource(Frozen, frozen=True):
    """One entry of the closure. `path` is relative to the outermost package."""

    path: str
    digest: str
    shared: bool = False


class Skill(Frozen, frozen=True):
    folder: str
    """Where its files lie under `$JUMAR_PACKAGE`."""
    text: str
    """SKILL.md; not a template."""


class McpServer(Frozen, frozen=True):
    """It has a `command` or a `url`. In its texts, `${NAME}` stands for a variable."""

    name: str
    command: tuple[str, ...] = ()
    env: Pairs = ()
    url: str | None = None
    headers: Pairs = ()


class Difference(Frozen, frozen=True):
    """A route's agent must differ, in each of `aspects`, from those of `others`, which are Roles or `ROLE.ROUTE`."""

    others: tuple[str, ...]
    aspects: tuple[Aspect, ...]
    required: bool
    """If not, admission only gives a notice."""
    only_if: str | None = None
    """The boolean input without which it is not required."""


class Route(Frozen, frozen=True):
    """A variant of a Role. Its `prompt` follows the Role's own, and all else is complete."""

    name: str
    prompt: str
    tools: tuple[Tool, ...]
    skills: tuple[Skill, ...]
    effort: Effort | None = None
    host_tools: tuple[str, ...] = ()
    """The names in `tools` that are functions of the embedding program."""
    mcp: tuple[McpServer, ...] = ()
    differs: Difference | None = None


class Role(Frozen, frozen=True):
    name: str
    prompt: str
    write: tuple[str, ...]
    repo_instructions: bool
    routes: tuple[Route, ...]
    secrets: tuple[str, ...] = ()
    """What its agents may have: names of variables, and paths, which start with `/` or `~/`."""


class Choice(Frozen, frozen=True):
    """`expression` picks a target. A boolean one has the values "true" and "false"."""

    expression: str
    boolean: bool
    targets: Pairs


class Successors(Frozen, frozen=True):
    failure: str
    exhausted: str
    expired: str
    cancelled: str


DEFAULT_SUCCESSORS = Successors(failure="failure", exhausted="incomplete", expired="incomplete", cancelled="cancelled")


class Visits(Frozen, frozen=True):
    limit: int
    per: str | None = None


class Asking(Frozen, frozen=True):
    max: int
    timeout: float | None = None
    evidence: bool = False
    """Each question is a `Briefing`, and the person may ask back."""


class Join(Frozen, frozen=True):
    kind: Literal["all", "any", "collect"]
    wanted: JsonText
    """`{FIELD: VALUE}`."""


class Kind(NamedTuple):
    """What one kind of step can do. `KINDS` has a row for each."""

    name: KindName
    shape: Literal["rounded", "box", "slanted", "hexagon", "stack", "note"]
    """How `jumar graph` draws it."""
    does_work: bool = True
    """It runs programs or other steps, so it needs the services and counts against the budget."""
    is_action: bool = False
    """It is an `ActionStep`: it may change files, and a failed attempt is tried again."""
    uses_model: bool = False
    """It spends tokens, so it never runs once the budget is passed, not even as a clean-up."""
    asks_person: bool = False
    """Its result is a person's answer, and its `timeout` is the deadline for that."""
    has_inner_steps: bool = False
    """The Host measures its `timeout`, over all of those steps."""
    saves_inner_steps: bool = False
    """Those steps, or a merge, move the savepoint, so undoing it goes back to where it began."""


class BaseStep(Frozen, frozen=True, kw_only=True, tag_field="kind"):
    id: str
    next: str | Choice | None
    """None on a branch. On an `end` step, its terminal."""
    on: Successors
    required: bool
    max_visits: Visits | None = None
    timeout: float | None = None
    gates: tuple[Command, ...] = ()
    set: Pairs = ()
    """State name to text. A value that was written as no string stands as a lone `{{ literal }}`."""
    produces: Pairs = ()

    # Not fields: what a step reads as when its kind has no field of that name.
    result = cast("JsonText | None", None)
    attempts = 1
    recovery = cast("Recovery | None", None)
    commit = cast("str | None", None)
    write = cast("tuple[str, ...] | None", None)
    role = cast("str | None", None)
    routes = cast("tuple[str, ...]", ())
    ask = cast("Asking | None", None)
    branches = cast("tuple[str, ...]", ())
    workflow = cast("int | None", None)
    isolate = False
    reason = cast("str | None", None)

    @property
    def kind(self) -> Kind:
        return KINDS[type(self)]


class ActionStep(BaseStep, frozen=True, kw_only=True):
    """A step that is tried in attempts, and may change files."""

    attempts: int
    recovery: Recovery
    commit: str | None
    """None for `commit: false`. A text that renders empty asks for a message made from the result."""
    write: tuple[str, ...] | None
    """None when not given: an agent then has its Role's scope, and a command has none."""


class AgentStep(ActionStep, frozen=True, kw_only=True, tag="agent"):
    role: str
    prompt: str
    result: JsonText
    session: Literal["fresh", "keep"]
    routes: tuple[str, ...]
    route: str | None = None
    """"escalate", or an expression."""
    ask: Asking | None = None


class CommandStep(ActionStep, frozen=True, kw_only=True, tag="command"):
    command: Command
    may_fail: bool
    """It is a branch or routes on its own exit, so a non-zero exit is a result."""
    result: JsonText | None = None
    """The fields that stdout adds."""
    env: Pairs = ()
    stdin: str | None = None
    secrets: tuple[str, ...] = ()
    """As on a Role."""
    sandbox: bool = False
    """It and its Gates run in the agents' sandbox."""
    meant_to_fail: bool = False
    """It changes only how a non-zero exit is shown."""


class CallStep(ActionStep, frozen=True, kw_only=True, tag="call"):
    function: str
    """Its name. The Manifest has its version."""
    inputs: Pairs
    result: JsonText


class MergeStep(ActionStep, frozen=True, kw_only=True, tag="merge"):
    """It has one of `sources`, `select` and `ref`."""

    result: JsonText
    sources: tuple[str, ...] = ()
    """Isolated steps and their branches."""
    select: str | None = None
    ref: str | None = None

    @property
    def taken(self) -> str:
        """As it is written."""
        return self.ref or self.select or ", ".join(self.sources)


class WaitStep(BaseStep, frozen=True, kw_only=True, tag="wait"):
    prompt: str
    result: JsonText


class SleepStep(BaseStep, frozen=True, kw_only=True, tag="sleep"):
    seconds: float
    text: str | None = None
    """Gives the duration at each visit, in place of `seconds`."""
    why: str | None = None
    """What a person is told meanwhile."""


class ParallelStep(BaseStep, frozen=True, kw_only=True, tag="parallel"):
    branches: tuple[str, ...]
    join: Join
    select: str | None = None
    max_concurrency: int | None = None
    isolate: bool = False
    """Each branch has a workspace of its own."""


class WorkflowStep(BaseStep, frozen=True, kw_only=True, tag="workflow"):
    workflow: int
    """An index into `Definition.workflows`."""
    inputs: Pairs
    max_concurrency: int
    each: str | None = None
    isolate: bool = False
    """Each item has a workspace of its own."""


class EndStep(BaseStep, frozen=True, kw_only=True, tag="end"):
    reason: str | None = None


Step: TypeAlias = (
    AgentStep | CommandStep | CallStep | MergeStep | WaitStep | SleepStep | ParallelStep | WorkflowStep | EndStep
)

KINDS: dict[type[BaseStep], Kind] = {
    AgentStep: Kind("agent", "rounded", is_action=True, uses_model=True),
    CommandStep: Kind("command", "box", is_action=True),
    CallStep: Kind("call", "box", is_action=True),
    MergeStep: Kind("merge", "hexagon", is_action=True, saves_inner_steps=True),
    WaitStep: Kind("wait", "slanted", does_work=False, asks_person=True),
    SleepStep: Kind("sleep", "slanted", does_work=False),
    ParallelStep: Kind("parallel", "hexagon", has_inner_steps=True),
    WorkflowStep: Kind("workflow", "stack", has_inner_steps=True, saves_inner_steps=True),
    EndStep: Kind("end", "note", does_work=False),
}


class Variable(Frozen, frozen=True):
    name: str
    type: JsonText
    initial: JsonText


class Artifact(Frozen, frozen=True):
    name: str
    states: tuple[str, ...]
    sources: tuple[str, ...] = ()
    path: str | None = None
    template: str | None = None
    """Given to the agent as written; not a Jinja source."""
    moves: Lists = ()
    """The states that may follow each state. Empty if any may."""
    sections: Lists = ()
    """For a source of which only a part counts, the headings of that part."""


class Budget(Frozen, frozen=True):
    tokens: int | None = None
    cost: float | None = None
    time: float | None = None


class Service(Frozen, frozen=True):
    name: str
    run: Command
    ready: Command | None = None
    restart: bool | None = None
    """Whether it restarts when the files change. None leaves that to what it runs."""

    @property
    def port_variable(self) -> str:
        return f"{self.name.upper()}_PORT"


class Workflow(Frozen, frozen=True, kw_only=True):
    name: str
    inputs: JsonText
    """The schema of an object with one property for each input. One of type `artifact` has `"title": "artifact"`."""
    defaults: JsonText
    steps: tuple[Step, ...]
    roles: tuple[Role, ...] = ()
    description: str | None = None
    version: str | None = None
    owner: str | None = None
    outputs: Pairs = ()
    state: tuple[Variable, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    budget: Budget = Budget()
    setup: tuple[Command, ...] = ()
    files: tuple[File, ...] = ()
    """Those that `files` names, and those of its Skills."""
    scratch: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    env: Pairs = ()
    services: tuple[Service, ...] = ()
    withhold: tuple[str, ...] = ()
    """Variables that only a step whose `secrets` names them gets, here and in its sub-workflows."""
    requires: Lists = ()
    """The states that an input of type `artifact` may be in. It may not be stale either."""


class Definition(Frozen, frozen=True, cache_hash=True):
    """What a Snapshot's digest is taken over. The outermost workflow is first."""

    format: int
    workflows: tuple[Workflow, ...]
    resources: tuple[Resource, ...]


class Snapshot(msgspec.Struct, frozen=True):
    """A loaded package. It needs none of its files again."""

    digest: str
    definition: Definition
    contents: tuple[tuple[str, bytes], ...]
    """The bytes of each `File`, by digest."""
    warnings: tuple[str, ...] = ()
    """What the loader noticed, and the definition does not show."""

    @property
    def name(self) -> str:
        return self.definition.workflows[0].name

    def __repr__(self) -> str:
        return f"<Snapshot {self.name} {self.digest[:12]}>"
