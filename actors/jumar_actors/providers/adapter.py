"""What the adapter of an agent's program is given, and what it must do.

An adapter only translates. It says how to start its program, speaks that program's protocol, and reports what it hears
to a `Listener`. The journal, the process, repair, questions, time, budgets and credentials are not its business.
"""

import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias
from urllib.parse import urlsplit

import anyio
import msgspec

from jumar_actors.providers.errors import AgentError
from jumar_actors.system.environment import shell, user_path
from jumar_actors.system.processes import ChildProcess
from jumar_actors.system.sandbox.policy import Needs
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Effort, McpServer, Tool

VERSION_TIMEOUT = 60.0
DEFAULT_MODEL = "default"
TOOL_SERVER = "jumar"
"""The name by which an agent knows the MCP server of Jumar's own tools."""

Spawn: TypeAlias = Callable[[Sequence[str], Path, Mapping[str, str]], AbstractAsyncContextManager[ChildProcess]]
"""Starts an argv in a folder, with these variables added to a clean environment."""

_VERSION = re.compile(r"\d+\.\d+(?:[-.+]\w+)*")


class Admitted(Frozen, frozen=True):
    """What admission notes beside the settings. jumar.toml cannot set it."""

    endpoint_from_shell: bool = False
    """`base_url` was taken from the vendor's variable."""
    key_mark: str | None = None
    """Enough of a digest to tell whether a later shell holds the same credentials."""
    usual_key: bool = False
    """jumar.toml names a `base_url` but no `api_key_env`, so the key is from the program's usual variable."""
    default_model: bool = False
    """The model was bound as `default`."""


class ProviderSettings(Frozen, frozen=True, forbid_unknown_fields=True):
    """`[providers.KEY]`. An adapter with more to set extends it."""

    base_url: str | None = None
    api_key_env: str | None = None
    command: str | tuple[str, ...] | None = None
    login: bool | None = None
    """Whether to use the user's login and not a key. Admission settles it."""
    env: dict[str, str] = msgspec.field(default_factory=dict)
    """Frozen, so it holds no secret."""
    pass_env: tuple[str, ...] = ()
    """Names only. Their values are read at each launch."""
    admitted: Admitted = Admitted()


class Endpoint(NamedTuple):
    """The variable by which a user sends a program to a gateway, and the host that it goes to otherwise."""

    variable: str
    vendor_host: str


class Login(NamedTuple):
    """Where a program keeps the user's login."""

    command: str
    folder_variable: str
    default_folder: str
    file: str

    def path(self) -> Path:
        folder = shell().get(self.folder_variable) or user_path(self.default_folder.removeprefix("~/"))
        return Path(folder, self.file).absolute()


class Relay(NamedTuple):
    """Where on loopback `tool_server.py` sends a call."""

    port: int
    token: str


class ToolReply(NamedTuple):
    text: str
    failed: bool


@dataclass(frozen=True)
class OwnTool:
    """A tool through which the agent speaks to Jumar, or to the embedding program."""

    name: str
    description: str
    schema: dict[str, Any]
    reply: str | None
    """What each call is told. None: it is left waiting, because the process is about to be ended."""
    relay: Relay | None = None
    """Set for a tool of the embedding program, whose result is the reply."""


@dataclass(frozen=True)
class Launch:
    """One run of a program, for one turn or for one question about its set-up."""

    program: tuple[str, ...]
    settings: ProviderSettings
    root: Path
    home: Path
    """The session's own HOME. It starts empty, and stays until the Delivery retires."""
    cache: Path
    """Shared by all sessions of this Provider, for what the program unpacks."""
    spawn: Spawn
    """It adds `env`, `pass_env` and the `passed_variables`. What the adapter gives it wins over those."""
    key: str = ""
    logins: tuple[Path, ...] = ()
    """The user's credential files."""
    model: str = ""
    effort: Effort | None = None
    """None leaves it to the program."""
    instructions: str = ""
    tools: tuple[Tool, ...] = ()
    own_tools: tuple[OwnTool, ...] = ()
    run_host_tool: Callable[[str, Any], Awaitable[ToolReply]] | None = None
    mcp: tuple[McpServer, ...] = ()
    """They may hold secrets, which must not go into a program's arguments."""
    writes: bool = False
    limits_itself: bool = True
    """Whether the program must use its own sandbox. If not, it must turn that off: it cannot start inside Jumar's."""
    shell_variables: Mapping[str, str] = field(default_factory=dict)
    """The user's real HOME and its kin. `spawn` has bash and zsh set them."""
    spawn_outside: Spawn | None = None
    """Starts it with no sandbox, to ask it something. No model may be given work there."""

    def granted(self, names: Mapping[Tool, Sequence[str]]) -> list[str]:
        """The program's own names for the tools that the agent may use, given its names for each of ours."""
        return [*dict.fromkeys(name for tool in self.tools if tool != "edit" or self.writes for name in names[tool])]

    async def reply_to(self, own_tool: str, arguments: Any) -> ToolReply | None:
        """For a program that takes `own_tools` from the adapter itself. None leaves the call waiting."""
        tool = next((tool for tool in self.own_tools if tool.name == own_tool), None)
        if tool and tool.relay and self.run_host_tool:
            return await self.run_host_tool(own_tool, arguments)
        return ToolReply(tool.reply, failed=False) if tool and tool.reply else None

    def tool_server(self, *calls: Path) -> tuple[str, ...]:
        """The argv of an MCP server on stdio that offers `own_tools`. It adds each call to a file, if one is given."""
        listing = self.home / "jumar-tools.json"
        listing.write_bytes(msgspec.json.encode(self.own_tools))
        script = Path(__file__).with_name("tool_server.py")
        return (sys.executable, "-I", "-S", *map(str, (script, listing, *calls)))

    def expose(self, file: Path, name: str | Path) -> None:
        """By a link and not a copy, so that a token which the program renews is renewed for the user too."""
        link = self.home / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(file)


class Listener(Protocol):
    """Any of these may raise to end the turn; an adapter lets that pass."""

    def identified(self, *, program_version: str | None = None, model: str | None = None) -> None: ...

    async def said(self, text: str) -> None: ...

    async def called(self, tool: str, arguments: Any) -> None:
        """An `OwnTool` goes by its bare name. The arguments are a JSON value or its text."""

    async def spent(self, tokens: int | None, cost: float | None, output_tokens: int | None = None) -> None:
        """Since the last report. None is unknown, and the output is a part of `tokens`. It never ends the turn."""

    async def retrying(self, error: AgentError) -> None:
        """A request to the model failed, and the program means to send it again."""


class Session(Protocol):
    """Each method raises `AgentError` when the agent fails."""

    async def create(self) -> str:
        """Start a native session, and give its id."""

    async def resume(self, session: str) -> bool:
        """False if the program no longer has it."""

    async def prompt(self, text: str) -> None:
        """Returns when the agent has ended its turn by itself. Reaching a token limit is an error."""


class Adapter(ABC):
    settings_type: ClassVar[type[ProviderSettings]] = ProviderSettings
    program: ClassVar[str]
    """Its name on PATH."""
    install: ClassVar[str]
    """The command that installs it."""
    finds_bundled: ClassVar[str | None] = None
    """`module:function` in the Provider's extra, which gives the path of the program that came with it."""
    oldest: ClassVar[str | None] = None
    """The oldest version that works. Admission and `doctor` refuse an older one."""
    login: ClassVar[Login | None] = None
    endpoint: ClassVar[Endpoint | None] = None
    """Admission freezes its variable as `base_url`, unless that is set."""
    takes_instructions: ClassVar[Literal["always", "at_creation", "never"]] = "always"
    """When it can be given a system prompt. Otherwise the instructions go in front of the message."""
    may_hide_default: ClassVar[bool] = False
    """It may be bound to `default` without telling which model that is."""
    may_drop_own_tools: ClassVar[bool] = False
    may_drop_failed_prompts: ClassVar[bool] = False
    """A message to which the model never replied may be missing from the session."""

    def __init__(self) -> None:
        self._versions: dict[object, str] = {}

    def settings_problem(self, settings: ProviderSettings) -> str | None:
        """What is wrong with settings that have the right types."""
        return "it cannot use a login. Remove `login`." if settings.login and not self.login else None

    def freeze(self, settings: ProviderSettings) -> ProviderSettings:
        """Adds what else of the user's shell must be frozen. It is called before a key is chosen."""
        return settings

    def user_variables(self) -> Mapping[str, str]:
        """Where the endpoint's variable, the key and `passed_variables` are looked up."""
        return shell()

    def endpoint_for(self, settings: ProviderSettings) -> Endpoint | None:
        return self.endpoint

    def is_vendors(self, url: str) -> bool:
        """Whether the URL is the vendor's own service, and no gateway."""
        with suppress(ValueError):
            return bool(self.endpoint and urlsplit(url)[:2] == ("https", self.endpoint.vendor_host))
        return False

    def passed_variables(self, settings: ProviderSettings) -> tuple[str, ...]:
        """The user's variables that must reach the program. One that is named like a secret is treated as a key."""
        return ()

    def key_variable(self, settings: ProviderSettings, known: tuple[str, ...]) -> str | None:
        """Which variable holds the key if `api_key_env` does not say. None: it needs no key."""
        return known[0]

    def needs_key(self, settings: ProviderSettings) -> bool:
        """Whether the program must be given some key, even for a server that asks for none."""
        return True

    def login_secrets(self, settings: ProviderSettings) -> tuple[str, ...]:
        """What to blank beside the tokens in `login_files`."""
        return ()

    def linked_logins(self, settings: ProviderSettings) -> tuple[str, ...]:
        """Where in the session's home the program may put a renewed login, before the user's file has it."""
        return ()

    def login_files(self, settings: ProviderSettings) -> tuple[Path, ...]:
        return (self.login.path(),) if self.login and settings.login else ()

    def own_files(self, settings: ProviderSettings) -> Needs:
        """What the sandbox must let the program have outside its home. It renews a login by writing the file."""
        return Needs(writable=self.login_files(settings))

    def holds_login(self, file: Path) -> bool:
        return os.path.isfile(file)

    def find_login(self) -> str | None:
        """Where the user's login is, with no process started.

        Where only the program can look, as in a keychain, this names the place and `logged_in` decides.
        """
        return str(self.login.path()) if self.login and self.holds_login(self.login.path()) else None

    async def logged_in(self, launch: Launch) -> bool:
        """Asks the program, started as for a turn, whether it sees the login. It must ask no model."""
        return True

    async def default_model(self, launch: Launch) -> str | None:
        """Asks the program which model it would choose. It must ask no model. None: it cannot say."""
        return None

    def takes_effort(self, settings: ProviderSettings) -> bool:
        return True

    def mcp_advice(self, settings: ProviderSettings) -> str | None:
        """What to do, if it cannot use MCP servers as it is set up."""
        return None

    async def takes_mcp_urls(self, launch: Launch) -> bool:
        """Asks the program, if that depends on which it is. It must ask no model."""
        return True

    def tools(self, settings: ProviderSettings) -> frozenset[Tool]:
        return frozenset(("read", "edit", "shell", "web"))

    def resumes(self, settings: ProviderSettings) -> bool:
        return True

    def reports_cost(self, settings: ProviderSettings) -> bool:
        return False

    def variables(self, launch: Launch) -> dict[str, str]:
        """The variables that keep the program in its home, with telemetry and updates off."""
        return {}

    def bundled(self) -> Path | None:
        """The program that the Provider's extra installed."""
        with suppress(ImportError, AttributeError, OSError, ValueError):
            return Path(resolve_name(self.finds_bundled)()) if self.finds_bundled else None
        return None

    def locate(self, settings: ProviderSettings, admitted: str | None = None) -> tuple[str, ...]:
        """The program and its arguments. The path that admission found wins for as long as a program is there."""
        command = settings.command or str(self.bundled() or self.program)
        name, *arguments = (command,) if isinstance(command, str) else command
        if found := (admitted and shutil.which(admitted)) or shutil.which(name):
            return (str(Path(found).absolute()), *arguments)
        remedy = "Correct `command` in jumar.toml." if settings.command else f"Install it: {self.install}"
        raise Refused("provider_unavailable", f"The agent program {name!r} was not found. {remedy}")

    async def version(self, launch: Launch) -> str | None:
        """The number that `--version` prints. It is asked again only when the program's file has changed."""
        try:
            build = (launch.program, os.stat(launch.program[0]).st_mtime_ns)
        except OSError:
            return None
        if build not in self._versions:
            with anyio.move_on_after(VERSION_TIMEOUT):
                async with launch.spawn((*launch.program, "--version"), launch.home, self.variables(launch)) as child:
                    await child.stdin.aclose()
                    printed = await anext(aiter(child.stdout), b"")
                    if number := version_in(printed.decode(errors="replace")):
                        self._versions[build] = number
        return self._versions.get(build)

    @abstractmethod
    def open(self, launch: Launch, listener: Listener) -> AbstractAsyncContextManager[Session]:
        """Start the program. On leaving, give it a moment to store its session; `spawn` then kills what is left."""


def version_in(text: str) -> str | None:
    found = _VERSION.search(text)
    return found[0] if found else None
