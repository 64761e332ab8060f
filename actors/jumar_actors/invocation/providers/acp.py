"""Any agent that speaks version 1 of the Agent Client Protocol."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PurePosixPath

import anyio
import msgspec

from jumar_actors.invocation.providers import rpc
from jumar_actors.invocation.providers.acp_session import ANY_MODEL, AcpSession
from jumar_actors.invocation.providers.base import VERSION_TIMEOUT, Launch, Listener, Provider, Session, Settings, Spawn
from jumar_actors.invocation.providers.errors import AgentError
from jumar_actors.invocation.providers.link import Wire, parting
from jumar_schemas.errors import Refused

PROTOCOL_VERSION = 1
_PLACE = re.compile(r"\{(model|cache)\}")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SECRET_NAME = re.compile(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


class AcpSettings(Settings, frozen=True):
    env: dict[str, str] = msgspec.field(default_factory=dict)
    login_files: tuple[str, ...] = ()
    """Relative to the user's home."""
    resumes: bool = True


class Acp(Provider):
    settings_type = AcpSettings
    program = "acp"
    install = 'add [providers.acp] and command = ["PROGRAM", "ARGUMENT"] to $JUMAR_HOME/jumar.toml'
    takes_instructions = "never"
    may_drop_own_tools = True
    may_drop_failed_prompts = True

    def objection(self, settings: Settings) -> str | None:
        own = _own(settings)
        if own.base_url or own.login:
            return "each agent has its own way to set `base_url` and `login`. Use `env` and `login_files`."
        if not all(_NAME.fullmatch(name) and "\0" not in value for name, value in own.env.items()):
            return "`env` must map the names of variables to texts."
        if "HOME" in own.env or any(map(_SECRET_NAME.search, own.env)):
            return "`env` is stored with each Delivery, and may not hold HOME or a credential. Use `api_key_env`."
        paths = [PurePosixPath(name) for name in own.login_files]
        if any(path.is_absolute() or not path.parts or {"..", "~"} & {*path.parts} for path in paths):
            return "`login_files` must be paths inside your home folder, such as .agent/auth.json."
        return None

    def key_variable(self, settings: Settings, known: tuple[str, ...]) -> None:
        return None

    def login_files(self, settings: Settings) -> tuple[Path, ...]:
        return tuple(Path(os.path.expanduser("~"), name) for name in _own(settings).login_files)

    def resumes(self, settings: Settings) -> bool:
        return _own(settings).resumes

    def locate(self, settings: Settings) -> tuple[str, ...]:
        if not settings.command:
            raise Refused("provider_unavailable", f"The Provider acp has no agent. To name one, {self.install}")
        return super().locate(settings)

    async def version(
        self, settings: Settings, program: tuple[str, ...], spawn: Spawn, home: Path, cache: Path
    ) -> str | None:
        argv, variables = _command(_own(settings), program, ANY_MODEL, cache)
        with anyio.move_on_after(VERSION_TIMEOUT), suppress(AgentError):
            async with spawn(argv, home, variables) as child, rpc.connect(child) as peer:
                greeting = await _greet(peer)
                return greeting.agent_info.version if greeting.agent_info else f"ACP {greeting.protocol_version}"
        return None

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        settings = _own(launch.settings)
        for name, file in zip(settings.login_files, launch.logins, strict=True):
            launch.expose(file, name)
        argv, variables = _command(settings, launch.program, launch.model, launch.cache)
        variables |= {settings.api_key_env: launch.key} if settings.api_key_env else {}
        async with launch.spawn(argv, launch.home, variables) as child, rpc.connect(child) as peer:
            greeting = await _greet(peer)
            listener.identified(program_version=greeting.agent_info.version if greeting.agent_info else None)
            if greeting.protocol_version != PROTOCOL_VERSION:
                why = f"The agent speaks version {greeting.protocol_version} of ACP, and Jumar {PROTOCOL_VERSION}."
                raise AgentError(why, retryable=False)
            can = greeting.agent_capabilities
            resume = "session/load" if can.load_session else None
            resume = "session/resume" if can.session_capabilities.resume is not None else resume
            if not resume and any(tool.reply is None for tool in launch.own_tools):
                why = "This agent cannot resume a session, so it cannot ask. Set resumes = false in [providers.acp]."
                raise AgentError(why, retryable=False)
            names_model = any("{model}" in text for text in (*launch.program, *settings.env.values()))
            session = AcpSession(peer, launch, listener, resume, picks_model=not names_model)
            try:
                yield session
            finally:
                async with parting():
                    await session.part()


def _own(settings: Settings) -> AcpSettings:
    assert isinstance(settings, AcpSettings)
    return settings


def _command(
    settings: AcpSettings, program: tuple[str, ...], model: str, cache: Path
) -> tuple[list[str], dict[str, str]]:
    def filled(text: str) -> str:
        return _PLACE.sub(lambda match: model if match[1] == "model" else str(cache), text)

    return [*map(filled, program)], {name: filled(value) for name, value in settings.env.items()}


async def _greet(peer: rpc.Peer) -> "_Greeting":
    client = {"protocolVersion": PROTOCOL_VERSION, "clientInfo": {"name": "jumar", "version": "1"}}
    return msgspec.convert(await peer.request("initialize", client | {"clientCapabilities": {}}), _Greeting)


class _About(Wire):
    version: str | None = None


class _SessionCapabilities(Wire):
    resume: dict[str, object] | None = None


class _Capabilities(Wire):
    load_session: bool = False
    session_capabilities: _SessionCapabilities = msgspec.field(default_factory=_SessionCapabilities)


class _Greeting(Wire):
    protocol_version: int
    agent_info: _About | None = None
    agent_capabilities: _Capabilities = msgspec.field(default_factory=_Capabilities)
