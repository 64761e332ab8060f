"""What Invocation asks of a Provider, and what it gives one. Nothing here assumes a process.

Invocation checks the capability and journals the intent. The Provider then plays one turn, and reports to its
`AgentTurn`, which journals, counts spending, blanks credentials and checks the result.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import msgspec

from jumar_actors.providers.errors import NeedsPerson, Unavailable
from jumar_actors.providers.homes import Homes
from jumar_actors.system.environment import Environment
from jumar_actors.system.host_code import HostCode
from jumar_actors.system.processes import Processes
from jumar_schemas.activation import Agent, AgentProgram
from jumar_schemas.base import Frozen
from jumar_schemas.channels.host_invocation import AgentTask, Asked, Completed, Failed, Hold, Outcome
from jumar_schemas.ports import Resolver
from jumar_schemas.questions import Briefing
from jumar_schemas.told import Told
from jumar_schemas.workspace import TypedInto

LogKind: TypeAlias = Literal["said", "called", "note", "paused", "told"]
"""The agent's text, its tool call, Jumar's remark, why it paused, or a person's message."""
MAX_TYPED_INTO = 500


class AttemptProgress(msgspec.Struct, omit_defaults=True):
    """Where an attempt stands. With no outcome, this is the intent to run `turn`."""

    turn: int = 1
    outcome: Outcome | None = None
    message: str | None = None
    """The last message for the agent, if that is no longer the prompt."""
    has_message: bool = False
    """The session holds that message, so a try after a pause need not send it again."""
    told: int = 0
    """The number of the last message from a person that the session holds."""
    told_in_log: int = 0
    has_worked: bool = False
    """The model has replied in this attempt."""
    hold: Hold | None = None
    """From a pause until the model next replies."""
    login: str | None = None
    """The login that ran into that hold."""
    times: tuple[float, ...] = msgspec.field(default=(), name="scripted_ends")
    """For the Provider's own use, from one turn to the next."""
    questions: int = 0
    undecided: Briefing | None = None
    """The question that the person asked back on, last in its `dialogue`. Until it is answered, no result counts."""
    repairs: int = 0
    worked: float = 0
    program_version: str | None = None
    reported_model: str | None = None
    changed_program: AgentProgram | None = None
    """The program that ran, if it is not the one that admission found."""
    typed_into: TypedInto = ()
    """The last `MAX_TYPED_INTO`."""

    @property
    def open(self) -> bool:
        return not isinstance(self.outcome, (Completed, Failed))

    def typed(self, paths: Sequence[str]) -> None:
        self.typed_into = tuple((dict(self.typed_into) | dict.fromkeys(paths, 0)).items())[-MAX_TYPED_INTO:]

    def calls_ended(self) -> None:
        self.typed_into = tuple((path, ended or time.time_ns()) for path, ended in self.typed_into)

    def end(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.questions += isinstance(outcome, Asked)


class NativeSession(Frozen, frozen=True):
    id: str
    began: bool
    """The model has replied in it. Until then, nothing is lost with it."""


class AgentTurn(Protocol):
    """One turn, as Invocation's `Turn` implements it. A method that gives an `Outcome` only builds it: return it."""

    dispatch: AgentTask
    delivery: str
    position: int
    """How many attempts its step had before this one."""
    progress: AttemptProgress
    environment: Environment
    was_interrupted: bool
    """The turn before began, and its end was not recorded."""

    def time_left(self) -> float: ...
    def clip(self, text: str) -> str: ...
    def note(self, text: str, kind: LogKind = "note") -> None: ...
    def warn(self, text: str) -> None: ...
    def sent(self, text: str, instructions: str | None) -> None: ...
    def heard(self) -> None: ...
    def discount_wait(self) -> None: ...
    def spend(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None: ...
    def session(self) -> NativeSession | None: ...
    def set_session(self, session: NativeSession | None) -> None: ...
    async def messages(self, after: int) -> list[Told]: ...
    async def save(self) -> object: ...
    async def completed(self, result: Any, size: int = ...) -> Outcome: ...
    def asked(self, question: str | Briefing, flaw: str | None = None) -> Outcome: ...
    def pause_for(self, error: Unavailable | NeedsPerson) -> Outcome: ...
    def failed(self, code: str, why: str, *, retryable: bool) -> Outcome: ...
    def timed_out(self) -> Outcome: ...
    def over_budget(self) -> Outcome | None: ...
    def begin_repair(self, why: str) -> Outcome | None: ...


MAX_REPAIRS = 2
PlayTurn: TypeAlias = Callable[[AgentTurn], Awaitable[Outcome]]
"""Returns, or is cancelled, only when nothing of the agent can change a file any more."""


class ProviderServices(NamedTuple):
    resolver: Resolver
    processes: Processes
    homes: Homes
    code: HostCode


class AgentProvider(ABC):
    def __init__(self, services: ProviderServices) -> None:
        self._services = services

    @abstractmethod
    def open(self, agent: Agent) -> PlayTurn:
        """Called before each turn's intent is journalled. Raises `Refused` if the agent cannot run now."""

    def check(self, agent: Agent) -> None:
        """Like `open`, but called before a Delivery's first step and at each resume."""
        self.open(agent)

    def hiding(self, environment: Environment, agent: Agent) -> Environment:
        """An environment that also blanks this agent's credentials."""
        return environment

    async def clear_up(self, delivery: str, attempt: str, session: str, environment: Environment) -> None:
        """Does what a turn would have done at its end, had it not been cut short."""
        return
