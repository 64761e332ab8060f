"""What an adapter is given, and what it must do.

An adapter only translates. It says how to start its program, speaks that program's protocol, and reports what it hears
to a `Listener`. The journal, the process, repair, questions, time, budgets and credentials are not its business.
"""

import os
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import anyio
import msgspec

from jumar_actors.kernel.processes import Child
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Tool

MAX_RETRY_AFTER = 3600.0
VERSION_TIMEOUT = 10.0


class Settings(Frozen, frozen=True, forbid_unknown_fields=True):
    """`[providers.KEY]`. An adapter with more to set extends it."""

    base_url: str | None = None
    api_key_env: str | None = None
    command: str | tuple[str, ...] | None = None


@dataclass(frozen=True)
class OwnTool:
    """A tool through which the agent speaks to Jumar."""

    name: str
    description: str
    schema: dict[str, Any]
    reply: str | None
    """What each call is told. None: it is left waiting, because the process is about to be ended."""


@dataclass(frozen=True)
class Launch:
    """One run of a program, for one turn."""

    program: tuple[str, ...]
    model: str
    settings: Settings
    key: str
    instructions: str
    tools: tuple[Tool, ...]
    own_tools: tuple[OwnTool, ...]
    writes: bool
    root: Path
    home: Path
    """The session's own HOME. It starts empty, and stays until the Delivery retires."""
    cache: Path
    """Shared by all sessions of this Provider, for what the program unpacks."""
    spawn: Callable[[Sequence[str], Path, Mapping[str, str]], AbstractAsyncContextManager[Child]]
    """Starts an argv in a folder, with these variables added to a clean environment."""

    def tool_server(self) -> tuple[str, ...]:
        """The argv of an MCP server on stdio that offers `own_tools`."""
        listing = self.home / "jumar-tools.json"
        listing.write_bytes(msgspec.json.encode(self.own_tools))
        return (sys.executable, "-I", "-S", str(Path(__file__).with_name("tool_server.py")), str(listing))


class Listener(Protocol):
    """Any of these may raise to end the turn; an adapter lets that pass."""

    def identified(self, *, program_version: str | None = None, model: str | None = None) -> None: ...

    async def said(self, text: str) -> None: ...

    async def called(self, tool: str, arguments: Any) -> None:
        """An `OwnTool` goes by its bare name. The arguments are a JSON value or its text."""

    async def spent(self, tokens: int | None, cost: float | None) -> None:
        """Since the last report. None is unknown."""


class Session(Protocol):
    """Each method raises `AgentError` when the agent fails."""

    async def create(self) -> str:
        """Start a native session, and give its id."""

    async def resume(self, session: str) -> bool:
        """False if the program no longer has it."""

    async def prompt(self, text: str) -> None:
        """Returns when the agent has ended its turn by itself. Reaching a token limit is an error."""


class Provider(ABC):
    settings_type: ClassVar[type[Settings]] = Settings
    program: ClassVar[str]
    """Its name on PATH."""
    install: ClassVar[str]
    """The command that installs it."""
    tools: ClassVar[frozenset[Tool]]
    asks: ClassVar[bool] = True
    keeps_sessions: ClassVar[bool] = True
    reports_cost: ClassVar[bool] = False

    def __init__(self) -> None:
        self._versions: dict[object, str] = {}

    def bundled(self) -> Path | None:
        """The program that the Provider's extra installed."""
        return None

    def locate(self, settings: Settings) -> tuple[str, ...]:
        command = settings.command or str(self.bundled() or self.program)
        name, *arguments = (command,) if isinstance(command, str) else command
        if found := shutil.which(name):
            return (str(Path(found).absolute()), *arguments)
        remedy = "Mend `command` in jumar.toml." if settings.command else f"Install it: {self.install}"
        raise Refused("provider_unavailable", f"The agent program {name!r} was not found. {remedy}")

    async def version(self, launch: Launch, variables: Mapping[str, str]) -> str | None:
        """What `--version` prints. It is asked again only when the program's file has changed."""
        try:
            build = (launch.program, os.stat(launch.program[0]).st_mtime_ns)
        except OSError:
            return None
        if build not in self._versions:
            async with launch.spawn((*launch.program, "--version"), launch.home, variables) as child:
                with anyio.move_on_after(VERSION_TIMEOUT):
                    await child.stdin.aclose()
                    printed = await anext(aiter(child.stdout), b"")
                    self._versions[build] = printed.decode(errors="replace").strip().partition("\n")[0]
        return self._versions.get(build)

    @abstractmethod
    def open(self, launch: Launch, listener: Listener) -> AbstractAsyncContextManager[Session]:
        """Start the program. On leaving, give it a moment to store its session; `spawn` then kills what is left."""


class AgentError(Exception):
    def __init__(self, why: str, *, retryable: bool, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retryable = retryable
        self.retry_after = min(max(0, retry_after), MAX_RETRY_AFTER)


def model_error(message: str, status: int | None, retry_after: float = 0) -> AgentError:
    """A failed request to the model. With no status it was the connection that failed."""
    if status is None:
        return AgentError(f"The model's server gave no whole reply: {message}", retryable=True)
    advice = {
        401: " Check the API key.",
        403: " Check that the API key may use this model.",
        404: " Check the model's name, and `base_url` if it is set.",
    }.get(status, "")
    return AgentError(
        f"The model's server answered {status}: {message.rstrip('.')}.{advice}",
        retryable=status in (408, 409, 429) or status >= 500,
        retry_after=retry_after,
    )


def token_limit(detail: str) -> AgentError:
    """Retryable, since another attempt may be briefer."""
    return AgentError(f"The agent reached the model's token limit before it finished: {detail}", retryable=True)
