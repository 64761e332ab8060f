"""GitHub Copilot's CLI, through the JSON-RPC server that its SDK drives."""

import json
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from jumar_actors.invocation.homes import read_login
from jumar_actors.invocation.providers import rpc
from jumar_actors.invocation.providers.base import Launch, Listener, Login, Provider, Session, Settings
from jumar_actors.invocation.providers.errors import AgentError, model_error, token_limit
from jumar_actors.invocation.providers.link import Wire, parting
from jumar_schemas.snapshot import Tool

PROTOCOL_VERSION = 3
# Which names there are depends on the model.
_TOOLS: dict[Tool, tuple[str, ...]] = {
    "read": ("view", "grep", "rg", "glob"),
    "edit": ("create", "edit", "apply_patch"),
    "shell": ("bash", "read_bash", "write_bash", "stop_bash", "list_bash"),
    "web": ("web_fetch", "web_search"),
}
_OFF = (
    *("enableSessionTelemetry", "enableConfigDiscovery", "enableOnDemandInstructionDiscovery", "enableFileHooks"),
    *("enableHostGitOperations", "enableSessionStore", "enableSkills"),
)
# These are taken only once the session is there.
_ISOLATED = {
    "skipCustomInstructions": True,
    "enableScriptSafety": True,  # Else it takes no command for read-only.
    "coauthorEnabled": False,
    "manageScheduleEnabled": False,
    "installedPlugins": [],
    "includedBuiltinSkills": [],
}
_LOGIN_FIELD = re.compile("logged_?in|token", re.IGNORECASE)


class Copilot(Provider):
    program = "copilot"
    install = "npm install -g @github/copilot@1.0.102"
    login = Login("copilot login", "COPILOT_HOME", "~/.copilot", "config.json")

    def objection(self, settings: Settings) -> str | None:
        return (
            "a login is for GitHub, not for a `base_url`. Keep one." if settings.login and settings.base_url else None
        )

    def key_variable(self, settings: Settings, known: tuple[str, ...]) -> str:
        return "COPILOT_PROVIDER_API_KEY" if settings.base_url else "COPILOT_GITHUB_TOKEN"

    def holds_login(self, file: Path) -> bool:
        """The file is there from the program's first start on."""
        return any(_login_in(file).values())

    def tools(self, settings: Settings) -> frozenset[Tool]:
        return super().tools(settings) - {"web"} if settings.base_url else super().tools(settings)

    def variables(self, home: Path, cache: Path) -> dict[str, str]:
        return {"COPILOT_HOME": str(home), "COPILOT_PKG_CACHE_HOME": str(cache), "COPILOT_AUTO_UPDATE": "false"}

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        argv = [*launch.program, "--headless", "--stdio", "--no-auto-update"]
        variables = self.variables(launch.home, launch.cache)
        for file in launch.logins:
            # The file also lists plugins and trusted folders. Its tokens are never renewed, so a copy is safe.
            (launch.home / file.name).write_text(json.dumps(_login_in(file)))
        if not launch.logins:
            argv.append("--no-auto-login")
            variables["COPILOT_DISABLE_KEYTAR"] = "1"
        if url := launch.settings.base_url:
            variables |= {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": launch.model}
        async with launch.spawn(argv, launch.home, variables) as child, rpc.connect(child, framed=True) as peer:
            greeting = msgspec.convert(await peer.request("connect", {}), _Greeting)
            listener.identified(program_version=greeting.version)
            if greeting.protocol_version != PROTOCOL_VERSION:
                why = f"Copilot {greeting.version} speaks another protocol than Jumar. Install: {self.install}"
                raise AgentError(why, retryable=False)
            session = _Session(peer, launch, listener)
            try:
                yield session
            finally:
                async with parting():
                    await session.part()


def _login_in(file: Path) -> dict[str, Any]:
    return {name: value for name, value in read_login(file).items() if _LOGIN_FIELD.search(name)}


def _options(launch: Launch) -> dict[str, Any]:
    tools = (name for tool in launch.tools if tool != "edit" or launch.writes for name in _TOOLS[tool])
    options = {
        **dict.fromkeys(_OFF, False),
        "model": launch.model,
        "workingDirectory": str(launch.root),
        "systemMessage": {"mode": "append", "content": launch.instructions},
        "tools": [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema, "skipPermission": True}
            for tool in launch.own_tools
        ],
        "availableTools": ["custom:*", *(f"builtin:{name}" for name in tools)],
        "requestPermission": True,
        "streaming": True,
        "skipEmbeddingRetrieval": True,
        "customAgentsLocalOnly": True,
        "memory": {"enabled": False},
        # Inside the home, so that a credential that the agent printed can be scrubbed.
        "largeOutput": {"outputDir": str(launch.home)},
    }
    # The key goes by the pipe, so the agent's shell cannot inherit it.
    if launch.settings.base_url:
        return options | {"provider": {"type": "openai", "baseUrl": launch.settings.base_url, "apiKey": launch.key}}
    return options | {"gitHubToken": launch.key} if launch.key else options


class _Greeting(Wire):
    protocol_version: int
    version: str


class _Event(Wire):
    type: str
    data: Any = None


class _Notice(Wire):
    event: _Event


class _Usage(Wire):
    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None


class _Failure(Wire):
    error_type: str
    message: str
    status_code: int | None = None


class _FailedCall(Wire):
    error_message: str = ""
    status_code: int | None = None


class _Session:
    def __init__(self, peer: rpc.Peer, launch: Launch, listener: Listener) -> None:
        self._peer = peer
        self._launch = launch
        self._listener = listener
        self._id = {"sessionId": str(uuid.uuid4())}
        self._is_idle = True
        self._error: AgentError | None = None
        peer.handler = self._handle

    async def create(self) -> str:
        await self._enter("session.create", self._id)
        return self._id["sessionId"]

    async def resume(self, session: str) -> bool:
        try:
            await self._enter("session.resume", {"sessionId": session})
        except rpc.RpcError as error:
            if "Failed to load session" not in error.reason:
                raise
            return False
        return True

    async def prompt(self, text: str) -> None:
        self._is_idle, self._error = False, None
        await self._peer.request("session.send", {**self._id, "prompt": text})
        await self._peer.until(lambda: self._is_idle)
        if self._error:
            raise self._error

    async def part(self) -> None:
        self._peer.handler = rpc.ignore
        if not self._is_idle:
            await self._peer.request("session.abort", self._id)
        await self._peer.request("runtime.shutdown", {})

    async def _enter(self, method: str, id: dict[str, str]) -> None:
        await self._peer.request(method, _options(self._launch) | id)
        await self._peer.request("session.options.update", _ISOLATED | id)
        self._id = id

    async def _handle(self, method: str, params: Any) -> None:
        if method != "session.event":
            return
        event = msgspec.convert(params, _Notice).event
        match event.type, event.data:
            case "assistant.usage", data:
                usage = msgspec.convert(data, _Usage)
                self._listener.identified(model=usage.model)
                self._error = token_limit("its reply was cut off.") if usage.finish_reason == "length" else None
                tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
                # Its `cost` is in premium requests, not in money.
                await self._listener.spent(tokens or None, None, usage.output_tokens)
            case "assistant.message", {"content": str(text)} if text.strip():
                await self._listener.said(text)
            case "tool.execution_start", {"toolName": str(tool)}:
                await self._listener.called(tool, event.data.get("arguments"))
            case "external_tool.requested", {"toolName": tool, "requestId": request}:
                if reply := next((each.reply for each in self._launch.own_tools if each.name == tool), None):
                    await self._answer("session.tools.handlePendingToolCall", request, reply)
            case "permission.requested", {"permissionRequest": dict(wish), "requestId": request}:
                refusal = {"kind": "reject", "feedback": "This step is read-only. Use a command that only reads."}
                ruling = {"kind": "approve-once"} if self._launch.writes or _only_reads(wish) else refusal
                await self._answer("session.permissions.handlePendingPermissionRequest", request, ruling)
            case "model.call_failure", data:
                call = msgspec.convert(data, _FailedCall)
                if call.status_code not in (400, 413):  # It mends some of those, by making the context smaller.
                    await self._listener.stumbled(model_error(call.error_message, call.status_code))
            case "session.error", data:
                self._error = _sorted(msgspec.convert(data, _Failure))
            case "session.idle", _:
                self._is_idle = True

    async def _answer(self, method: str, request: Any, result: Any) -> None:
        await self._peer.post(method, {**self._id, "requestId": request, "result": result})


def _only_reads(wish: dict[str, Any]) -> bool:
    if wish.get("kind") == "shell":
        commands = wish.get("commands") or [{}]
        return not wish.get("hasWriteFileRedirection") and all(command.get("readOnly") for command in commands)
    return wish.get("kind") in ("read", "url")


def _sorted(failure: _Failure) -> AgentError:
    if failure.error_type == "context_limit":
        return token_limit(failure.message)
    if failure.error_type in ("query", "rate_limit") or (failure.status_code and failure.error_type != "quota"):
        return model_error(failure.message, failure.status_code)
    return AgentError(f"The agent failed ({failure.error_type}): {failure.message}", retryable=False)
