"""One thread of Codex, and what it says while it works."""

import re
from typing import Any

import msgspec

from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers import rpc, servers
from jumar_actors.providers.adapter import TOOL_SERVER, Launch, Listener
from jumar_actors.providers.codex import tools as codex_tools
from jumar_actors.providers.codex.errors import CodexFailure, Limits, RetryLog, error_of
from jumar_actors.providers.efforts import nearest_level
from jumar_actors.providers.errors import NeedsPerson, turn_cut_short
from jumar_actors.providers.link import Wire, field_of, time_to_exit
from jumar_actors.providers.silence import Silence
from jumar_schemas.snapshot import McpServer

_TOOL_ITEMS = {"commandExecution": "command", "fileChange": "changes", "webSearch": "query", "imageView": "path"}
_TOOL_CALLS = (*_TOOL_ITEMS, "mcpToolCall", "dynamicToolCall")
_LOST = re.compile("no rollout found|invalid (thread|session) id|failed to read session metadata")


class _Effort(Wire):
    reasoning_effort: str


class CodexModel(Wire):
    model: str
    is_default: bool
    supported_reasoning_efforts: list[_Effort]


class CodexTurn(Wire):
    id: str
    status: str
    error: CodexFailure | None = None


class _Tokens(Wire):
    input_tokens: int
    output_tokens: int

    @property
    def total_tokens(self) -> int:
        """Codex's own total jumps to the model's whole context when a request is too long."""
        return self.input_tokens + self.output_tokens


async def list_models(peer: rpc.Peer) -> list[CodexModel]:
    reply = await peer.request("model/list", {"includeHidden": True, "limit": 1000})
    return field_of(reply, "data", list[CodexModel])


def _described(server: McpServer) -> dict[str, Any]:
    renamed = {"http_headers" if key == "headers" else key: value for key, value in servers.described(server).items()}
    return {
        **{key: value for key, value in renamed.items() if key != "type"},
        "required": True,
        "startup_timeout_sec": servers.START_SECONDS,
        "tool_timeout_sec": servers.CALL_SECONDS,
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred", "code_mode"],
    }


class CodexSession:
    def __init__(
        self, peer: rpc.Peer, log: RetryLog, launch: Launch, listener: Listener, models: list[CodexModel]
    ) -> None:
        self._peer = peer
        self._log = log
        self._launch = launch
        self._listener = listener
        # As Codex finds it: a gateway's prefix and a snapshot's date do not count.
        alike = [each for each in models if launch.model.rpartition("/")[2].startswith(each.model)]
        self._known = max(alike, key=lambda each: len(each.model), default=None)
        self._silence = Silence(may_be_local=bool(launch.settings.base_url))
        self._running: set[str] = set()
        self._limits = Limits()
        self._retried: CodexFailure | None = None
        self._thread = ""
        self._turn: CodexTurn | None = None
        self._total = _Tokens(0, 0)
        self._owes_usage = False
        self._is_closing = False
        self._queued: list[str] = []
        """The messages that were sent during a turn, until Codex adds them to it."""
        peer.handler = self._handle

    async def create(self) -> str:
        launch = self._launch
        is_plain = launch.own_tools and launch.settings.base_url and not self._known
        tools = (codex_tools.at_start(launch.own_tools) if is_plain else {}) | self._servers(own=not is_plain)
        await self._enter("thread/start", {"developerInstructions": launch.instructions or None, **tools})
        return self._thread

    async def resume(self, session: str) -> bool:
        home, own = self._launch.home, self._launch.own_tools
        is_plain = bool(own) and await in_thread(codex_tools.renew, home, session, own)
        # Of a thread with plain tools, Codex tells what it has spent only along with its turns.
        more = ({} if is_plain else {"excludeTurns": True}) | self._servers(own=not is_plain)
        return await rpc.resumed(self._enter("thread/resume", {"threadId": session, **more}), "Codex", _LOST)

    async def prompt(self, text: str) -> None:
        await self._run_turn(text)
        while self._queued:  # Codex refuses a message that comes as its turn ends.
            await self._run_turn("\n\n".join(self._queued))

    async def steer(self, text: str) -> bool:
        if not self._turn or self._has_ended():
            return False
        self._queued.append(text)
        message = {"threadId": self._thread, "expectedTurnId": self._turn.id, "input": [{"type": "text", "text": text}]}
        await self._peer.post("turn/steer", message)
        return True

    async def _run_turn(self, text: str) -> None:
        self._turn, self._running, self._queued = None, set(), []
        levels = [each.reasoning_effort for each in self._known.supported_reasoning_efforts] if self._known else None
        effort = nearest_level(self._launch.effort, levels)
        message = {"threadId": self._thread, "input": [{"type": "text", "text": text}], "effort": effort}
        # Codex's own limit on silence starts only when a reply's headers have come.
        with self._silence.watched():
            await self._peer.request("turn/start", message)
            turn = await self._ending()
        if turn.error:
            # When it stops sending a request again, it no longer says what kind of failure that was.
            is_same = self._retried and self._retried.additional_details == turn.error.message
            raise error_of(self._retried if self._retried and is_same else turn.error, self._limits)
        if turn.status != "completed":
            raise turn_cut_short(turn.status)

    async def close(self) -> None:
        """It tells a reply's usage only when that reply's tool calls have ended."""
        self._is_closing = True
        try:
            async with time_to_exit():
                if self._turn and not self._has_ended():
                    await self._peer.request("turn/interrupt", {"threadId": self._thread, "turnId": self._turn.id})
                    await self._ending()
                await self._peer.link.close()
        finally:
            with committing():
                await self._count(self._total)

    def _servers(self, *, own: bool) -> dict[str, Any]:
        launch = self._launch
        ours = [McpServer(TOOL_SERVER, launch.tool_server())] if own and launch.own_tools else []
        config = {f"mcp_servers.{server.name}": _described(server) for server in (*ours, *launch.mcp)}
        return {"config": config} if config else {}

    async def _ending(self) -> CodexTurn:
        await self._peer.until(self._has_ended)
        await self._count(self._total)
        assert self._turn
        return self._turn

    def _has_ended(self) -> bool:
        return self._turn is not None and self._turn.status != "inProgress"

    async def _enter(self, method: str, params: dict[str, Any]) -> None:
        launch = self._launch
        writes = launch.writes and bool({"edit", "shell"} & {*launch.tools})
        own_sandbox = "workspace-write" if writes else "read-only"
        options = {
            "model": launch.model,
            "cwd": str(launch.root),
            "sandbox": own_sandbox if launch.limits_itself else "danger-full-access",
            "approvalPolicy": "never",
        }
        opened = await self._peer.request(method, options | params)
        self._thread = field_of(field_of(opened, "thread", dict), "id", str)
        self._listener.identified(model=field_of(opened, "model", str))

    async def _handle(self, method: str, params: Any) -> dict[str, Any] | None:
        match method, params:
            case "item/started", {"item": {"id": str(call), "type": kind}} if kind in _TOOL_CALLS:
                self._running.add(call)
            case "item/completed", {"item": {"id": str(call)}}:
                self._running.discard(call)
        self._silence.heard(runs_tool=bool(self._running))
        match method, params:
            case "turn/started" | "turn/completed", {"turn": turn}:
                self._turn = msgspec.convert(turn, CodexTurn)
            case "thread/tokenUsage/updated", {"tokenUsage": usage}:
                await self._replied(field_of(usage, "total", _Tokens))
            case "account/rateLimits/updated", {"rateLimits": limits}:
                self._limits = msgspec.convert(limits, Limits)
            case "item/completed", {"item": {"type": "userMessage", "content": [{"text": text}]}} if (
                text in self._queued
            ):
                self._queued.remove(text)
            case _ if self._is_closing:
                pass
            case "item/started", {"item": dict(item)} if item.get("type") != "webSearch":
                await self._started(item)
            case "item/completed", {"item": {"type": "webSearch"} as item}:  # It has no query before.
                await self._started(item)
            case "item/tool/call", {"tool": str(tool)}:
                text, failed = await self._launch.reply_to(tool, params.get("arguments")) or ("", False)
                return {"success": not failed, "contentItems": [{"type": "inputText", "text": text}]}
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)} as item}:
                self._owes_usage |= item.get("phase") != "commentary"  # A call follows that, reported or not.
                await self._listener.said(text)
            case "model/rerouted", {"toModel": str(model)}:
                self._rerouted(model)
            case "error", {"willRetry": True, "error": error}:
                self._retried = failure = msgspec.convert(error, CodexFailure)
                await self._listener.retrying(error_of(failure, self._limits, await self._log.retry_after()))
        return None

    async def _started(self, item: dict[str, Any]) -> None:
        match item:
            case {"type": "mcpToolCall" | "dynamicToolCall", "tool": str(tool), "arguments": arguments}:
                # Another server's tool must not pass for one of Jumar's.
                if (server := item.get("server", TOOL_SERVER)) != TOOL_SERVER:
                    tool = f"mcp__{server}__{tool}"
            case {"type": str(tool)} if tool in _TOOL_ITEMS:
                arguments = item.get(_TOOL_ITEMS[tool])
            case _:
                self._owes_usage |= item.get("type") == "contextCompaction"
                return
        self._owes_usage = True
        await self._listener.called(tool, arguments)

    async def _replied(self, total: _Tokens) -> None:
        """Codex does not report every call, and a budget must also stop an agent that makes only such calls."""
        is_unreported = self._turn and not self._owes_usage and total.total_tokens > self._total.total_tokens
        if self._turn:
            await self._count(total)
        self._total = total  # Before a turn, it is what earlier processes spent.
        if is_unreported and not self._is_closing:
            await self._listener.called("other", "(a wait, a script or a failed call, which Codex does not show)")

    def _rerouted(self, model: str) -> None:
        self._listener.identified(model=model)
        # A name that Codex does not know may be a gateway's own word for the model.
        if self._known and not model.rpartition("/")[2].startswith(self._known.model):
            raise NeedsPerson(
                f"The server answered with the model {model} in place of {self._launch.model}, so the agent was "
                "stopped. OpenAI does that to an account that it has flagged: see https://chatgpt.com/cyber"
            )

    async def _count(self, total: _Tokens) -> None:
        """Where the server reported nothing, the thread's total stands still."""
        owed, self._owes_usage = self._owes_usage, False
        if (tokens := total.total_tokens - self._total.total_tokens) > 0:
            await self._listener.spent(tokens, None, total.output_tokens - self._total.output_tokens)
        elif owed:
            await self._listener.spent(None, None)
