"""One session of Copilot, and what it says while it works."""

import re
import uuid
from typing import Any

import msgspec

from jumar_actors.kernel import clock
from jumar_actors.providers import rpc, servers
from jumar_actors.providers.adapter import Launch, Listener
from jumar_actors.providers.copilot import errors
from jumar_actors.providers.efforts import nearest_level
from jumar_actors.providers.errors import AgentError, token_limit, usage_limit
from jumar_actors.providers.link import SessionEvent, Wire, field_of
from jumar_actors.providers.silence import Silence
from jumar_schemas.snapshot import Tool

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
_EACH_TOOL = {"skipPermission": True, "overridesBuiltInTool": True, "defer": "never"}
_EACH_SERVER = {"tools": ["*"], "timeout": servers.CALL_SECONDS * 1000}
_LOST = re.compile("Session not found|Session file is corrupted")


def _options(launch: Launch) -> dict[str, Any]:
    options = {
        **dict.fromkeys(_OFF, False),
        "model": launch.model,
        "workingDirectory": str(launch.root),
        "systemMessage": {"mode": "append", "content": launch.instructions},
        "tools": [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema, **_EACH_TOOL}
            for tool in launch.own_tools
        ],
        "mcpServers": {server.name: servers.described(server) | _EACH_SERVER for server in launch.mcp},
        "envValueMode": "direct",
        "availableTools": [
            "custom:*",
            *(f"builtin:{name}" for name in launch.granted(_TOOLS)),
            *(f"{server.name}/*" for server in launch.mcp),
        ],
        "requestPermission": True,
        "streaming": True,
        "skipEmbeddingRetrieval": True,
        "customAgentsLocalOnly": True,
        # GitHub's own server, which it would start with any login. It searches the web through that.
        "disabledMcpServers": [] if "web" in launch.tools else ["github-mcp-server"],
        "memory": {"enabled": False},
        # Inside the home, so that a credential that the agent printed can be scrubbed.
        "largeOutput": {"outputDir": str(launch.home)},
    }
    # The key goes by the pipe, so the agent's shell cannot inherit it.
    if launch.settings.base_url:
        return options | {"provider": {"type": "openai", "baseUrl": launch.settings.base_url, "apiKey": launch.key}}
    return options | {"gitHubToken": launch.key} if launch.key else options


class _CopilotUsage(Wire):
    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None


class _Policy(Wire):
    state: str = "enabled"


class CopilotModel(Wire):
    id: str
    policy: _Policy = msgspec.field(default_factory=_Policy)
    supported_reasoning_efforts: tuple[str, ...] = ()


async def list_models(peer: rpc.Peer, launch: Launch) -> list[CopilotModel]:
    reply = await _request(peer, "models.list", {"gitHubToken": launch.key} if launch.key else {})
    return field_of(reply, "models", list[CopilotModel])


async def _request(peer: rpc.Peer, method: str, params: dict[str, Any]) -> Any:
    """For a request that goes to GitHub."""
    try:
        return await peer.request(method, params)
    except rpc.RpcError as error:
        raise errors.error_in_text(error.reason) or error from None


class CopilotSession:
    def __init__(self, peer: rpc.Peer, launch: Launch, listener: Listener) -> None:
        self._peer = peer
        self._launch = launch
        self._listener = listener
        self._id = {"sessionId": str(uuid.uuid4())}
        self._is_idle = True
        self._error: AgentError | None = None
        self._failed_call: AgentError | None = None
        self._silence = Silence(may_be_local=bool(launch.settings.base_url))
        self._running: set[str] = set()
        self._queued: list[str] | None = None
        """The messages that were sent during a turn, until Copilot takes them up. None: it is in no turn."""
        peer.handler = self._handle

    async def create(self) -> str:
        await self._enter("session.create", self._id)
        return self._id["sessionId"]

    async def resume(self, session: str) -> bool:
        return await rpc.resumed(self._enter("session.resume", {"sessionId": session}), "Copilot", _LOST)

    async def prompt(self, text: str) -> None:
        self._is_idle, self._error, self._failed_call = False, None, None
        # Copilot's own limit on silence ends when a reply's headers have come.
        with self._silence.watched():
            await _request(self._peer, "session.send", {**self._id, "prompt": text})
            self._queued = []
            # A message that came too late for the turn gets one of its own.
            await self._peer.until(lambda: self._is_idle and (self._error or not self._queued))
            self._queued = None
        if self._error:
            raise self._error

    async def steer(self, text: str) -> bool:
        if self._queued is None:
            return False
        self._queued.append(text)
        await self._peer.post("session.send", {**self._id, "prompt": text, "mode": "immediate"})
        return True

    async def close(self) -> None:
        self._peer.handler = rpc.ignore
        if not self._is_idle:
            await self._peer.request("session.abort", self._id)
        await self._peer.request("runtime.shutdown", {})

    async def _enter(self, method: str, id: dict[str, str]) -> None:
        await _request(self._peer, method, _options(self._launch) | id)
        await self._peer.request("session.options.update", _ISOLATED | id)
        self._id = id
        launch, levels = self._launch, None
        await servers.wait_for(launch.mcp, self._server_states)
        if launch.effort and not launch.settings.base_url:
            bound = (each for each in await list_models(self._peer, launch) if each.id == launch.model)
            levels = [level for each in bound for level in each.supported_reasoning_efforts]
        if effort := nearest_level(launch.effort, levels):
            await self._peer.request("session.model.setReasoningEffort", {**id, "reasoningEffort": effort})

    async def _server_states(self) -> list[servers.ServerState]:
        return field_of(await self._peer.request("session.mcp.list", self._id), "servers", list[servers.ServerState])

    async def _handle(self, method: str, params: Any) -> None:
        if method != "session.event":
            return
        event = field_of(params, "event", SessionEvent)
        match event.type, event.data:
            case "tool.execution_start", {"toolCallId": str(call)}:
                self._running.add(call)
            case "tool.execution_complete", {"toolCallId": str(call)}:
                self._running.discard(call)
        self._silence.heard(runs_tool=bool(self._running))
        match event.type, event.data:
            case "assistant.usage", data:
                self._failed_call = None
                usage = msgspec.convert(data, _CopilotUsage)
                self._listener.identified(model=usage.model)
                self._error = token_limit() if usage.finish_reason == "length" else None
                tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
                # Its `cost` is in premium requests, not in money.
                await self._listener.spent(tokens or None, None, usage.output_tokens)
            case "assistant.message", {"content": str(text)} if text.strip():
                await self._listener.said(text)
            case "tool.execution_start", {"toolName": str(tool)}:
                await self._listener.called(tool, event.data.get("arguments"))
            case "external_tool.requested", {"toolName": str(tool), "requestId": request}:
                if reply := await self._launch.reply_to(tool, event.data.get("arguments") or {}):
                    text = f"Error: {reply.text}" if reply.failed else reply.text
                    await self._answer("session.tools.handlePendingToolCall", request, text)
            case "permission.requested", {
                "permissionRequest": {"kind": "mcp", "serverName": name},
                "requestId": request,
            } if any(server.name == name for server in self._launch.mcp):
                await self._answer(
                    "session.permissions.handlePendingPermissionRequest", request, {"kind": "approve-once"}
                )
            case "permission.requested", {"permissionRequest": dict(asked), "requestId": request}:
                refusal = {"kind": "reject", "feedback": "This step is read-only. Use a command that only reads."}
                may_run = asked.get("kind") == "shell" and not self._launch.limits_itself
                decision = {"kind": "approve-once"} if self._launch.writes or may_run or _only_reads(asked) else refusal
                await self._answer("session.permissions.handlePendingPermissionRequest", request, decision)
            case "model.call_failure", data:
                await self._retrying(msgspec.convert(data, errors.FailedCall))
            case "session.error", data:
                self._error = errors.error_of_turn(msgspec.convert(data, errors.CopilotFailure), self._failed_call)
            case "auto_mode_switch.requested", {"requestId": request}:
                if wait := event.data.get("retryAfterSeconds"):
                    self._error = usage_limit(event.data.get("errorCode") or "rate_limited", clock.now() + wait)
                no = {**self._id, "requestId": request, "response": "no"}
                await self._peer.post("session.ui.handlePendingAutoModeSwitch", no)
            case "session.model_change", {"source": "automatic", "newModel": other} if self._launch.model != "auto":
                why = f"The model {self._launch.model} is not available, and Copilot was stopped from using {other}."
                raise AgentError(why, retryable=False)
            case "user.message", {"content": text} if self._queued and text in self._queued:
                self._queued.remove(text)
                self._is_idle = False
            case "session.idle", _:
                self._is_idle = True

    async def _retrying(self, call: errors.FailedCall) -> None:
        self._failed_call = errors.error_of_call(call)
        # It fixes some bad requests, by making the context smaller. It tells when GitHub's limit ends a moment later.
        if call.status_code not in ((400, 413) if self._launch.settings.base_url else (400, 413, 429)):
            await self._listener.retrying(self._failed_call)

    async def _answer(self, method: str, request: Any, result: Any) -> None:
        await self._peer.post(method, {**self._id, "requestId": request, "result": result})


def _only_reads(asked: dict[str, Any]) -> bool:
    if asked.get("kind") == "shell":
        commands = asked.get("commands") or [{}]
        return not asked.get("hasWriteFileRedirection") and all(command.get("readOnly") for command in commands)
    return asked.get("kind") in ("read", "url")
