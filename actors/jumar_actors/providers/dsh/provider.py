"""DeepSeek Harness, through the JSON-RPC server of its `sdk` profile."""

import json
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from jumar_actors.providers import rpc, servers
from jumar_actors.providers.adapter import TOOL_SERVER, Adapter, Endpoint, Launch, Listener, Session
from jumar_actors.providers.efforts import nearest_level
from jumar_actors.providers.errors import AgentError, model_error, token_limit, turn_cut_short
from jumar_actors.providers.failure_text import failed_request
from jumar_actors.providers.link import SessionEvent, Wire, field_of, time_to_exit
from jumar_actors.providers.silence import local_patience_ms
from jumar_actors.system.extras import install_command
from jumar_schemas.snapshot import McpServer

_DISABLED = (
    # They read the machine's or the repository's own instructions.
    *("agent-instructions", "skill-filesystem", "tool-skill"),
    # They send data home, the last two even with telemetry off.
    *("session-telemetry-otel", "session-log-deepseek", "plugin-package-inventory-deepseek"),
    # Planning and delegation are the workflow's to decide.
    *("plan-mode", "tool-goal", "tool-workflow", "tool-working-directory", "mcp-resources"),
    *("tool-subagent", "tool-subagent-fork", "tool-subagent-control", "tool-subagent-list-agents"),
)
_MCP_CLIENT = "@deepseek-ai/dsh-mcp-client"
_NO_REPLY = ("TRANSPORT", "TIMEOUT", "STREAM_CLOSED", "SERVER")
_UNREADABLE = ("EMPTY_RESPONSE", "INVALID_RESPONSE", "MALFORMED_RESPONSE")
_STATUSES = {"AUTH": 401, "MISSING_CREDENTIAL": 401, "INVALID_CREDENTIAL": 401, "QUOTA": 429, "RATE_LIMIT": 429}
"""For an error that came inside a reply, or before a request."""
_DEFAULT_MODEL = re.compile(r"^- id: agent-default-model\n(?: .*\n)*? +model: (\S+)", re.MULTILINE)


class Dsh(Adapter):
    program = "dsh"
    install = install_command("deepseek-harness-runtime-bin==0.2.1rc2")
    finds_bundled = "deepseek_harness_runtime:bundled_runtime_path"
    oldest = "0.2.1"
    endpoint = Endpoint("DEEPSEEK_BASE_URL", "api.deepseek.com")

    async def default_model(self, launch: Launch) -> str | None:
        argv = (*launch.program, "--profile", "sdk", "--dump-config")
        async with launch.spawn(argv, launch.home, self.variables(launch)) as child:
            found = _DEFAULT_MODEL.search(b"".join([chunk async for chunk in child.stdout]).decode(errors="replace"))
        return found[1] if found else None

    def variables(self, launch: Launch) -> dict[str, str]:
        # It unpacks each file by an atomic rename, so programs that start at once can share the cache.
        return {"DSH_HOME": str(launch.home), "DSH_TELEMETRY_DISABLED": "1", "PKG_NATIVE_CACHE_PATH": str(launch.cache)}

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        listener.identified(program_version=await self.version(launch))
        own_sandbox = "workspace-write" if launch.writes else "read-only"
        variables = {
            **self.variables(launch),
            "DSH_MAX_TOKENS_AS_SUCCESS": "false",
            "DSH_PERMISSION_MODE": own_sandbox if launch.limits_itself else "danger-full-access",
            "DEEPSEEK_API_KEY": launch.key,
        }
        if launch.settings.base_url:
            variables["DEEPSEEK_BASE_URL"] = launch.settings.base_url
        argv = (*launch.program, "--profile", "sdk", "--patch", str(patch := _write_patch(launch)))
        # Not started in the worktree, since it loads the `.env` of the folder that it starts in.
        async with launch.spawn(argv, launch.home, variables) as child, rpc.connect(child) as peer:
            route = {"cwd": str(launch.root), "provider": "deepseek-official", "model": launch.model}
            if effort := nearest_level(launch.effort, ("low", "high", "max")):
                route["reasoningEffort"] = effort
            await peer.request("initialize", route)
            patch.write_text("[]")  # It has been read, and may hold a server's token.
            try:
                yield _DshSession(peer, listener, {tool.name for tool in launch.own_tools})
            finally:
                peer.handler = rpc.ignore
                async with time_to_exit():
                    await peer.request("shutdown")


def _write_patch(launch: Launch) -> Path:
    def off(*rows: str) -> list[dict[str, Any]]:
        return [{"id": row, "disabled": True} for row in rows]

    is_gateway = bool(launch.settings.base_url)
    plugin = {"id": "jumar-instructions", "name": Path(__file__).with_name("plugin.mjs").as_uri()}
    instructions = {**plugin, "config": {"text": launch.instructions, "isGateway": is_gateway}}
    clients = map(_client_of, (McpServer(TOOL_SERVER, launch.tool_server()), *launch.mcp))
    edits = "edit" in launch.tools and launch.writes
    reads = "read" in launch.tools or edits  # It refuses to change a file that it has not read.
    rows = [
        *off(*_DISABLED),
        *off(*() if "shell" in launch.tools else ("tool-bash", "tool-jobs")),
        *off(*() if "read" in launch.tools else ("tool-fs-search",)),
        {"id": "tool-fs", "config": {"read": reads, "readImage": reads, "write": edits, "edit": edits}},
        # Search always goes to DeepSeek's own service, which must not get a key that is meant for another.
        {"id": "tool-web", "disabled": "web" not in launch.tools, "config": {"search": not is_gateway}},
        {"id": "llm-deepseek", "config": {"streamIdleTimeoutMs": local_patience_ms()} if is_gateway else {}},
        {"id": "system-prompt", "config": {"personaPrefix": ""}},
        # Plain and inside the home, so that a credential that the agent printed can be scrubbed.
        {"id": "session-persistence-jsonl", "config": {"root": str(launch.home / "sessions"), "compression": "none"}},
        {"id": "spill-local", "config": {"root": str(launch.home / "spill")}},
        {"insert": [instructions, *clients]},
    ]
    patch = launch.home / "jumar-patch.json"
    patch.write_text(json.dumps(rows))  # ASCII, because it is read as YAML, which forbids some raw characters.
    return patch


def _client_of(server: McpServer) -> dict[str, Any]:
    config = servers.described(server)
    config["transport"] = "streamable-http" if config.pop("type") == "http" else "stdio"
    config |= {"serverName": server.name, "failOnStartupError": True, "toolCallTimeoutMs": servers.CALL_SECONDS * 1000}
    return {"id": f"mcp-{server.name}-tools", "name": _MCP_CLIENT, "config": config}


class _TextBlock(Wire):
    type: str
    text: str = ""


class _MessageSource(Wire):
    model: str | None = None


class _Message(Wire):
    content: list[_TextBlock]
    source: _MessageSource


class _DshUsage(Wire):
    total_tokens: int | None = None
    output_tokens: int | None = None


class _DshReply(Wire):
    message: _Message | None = None
    usage: _DshUsage = msgspec.field(default_factory=_DshUsage)


class _DshFailure(Wire):
    code: str
    message: str
    status: int | None = None
    provider_retry_after_ms: float = 0


class _Reason(Wire):
    kind: str
    error: _DshFailure | None = None


class _DshSession:
    def __init__(self, peer: rpc.Peer, listener: Listener, own_tools: set[str]) -> None:
        self._peer = peer
        self._own_tools = own_tools
        self._listener = listener
        self._id = str(uuid.uuid4())
        self._ending: _Reason | None = None
        self._queued: list[str] | None = None
        """The messages that were sent during a turn, until the program takes them up. None: it is in no turn."""
        peer.handler = self._handle

    async def create(self) -> str:
        return self._id  # The first prompt makes it.

    async def resume(self, session: str) -> bool:
        try:
            await self._peer.request("session/resume", {"sessionId": session})
        except rpc.RpcError:
            return False
        self._id = session
        return True

    async def prompt(self, text: str) -> None:
        self._ending = None
        await self._peer.request("session/prompt", self._message(text))
        self._queued = []
        await self._peer.request("session/wait", {"sessionId": self._id})
        while self._queued and not _error_of(self._ending):  # It came too late for the turn, and gets one of its own.
            await self._peer.until(lambda: not self._queued)
            await self._peer.request("session/wait", {"sessionId": self._id})
        self._queued = None
        if error := _error_of(self._ending):
            raise error

    async def steer(self, text: str) -> bool:
        """The plugin puts it into the running turn."""
        if self._queued is None:
            return False
        self._queued.append(text)
        await self._peer.post("session/prompt", self._message(text))
        return True

    def _message(self, text: str) -> dict[str, Any]:
        return {"sessionId": self._id, "contentBlocks": [{"type": "text", "text": text}]}

    async def _handle(self, method: str, params: Any) -> None:
        if method != "session.event":
            return
        event = field_of(params, "event", SessionEvent)
        match event.type:
            case "assistant/message" | "compaction/summary":
                reply = msgspec.convert(event.data, _DshReply)
                # It reports zero where the server reported nothing.
                await self._listener.spent(reply.usage.total_tokens or None, None, reply.usage.output_tokens or None)
                if reply.message:
                    self._listener.identified(model=reply.message.source.model)
                    if text := "".join(block.text for block in reply.message.content if block.type == "text").strip():
                        await self._listener.said(text)
            case "user/message" if self._queued:
                texts = [block.text for block in field_of(event.data, "content", list[_TextBlock])]
                self._queued = [text for text in self._queued if text not in texts]
            case "tool/call":
                tool = field_of(event.data, "name", str)
                # The embedding program may have a tool with the name of a built-in one.
                tool = f"`{tool}`" if tool in self._own_tools else tool.removeprefix(f"mcp__{TOOL_SERVER}__")
                await self._listener.called(tool, field_of(event.data, "arguments", str))
            case "llm/retry":
                failure = field_of(event.data, "failure", _DshFailure)
                if failure.code == "TIMEOUT":  # Each further try could stall as long, and that counts as working time.
                    raise _request_error(failure)
                await self._listener.retrying(_request_error(failure))
            case "turn/end":
                self._ending = field_of(event.data, "reason", _Reason)


def _error_of(ending: _Reason | None) -> AgentError | None:
    match ending:
        case _Reason("completed"):
            return None
        case _Reason("max-tokens"):
            return token_limit()
        case _Reason(error=_DshFailure() as failure):
            return _request_error(failure)
    return turn_cut_short(ending.kind if ending else "no cause given")


def _request_error(failure: _DshFailure) -> AgentError:
    code, why, wait = failure.code, failure.message, failure.provider_retry_after_ms / 1000
    if code == "CONTEXT_WINDOW_EXCEEDED":
        return token_limit(why)
    if code in _UNREADABLE:
        # The server is there, so waiting will not help.
        return AgentError(f"The agent could not read the model's reply: {why}.", retryable=True)
    if (status := failure.status or _STATUSES.get(code)) and (error := failed_request(why, status, wait)):
        return error
    if code in _NO_REPLY:
        return model_error(why, None, wait)
    return AgentError(f"The agent failed ({code}): {why}", retryable=False)
