"""Host -> Invocation.

An attempt is one episode in one native session, and runs in turns: the first, then one more after each answer, pause
or interruption. Every outcome is journalled before it is sent, and no process of the attempt is alive by then.
"""

from typing import Any, ClassVar, Literal, Protocol, TypeAlias

from jumar_schemas.activation import Agent
from jumar_schemas.address import AttemptAddress
from jumar_schemas.base import Frozen, JsonText, Message, Pairs, R
from jumar_schemas.questions import Briefing
from jumar_schemas.reports import PauseReason, Usage
from jumar_schemas.snapshot import Budget, McpServer, Tool
from jumar_schemas.workspace import Capability, Savepoint, TypedInto


class HostToInvocation(Message[R], frozen=True):
    pass


class Actions(Protocol):
    async def call(self, message: HostToInvocation[R]) -> R: ...


class AgentTask(Frozen, frozen=True, kw_only=True):
    attempt: AttemptAddress
    step: str
    agent: Agent
    capability: Capability
    savepoint: Savepoint | None
    instructions: str
    """The workflow's rules and the Role: the system prompt."""
    prompt: str
    """The Action, its Skills and its content: the first message."""
    follow_up: str | None = None
    """Sent in place of `prompt` to a session that already has it, from the attempt that was rejected."""
    schema: JsonText
    tools: tuple[Tool, ...]
    session: str
    """Names the native session. Attempts that give the same name go on in the same one."""
    host_tools: tuple[str, ...] = ()
    visit_key: str = ""
    """What the key of each call of those begins with."""
    mcp: tuple[McpServer, ...] = ()
    """With their variables filled in, so they may hold secrets."""
    artifacts: tuple[tuple[str, str], ...] = ()
    """The name and path of each Artifact of the workflow."""
    questions: int = 0
    """How many it may ask."""
    needs_evidence: bool = False
    timeout: float | None = None
    """For the time that the agent works, over all turns; waiting for a person or a free slot does not count."""
    budget: Budget = Budget()
    """For the whole Delivery. An agent that passes its tokens or cost before it has a result is stopped."""
    role: str = ""
    traceparent: str | None = None
    """The attempt's span, if anyone is tracing."""
    variables: Pairs = ()
    """The workspace's own, which go over those that the program inherits."""
    secrets: tuple[str, ...] = ()
    """The variables and paths that its Role names."""


class BaseOutcome(Frozen, frozen=True, kw_only=True, tag=True):
    spent: Usage
    """By the whole Delivery so far."""
    lost: float = 0
    """Seconds of this turn that went on failed requests. A replay gives 0."""
    typed_into: TypedInto = ()
    """In this attempt."""


class Completed(BaseOutcome, frozen=True, kw_only=True):
    result: Any


class Asked(BaseOutcome, frozen=True, kw_only=True):
    turn: int
    question: str
    briefing: Briefing | None = None
    flaw: str | None = None
    """Why it cannot be put to a person. The agent is told so, in place of an answer."""


class Failed(BaseOutcome, frozen=True, kw_only=True):
    code: str
    """`agent_failed`, `invalid_result`, `timeout`, `budget_exhausted` or `aborted`."""
    why: str
    retryable: bool


class Hold(Frozen, frozen=True):
    """Why an attempt cannot reach its model. Times are seconds since the epoch."""

    reason: PauseReason | Literal["refused"]
    why: str
    since: float
    """When it first failed. Only a reply of the model, or a person's resume, starts this again."""
    until: float | None
    """The next try; None if only a person can help."""
    is_stated: bool = False
    """The server named that time, so an earlier try is of no use."""
    tries: int = 0
    is_shared: bool = False
    """Another attempt ran into it, and this one sent no request."""


class Paused(BaseOutcome, frozen=True, kw_only=True):
    """The attempt stays open, with its files and its session."""

    turn: int
    hold: Hold


class Unknown(BaseOutcome, frozen=True, kw_only=True):
    """A turn began, and its end was not recorded."""

    turn: int
    resumable: bool
    was_signalled: bool = False
    """Just now, with all children of this process. It is never journalled."""


Outcome: TypeAlias = Completed | Asked | Paused | Failed | Unknown


class OpenRealms(HostToInvocation[None], frozen=True):
    """Make these agents' Providers ready, or raise `Refused`. Sent before the first step, and at each resume."""

    agents: tuple[Agent, ...]


class StartAction(HostToInvocation[Outcome], frozen=True):
    """Run the first turn. For an attempt that the journal knows, run nothing and give its latest outcome."""

    dispatch: AgentTask

    def job(self) -> str:
        return self.dispatch.attempt


class ContinueAction(HostToInvocation[Outcome], frozen=True):
    """Run the turn after `turn`: with the answer if it asked, with none if it paused or its end is unknown.

    If the journal is past that turn, run nothing and give the latest outcome.
    """

    dispatch: AgentTask
    turn: int
    answer: str | None
    afresh: bool = False
    """A person has resumed it, and may have fixed the cause: ask the model, whatever is known of it."""
    asks_back: bool = False
    """`answer` is the person's own question."""

    def job(self) -> str:
        return self.dispatch.attempt


class AbortActions(HostToInvocation[Usage], frozen=True):
    """End for good each open attempt whose address lies within this one."""

    urgent: ClassVar[bool] = True

    within: str
