"""Host -> Invocation.

An attempt is one episode in one native session, and runs in turns: the first, then one more after each answer or
interruption. Every outcome is journalled before it is sent, and no process of the attempt is alive by then.
"""

from typing import Any, ClassVar, Protocol, TypeAlias

from jumar_schemas.activation import Agent
from jumar_schemas.base import Frozen, JsonText, Message, Pairs, R
from jumar_schemas.reports import Usage
from jumar_schemas.snapshot import Budget, Tool
from jumar_schemas.workspace import Capability, Savepoint


class HostToInvocation(Message[R], frozen=True):
    pass


class Actions(Protocol):
    async def call(self, message: HostToInvocation[R]) -> R: ...


class Dispatch(Frozen, frozen=True, kw_only=True):
    attempt: str
    step: str
    agent: Agent
    capability: Capability
    savepoint: Savepoint | None
    instructions: str
    """The workflow's rules and the Role: the system prompt."""
    prompt: str
    """The Action, its Skills and its content: the first message."""
    schema: JsonText
    tools: tuple[Tool, ...]
    session: str
    """Names the native session. Attempts that give the same name go on in the same one."""
    session_writes: bool
    """This attempt, or a later one in its session, has files to write. Some agents fix that when a session starts."""
    artifacts: tuple[tuple[str, str], ...] = ()
    """The name and path of each Artifact of the workflow."""
    questions: int = 0
    """How many it may ask."""
    timeout: float | None = None
    """For the time that the agent works, over all turns; waiting for a person or a free slot does not count."""
    budget: Budget = Budget()
    """For the whole Delivery. An agent that passes its tokens or cost before it has a result is stopped."""
    role: str = ""
    traceparent: str | None = None
    """The attempt's span, if anyone is tracing."""
    variables: Pairs = ()
    """The workspace's own, which go over those that the program inherits."""


class BaseOutcome(Frozen, frozen=True, kw_only=True, tag=True):
    spent: Usage
    """By the whole Delivery so far."""


class Completed(BaseOutcome, frozen=True, kw_only=True):
    result: Any


class Asked(BaseOutcome, frozen=True, kw_only=True):
    turn: int
    question: str


class Failed(BaseOutcome, frozen=True, kw_only=True):
    code: str
    """`agent_failed`, `invalid_result`, `timeout`, `budget_exhausted` or `aborted`."""
    why: str
    retryable: bool
    retry_after: float = 0
    """Seconds to leave before the next attempt."""


class Unknown(BaseOutcome, frozen=True, kw_only=True):
    """A turn began, and its end was not recorded."""

    turn: int
    resumable: bool


Outcome: TypeAlias = Completed | Asked | Failed | Unknown


class OpenRealms(HostToInvocation[None], frozen=True):
    """Make these agents' Providers ready, or raise `Refused`. Sent before the first step, and at each resume."""

    agents: tuple[Agent, ...]


class StartAction(HostToInvocation[Outcome], frozen=True):
    """Run the first turn. For an attempt that the journal knows, run nothing and give its latest outcome."""

    dispatch: Dispatch

    def job(self) -> str:
        return self.dispatch.attempt


class ContinueAction(HostToInvocation[Outcome], frozen=True):
    """Run the turn after `turn`: with the answer if it asked, with none if its end is unknown.

    If the journal is past that turn, run nothing and give the latest outcome.
    """

    dispatch: Dispatch
    turn: int
    answer: str | None

    def job(self) -> str:
        return self.dispatch.attempt


class AbortActions(HostToInvocation[Usage], frozen=True):
    """End for good each open attempt that is `within` or whose name goes on from it after a "/"."""

    urgent: ClassVar[bool] = True

    within: str
