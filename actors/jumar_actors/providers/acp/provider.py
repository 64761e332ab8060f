"""Any agent that speaks version 1 of the Agent Client Protocol."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import anyio
import msgspec

from jumar_actors.providers import rpc
from jumar_actors.providers.acp.agents import AnyAgent, agent_of
from jumar_actors.providers.acp.choices import Offer
from jumar_actors.providers.acp.logins import carried_back
from jumar_actors.providers.acp.session import AcpSession
from jumar_actors.providers.adapter import (
    DEFAULT_MODEL,
    VERSION_TIMEOUT,
    Adapter,
    Endpoint,
    Launch,
    Listener,
    ProviderSettings,
    Session,
)
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.link import Wire, time_to_exit
from jumar_actors.system.environment import user_path
from jumar_schemas.errors import Refused

PROTOCOL_VERSION = 1
_PLACE = re.compile(r"\{(model|cache)\}")
_ENDPOINTS = {
    "ANTHROPIC_API_KEY": Endpoint("ANTHROPIC_BASE_URL", "api.anthropic.com"),
    "ANTHROPIC_AUTH_TOKEN": Endpoint("ANTHROPIC_BASE_URL", "api.anthropic.com"),
    "DEEPSEEK_API_KEY": Endpoint("DEEPSEEK_BASE_URL", "api.deepseek.com"),
    "GEMINI_API_KEY": Endpoint("GOOGLE_GEMINI_BASE_URL", "generativelanguage.googleapis.com"),
    "OPENAI_API_KEY": Endpoint("OPENAI_BASE_URL", "api.openai.com"),
}
"""By the key's variable. If the user's shell sets the endpoint too, the key is a gateway's and must go there."""


class AcpSettings(ProviderSettings, frozen=True):
    login_files: tuple[str, ...] = ()
    """Relative to the user's home."""
    resumes: bool = True


class Acp(Adapter):
    settings_type = AcpSettings
    program = "acp"
    install = 'add [providers.acp] and command = ["PROGRAM", "ARGUMENT"] to $JUMAR_HOME/jumar.toml'
    takes_instructions = "never"
    may_hide_default = True
    may_drop_own_tools = True
    may_drop_failed_prompts = True

    def settings_problem(self, settings: ProviderSettings) -> str | None:
        own = _own(settings)
        if own.base_url or own.login:
            return "each agent has its own way to set `base_url` and `login`. Use `env` and `login_files`."
        paths = [PurePosixPath(name) for name in own.login_files]
        if any(path.is_absolute() or not path.parts or {"..", "~"} & {*path.parts} for path in paths):
            return "`login_files` must be paths inside your home folder, such as .agent/auth.json."
        return None

    def endpoint_for(self, settings: ProviderSettings) -> Endpoint | None:
        endpoint = _ENDPOINTS.get(settings.api_key_env or "")
        return None if not endpoint or endpoint.variable in (*settings.env, *settings.pass_env) else endpoint

    def key_variable(self, settings: ProviderSettings, known: tuple[str, ...]) -> None:
        return None

    def login_files(self, settings: ProviderSettings) -> tuple[Path, ...]:
        return tuple(user_path(name) for name in _own(settings).login_files)

    def linked_logins(self, settings: ProviderSettings) -> tuple[str, ...]:
        return _own(settings).login_files

    def resumes(self, settings: ProviderSettings) -> bool:
        return _own(settings).resumes

    def takes_effort(self, settings: ProviderSettings) -> bool:
        return agent_of(settings.command).takes_effort

    def mcp_advice(self, settings: ProviderSettings) -> str | None:
        return agent_of(settings.command).mcp_advice(settings)

    async def takes_mcp_urls(self, launch: Launch) -> bool:
        async with self._start(replace(launch, model=DEFAULT_MODEL)) as (peer, _):
            return (await _greet(peer)).agent_capabilities.mcp_capabilities.http

    def locate(self, settings: ProviderSettings, admitted: str | None = None) -> tuple[str, ...]:
        if not settings.command:
            raise Refused("provider_unavailable", f"The Provider acp has no agent. To name one, {self.install}")
        return super().locate(settings, admitted)

    async def version(self, launch: Launch) -> str | None:
        if agent_of(launch.settings.command) is not AnyAgent:
            # To greet it would start it without its set-up.
            return await super().version(launch)
        argv, variables = _command(launch, DEFAULT_MODEL)
        with anyio.move_on_after(VERSION_TIMEOUT), suppress(AgentError):
            async with launch.spawn(argv, launch.home, variables) as child, rpc.connect(child) as peer:
                greeting = await _greet(peer)
                return greeting.agent_info.version if greeting.agent_info else f"ACP {greeting.protocol_version}"
        return None

    async def default_model(self, launch: Launch) -> str | None:
        if not agent_of(launch.settings.command).tells_default or _names_model(launch):
            return None
        async with self._start(replace(launch, model=DEFAULT_MODEL)) as (peer, _):
            await _greet(peer)
            answer = await peer.request("session/new", {"cwd": str(launch.root), "mcpServers": []})
            setting = msgspec.convert(answer, Offer).setting("model")
        return setting.current_value if setting and setting.current_value in setting.names() else None

    @asynccontextmanager
    async def _start(self, launch: Launch) -> AsyncIterator[tuple[rpc.Peer, AnyAgent]]:
        settings = _own(launch.settings)
        agent = agent_of(settings.command)(launch)
        prepared = agent.prepare()
        logins = {launch.home / name: file for name, file in zip(settings.login_files, launch.logins, strict=True)}
        for link, file in logins.items():
            launch.expose(file, link)
        argv, variables = _command(launch, launch.model)
        if settings.api_key_env:
            variables[settings.api_key_env] = launch.key
        if settings.base_url and (endpoint := self.endpoint_for(settings)):
            variables[endpoint.variable] = settings.base_url
        async with (
            carried_back(logins),
            launch.spawn(argv, launch.home, prepared | variables) as child,
            rpc.connect(child) as peer,
        ):
            yield peer, agent

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        async with self._start(launch) as (peer, agent):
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
            model = None if _names_model(launch) or launch.model == DEFAULT_MODEL else launch.model
            session = AcpSession(peer, launch, listener, agent, resume, model)
            try:
                yield session
            finally:
                async with time_to_exit():
                    await session.close()


def _own(settings: ProviderSettings) -> AcpSettings:
    assert isinstance(settings, AcpSettings)
    return settings


def _names_model(launch: Launch) -> bool:
    return any("{model}" in text for text in (*launch.program, *launch.settings.env.values()))


def _command(launch: Launch, model: str) -> tuple[list[str], dict[str, str]]:
    def filled(text: str) -> str:
        return _PLACE.sub(lambda match: model if match[1] == "model" else str(launch.cache), text)

    return [*map(filled, launch.program)], {name: filled(value) for name, value in launch.settings.env.items()}


async def _greet(peer: rpc.Peer) -> "_AcpGreeting":
    client = {"protocolVersion": PROTOCOL_VERSION, "clientInfo": {"name": "jumar", "version": "1"}}
    return msgspec.convert(await peer.request("initialize", client | {"clientCapabilities": {}}), _AcpGreeting)


class _About(Wire):
    version: str | None = None


class _SessionCapabilities(Wire):
    resume: dict[str, object] | None = None


class _McpCapabilities(Wire):
    http: bool = False


class _Capabilities(Wire):
    load_session: bool = False
    mcp_capabilities: _McpCapabilities = msgspec.field(default_factory=_McpCapabilities)
    session_capabilities: _SessionCapabilities = msgspec.field(default_factory=_SessionCapabilities)


class _AcpGreeting(Wire):
    protocol_version: int
    agent_info: _About | None = None
    agent_capabilities: _Capabilities = msgspec.field(default_factory=_Capabilities)
