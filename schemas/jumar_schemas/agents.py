"""The interface of an agent that runs inside the embedding program."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class HostTool:
    """One of the host's tools that the Role names, in the form that agent libraries take."""

    name: str
    description: str
    schema: dict[str, Any]
    """The JSON Schema of its arguments."""
    call: Callable[..., Awaitable[str]]
    """Takes them as keywords, and gives the text for the model, even for a failure. The call is journalled."""


class HostTurn(Protocol):
    """What an agent is asked to do, and how it reports. Use it on the loop that called the agent."""

    delivery: str
    step: str
    labels: Mapping[str, str]
    model: str
    """What follows the colon in the binding, or `default`."""
    effort: str | None
    instructions: str
    """The system prompt."""
    prompt: str
    schema: dict[str, Any]
    """The JSON Schema of the result."""
    workspace: Path
    may_write: bool
    allowed: Sequence[str]
    """Which of `read`, `edit`, `shell` and `web` the Role has."""
    tools: Sequence[HostTool]

    async def said(self, text: str) -> None:
        """Logs what the model said."""

    async def called(self, tool: str, arguments: object) -> None:
        """Logs a call of one of the agent's own tools. Report it first: past the budget, this stops the agent."""

    async def spent(self, input_tokens: int, output_tokens: int, cost: float | None = None) -> None:
        """Counts what was used since the last report, with the cost in US dollars."""


class HostAgent(Protocol):
    """An async function that does an agent's work, and returns the step's result."""

    def __call__(self, turn: HostTurn, /) -> Awaitable[object]: ...
