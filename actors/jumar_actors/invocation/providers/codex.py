"""Codex, through the JSON-RPC server of `codex app-server`."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
import msgspec

from jumar_actors.invocation.providers import rpc
from jumar_actors.invocation.providers.base import TOOL_SERVER, Launch, Listener, Login, Provider, Session, version_in
from jumar_actors.invocation.providers.errors import AgentError, model_error, token_limit
from jumar_actors.invocation.providers.link import Wire, parting
from jumar_actors.kernel.extras import install_command

_KEY = "OPENAI_API_KEY"
_OFF = (
    # They call home.
    *("analytics.enabled", "feedback.enabled", "check_for_update_on_startup", "features.api_key_model_discovery"),
    # They bring in the machine's or the account's own set-up.
    *("skills.include_instructions", "skills.bundled.enabled", "features.hooks", "features.memories"),
    *("features.apps", "features.plugins", "features.remote_plugin", "features.tool_suggest"),
    # Planning, delegation and questions are the workflow's to decide.
    *("agents.enabled", "features.multi_agent", "features.goals", "features.sleep_tool", "features.image_generation"),
    *("tools.experimental_request_user_input.enabled", "features.unbounded_connection_retries"),
    # They would outlive the turn, store the environment, or replace its PATH.
    *("features.daemon_auto_start", "features.shell_snapshot", "allow_login_shell"),
)
_STATUSES = {
    "badRequest": 400,
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "flexUnavailable": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
    "policyCapacityUnavailable": 503,
}
_TOOL_ITEMS = {"commandExecution": "command", "fileChange": "changes", "webSearch": "query", "imageView": "path"}


class Codex(Provider):
    program = "codex"
    install = install_command("openai-codex-cli-bin==0.167.0")
    login = Login("codex login", "CODEX_HOME", "~/.codex", "auth.json")
    takes_instructions = "at_creation"

    def variables(self, home: Path, cache: Path) -> dict[str, str]:
        return {"CODEX_HOME": str(home)}

    def bundled(self) -> Path | None:
        try:
            from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped,import-not-found,unused-ignore]

            return Path(bundled_codex_path())
        except (ImportError, OSError):
            return None

    @asynccontextmanager
    async def serve(self, launch: Launch, handler: rpc.Handler = rpc.ignore) -> AsyncIterator[tuple[rpc.Peer, str]]:
        """An isolated app-server that is ready for requests, and its user agent."""
        for file in launch.logins:
            launch.expose(file, file.name)
        options = (part for name, value in _config(launch).items() for part in ("-c", f"{name}={_toml(value)}"))
        variables = self.variables(launch.home, launch.cache) | ({_KEY: launch.key} if launch.key else {})
        async with (
            launch.spawn((*launch.program, "app-server", *options), launch.home, variables) as child,
            rpc.connect(child, handler) as peer,
        ):
            client = {"clientInfo": {"name": "jumar", "version": "1"}, "capabilities": {"experimentalApi": True}}
            greeting = msgspec.convert(await peer.request("initialize", client), _Greeting)
            await peer.notify("initialized")
            yield peer, greeting.user_agent

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        async with self.serve(launch) as (peer, user_agent):
            listener.identified(program_version=version_in(user_agent))
            session = _Session(peer, launch, listener)
            try:
                yield session
            finally:
                await session.part()


def _config(launch: Launch) -> dict[str, Any]:
    # Only failures of the stream are announced when they are tried again.
    model_server: dict[str, Any] = {"name": "jumar", "wire_api": "responses", "request_max_retries": 0}
    model_server |= {"env_key": _KEY} if launch.key else {"requires_openai_auth": True}
    model_server |= {"base_url": launch.settings.base_url} if launch.settings.base_url else {"name": "OpenAI"}
    config = {
        **dict.fromkeys(_OFF, False),
        "model_provider": "jumar",
        "model_providers.jumar": model_server,
        "cli_auth_credentials_store": "file",
        "shell_environment_policy.exclude": [_KEY],
        "project_doc_max_bytes": 0,
        # Else it trusts a folder that it may write to, and runs the MCP servers that the repository names.
        "projects": {path: {"trust_level": "untrusted"} for path in (str(launch.root), os.path.realpath(launch.root))},
        "web_search": "live" if "web" in launch.tools else "disabled",
        "sandbox_workspace_write.network_access": "web" in launch.tools,
        # It reads files through its shell, and for some models it edits them so too.
        "features.shell_tool": bool({"read", "edit", "shell"} & {*launch.tools}),
        "features.view_image": "read" in launch.tools,
    }
    if launch.own_tools:
        # Over MCP, since `dynamicTools` cannot be changed for a later step in the same thread.
        command, *arguments = launch.tool_server()
        config[f"mcp_servers.{TOOL_SERVER}"] = {
            "command": command,
            "args": arguments,
            "required": True,
            "startup_timeout_sec": 120,
            "default_tools_approval_mode": "approve",
            "omit_tools_from": ["deferred", "code_mode"],
        }
    return config


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(name)}={_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class _Greeting(Wire):
    user_agent: str


class _Failure(Wire):
    message: str
    codex_error_info: str | dict[str, dict[str, Any]] | None = None
    additional_details: str | None = None


class _Turn(Wire):
    id: str
    status: str
    error: _Failure | None = None


class _Thread(Wire):
    id: str


class _Opened(Wire):
    thread: _Thread
    model: str


class _Tokens(Wire):
    total_tokens: int
    output_tokens: int


class _Usage(Wire):
    total: _Tokens


class _Session:
    def __init__(self, peer: rpc.Peer, launch: Launch, listener: Listener) -> None:
        self._peer = peer
        self._listener = listener
        self._instructions = launch.instructions
        writes = launch.writes and bool({"edit", "shell"} & {*launch.tools})
        self._options = {
            "model": launch.model,
            "cwd": str(launch.root),
            "sandbox": "workspace-write" if writes else "read-only",
            "approvalPolicy": "never",
        }
        self._thread = ""
        self._turn: _Turn | None = None
        self._total = _Tokens(0, 0)
        self._owes_usage = False
        self._is_parting = False
        peer.handler = self._handle

    async def create(self) -> str:
        await self._enter("thread/start", {"developerInstructions": self._instructions or None})
        return self._thread

    async def resume(self, session: str) -> bool:
        try:
            await self._enter("thread/resume", {"threadId": session, "excludeTurns": True})
        except rpc.RpcError:
            return False
        return True

    async def prompt(self, text: str) -> None:
        self._turn = None
        await self._peer.request("turn/start", {"threadId": self._thread, "input": [{"type": "text", "text": text}]})
        turn = await self._ending()
        if turn.error:
            raise _sorted(turn.error)
        if turn.status != "completed":
            raise AgentError(f"The agent's turn was cut short ({turn.status}).", retryable=True)

    async def part(self) -> None:
        """It tells a reply's usage only when that reply's tool calls have ended."""
        self._is_parting = True
        try:
            async with parting():
                if self._turn and not self._has_ended():
                    await self._peer.request("turn/interrupt", {"threadId": self._thread, "turnId": self._turn.id})
                    await self._ending()
                await self._peer.link.close()
        finally:
            with anyio.CancelScope(shield=True):
                await self._count(self._total)

    async def _ending(self) -> _Turn:
        await self._peer.until(self._has_ended)
        await self._count(self._total)
        assert self._turn
        return self._turn

    def _has_ended(self) -> bool:
        return self._turn is not None and self._turn.status != "inProgress"

    async def _enter(self, method: str, params: dict[str, Any]) -> None:
        opened = msgspec.convert(await self._peer.request(method, self._options | params), _Opened)
        self._thread = opened.thread.id
        self._listener.identified(model=opened.model)

    async def _handle(self, method: str, params: Any) -> None:
        match method, params:
            case "turn/started" | "turn/completed", {"turn": turn}:
                self._turn = msgspec.convert(turn, _Turn)
            case "thread/tokenUsage/updated", {"tokenUsage": usage}:
                total = msgspec.convert(usage, _Usage).total
                if self._turn:
                    await self._count(total)
                self._total = total  # Before a turn, it is what earlier processes spent.
            case _ if self._is_parting:
                pass
            case "item/started", {"item": {"type": "mcpToolCall", "tool": str(tool), "arguments": arguments}}:
                self._owes_usage = True
                await self._listener.called(tool, arguments)
            case "item/started", {"item": {"type": str(kind)} as item} if kind in _TOOL_ITEMS:
                self._owes_usage = True
                await self._listener.called(kind, item.get(_TOOL_ITEMS[kind]))
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)}}:
                self._owes_usage = True
                await self._listener.said(text)
            case "model/rerouted", {"toModel": str(model)}:
                self._listener.identified(model=model)
            case "error", {"willRetry": True, "error": failure}:
                await self._listener.stumbled(_sorted(msgspec.convert(failure, _Failure)))

    async def _count(self, total: _Tokens) -> None:
        """Where the server reported nothing, the thread's total stands still."""
        owed, self._owes_usage = self._owes_usage, False
        if (tokens := total.total_tokens - self._total.total_tokens) > 0:
            await self._listener.spent(tokens, None, total.output_tokens - self._total.output_tokens)
        elif owed:
            await self._listener.spent(None, None)


def _sorted(failure: _Failure) -> AgentError:
    message, kind = failure.additional_details or failure.message, failure.codex_error_info
    if kind == "contextWindowExceeded" or "max_output_tokens" in message:
        return token_limit(message)
    if isinstance(kind, dict):
        return model_error(message, next(iter(kind.values()), {}).get("httpStatusCode"))
    if kind in _STATUSES:
        return model_error(message, _STATUSES[kind])
    if kind in ("other", None):
        # The body of a 400 is passed on bare. What is left is a broken stream.
        return model_error(message, 400 if message.startswith("{") else None)
    return AgentError(f"The agent failed ({kind}): {message}", retryable=False)
