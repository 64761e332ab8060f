"""The messages that Claude Code sends and takes in its `stream-json` format."""

import os
import uuid
from pathlib import Path
from typing import Any

import msgspec

from jumar_actors.kernel.tasks import committing
from jumar_actors.providers.adapter import TOOL_SERVER, Listener
from jumar_actors.providers.claude.errors import Limit, Result, Retry, of_result, of_retry, of_start
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.link import Link, time_to_exit
from jumar_actors.providers.servers import start_error

_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_GREETING, _COST, _SETTINGS, _SERVERS = "initialize", "get_usage", "get_settings", "mcp_set_servers"


class _ContentBlock(msgspec.Struct):
    type: str
    text: str = ""
    name: str = ""
    input: Any = None


class _ModelUsage(msgspec.Struct, rename="camel"):
    cost_basis: str | None = None
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _ToolRequest(msgspec.Struct):
    tool_name: str
    input: dict[str, Any]
    decision_reason: str | None = None
    classifier_approvable: bool | None = None


class Stream:
    def __init__(self, link: Link, listener: Listener, priced: bool, root: Path) -> None:
        self._link = link
        self._listener = listener
        self._priced = priced
        self._root = root
        self._answered: set[str] = set()
        self._result: Result | None = None
        self._error_kind: str | None = None
        self._limit: Limit | None = None
        self._is_working = self._is_closing = False
        self._blocks: list[_ContentBlock] = []
        self._usage: dict[str, Any] = {}
        self._cost: float | None = None
        """The program's running total, which may take in earlier processes."""
        self._owes_cost = False
        self._tokens = (0, 0)
        """What the program's running totals of all tokens and of output should be, by what has been counted."""
        self._has_compacted = False
        self._queued: set[str] = set()
        """The messages that were sent during a turn, until the program echoes them."""

    async def greet(self, *, resumes: bool) -> bool:
        """False if it does not have the session that it was to resume."""
        for request in (_GREETING, _COST) if self._priced or resumes else (_GREETING,):
            await _control(self._link, request)
            while request not in self._answered and not self._result:
                await self._receive()
        if self._result and (error := of_start(self._result)):
            raise error
        return not self._result

    async def add_servers(self, servers: dict[str, Any]) -> None:
        """By the pipe, since they may hold tokens. It answers once each has connected or failed."""
        await _control(self._link, _SERVERS, servers=servers)
        while _SERVERS not in self._answered:
            await self._receive()

    async def prompt(self, text: str) -> None:
        self._queued = set()
        await self._link.send(_from_user(text))
        while True:
            self._result, self._error_kind, self._is_working = None, None, True
            while not self._result:
                await self._receive()
            if error := of_result(self._result, self._error_kind, self._limit):
                raise error
            if not self._queued:  # Else it came after the last tool call, and gets a turn of its own.
                return

    async def steer(self, text: str) -> bool:
        if not self._is_working:
            return False
        self._queued.add(name := str(uuid.uuid4()))
        await self._link.send(_from_user(text) | {"uuid": name})
        return True

    async def close(self) -> None:
        self._is_closing = True
        try:
            async with time_to_exit():
                if self._is_working:
                    await _control(self._link, "interrupt")
                while self._is_working:
                    await self._receive()
                await self._link.close()
        finally:
            if self._owes_cost:
                with committing():
                    await self._listener.spent(0, None)

    async def _receive(self) -> None:
        match message := await self._link.receive():
            case {"type": "control_response", "response": {"request_id": str(request)} as answer}:
                if request == _COST and (session := (answer.get("response") or {}).get("session")):
                    await self._count_cost(session.get("total_cost_usd"), session.get("model_usage"))
                    if request not in self._answered:
                        self._tokens = _totals(session.get("model_usage"))
                if request == _SERVERS:
                    _check_servers(answer)
                self._answered.add(request)
            case {"type": "control_request", "request_id": request, "request": {"subtype": "can_use_tool"} as asked}:
                decision = _decision(msgspec.convert(asked, _ToolRequest), self._root)
                response = {"subtype": "success", "request_id": request, "response": decision}
                await self._link.send({"type": "control_response", "response": response})
            case {"type": "user", "isReplay": True, "uuid": str(name)}:
                self._queued.discard(name)
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                limit = {"rate_limit_type": info.get("rateLimitType"), "resets_at": info.get("resetsAt")}
                is_reached = info.get("status") == "rejected" and not info.get("isUsingOverage")
                self._limit = msgspec.convert(limit, Limit) if is_reached else None
            case {"type": "system", "subtype": "compact_boundary"}:
                self._has_compacted = True
            case {"type": "system", "subtype": "init", "claude_code_version": str(version)}:
                self._listener.identified(program_version=version)
            case {"type": "system", "subtype": "api_retry"} if not self._is_closing:
                await self._listener.retrying(of_retry(msgspec.convert(message, Retry), self._limit))
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(reply)}}:
                self._listener.identified(model=msgspec.convert(reply.get("model"), str | None))
                self._usage = reply.get("usage") or {}
            case {"type": "assistant", "error": str(kind)}:
                self._error_kind = kind
            case {"type": "assistant", "message": {"content": content}}:
                # Held back until the reply's usage has come, since a call may end the turn.
                self._blocks += msgspec.convert(content, list[_ContentBlock])
            case {"type": "stream_event", "event": {"type": "message_delta"} as event}:
                usage = event.get("usage") or {}
                counts = msgspec.convert([usage.get(name) or self._usage.get(name) or 0 for name in _TOKENS], list[int])
                await self._count(sum(counts) or None, counts[-1] or None)
                await self._report_blocks()
            case {"type": "result"}:
                self._result, self._is_working = msgspec.convert(message, Result), False
                await self._count_compaction(_totals(message.get("modelUsage")))
                await self._count_cost(message.get("total_cost_usd"), message.get("modelUsage"))
                await self._report_blocks()

    async def _count(self, tokens: int | None, output_tokens: int | None) -> None:
        self._tokens = (self._tokens[0] + (tokens or 0), self._tokens[1] + (output_tokens or 0))
        self._owes_cost = bool(tokens) and self._cost is not None
        await self._listener.spent(tokens, 0 if self._owes_cost else None, output_tokens)
        if self._owes_cost:
            await _control(self._link, _COST)

    async def _count_compaction(self, totals: tuple[int, int]) -> None:
        """That request is not streamed, so it shows only in the totals."""
        tokens, output_tokens = (total - counted for total, counted in zip(totals, self._tokens, strict=True))
        if self._has_compacted and tokens > 0:
            await self._listener.spent(tokens, 0 if self._priced else None, max(output_tokens, 0))
        self._tokens, self._has_compacted = totals, False

    async def _count_cost(self, total: Any, models: Any) -> None:
        if not self._priced:
            return
        now, used = msgspec.convert((total, models or {}), tuple[float, dict[str, _ModelUsage]])
        before, self._cost, self._owes_cost = self._cost, now, False
        if before is not None and now > before:
            # For a model that it does not know, it makes up a price.
            is_guess = any(model.cost_basis == "unknown" for model in used.values())
            await self._listener.spent(0, None if is_guess else now - before)

    async def _report_blocks(self) -> None:
        blocks, self._blocks = self._blocks, []
        for block in () if self._is_closing else blocks:
            if block.type == "tool_use":
                await self._listener.called(block.name.removeprefix(f"mcp__{TOOL_SERVER}__"), block.input)
            elif block.text.strip():
                await self._listener.said(block.text)


async def applied_model(link: Link) -> str | None:
    """The model of a program that was given none."""
    for request in (_GREETING, _SETTINGS):
        await _control(link, request)
    while True:
        match message := await link.receive():
            case {"type": "control_response", "response": {"request_id": request} as answer} if request == _SETTINGS:
                # It may be renewing the user's login, and must get to store that.
                await link.close()
                applied = (answer.get("response") or {}).get("applied") or {}
                return msgspec.convert(applied.get("model"), str | None)
            case {"type": "result"}:
                raise AgentError(msgspec.convert(message, Result).text, retryable=False)


def _from_user(text: str) -> dict[str, Any]:
    # Unless it is marked as composed, an `@path` in the text is replaced by that file.
    return {"type": "user", "message": {"role": "user", "content": text}, "client_composed": True}


async def _control(link: Link, request: str, **fields: Any) -> None:
    await link.send({"type": "control_request", "request_id": request, "request": {"subtype": request, **fields}})


def _check_servers(answer: dict[str, Any]) -> None:
    if error := answer.get("error"):
        raise AgentError(f"Claude Code did not take the Role's MCP servers: {error}", retryable=False)
    for name, error in ((answer.get("response") or {}).get("errors") or {}).items():
        raise start_error(name, error)


def _totals(models: Any) -> tuple[int, int]:
    used = msgspec.convert(models or {}, dict[str, _ModelUsage]).values()
    return sum(getattr(each, name) for each in used for name in _TOKENS), sum(each.output_tokens for each in used)


def _decision(asked: _ToolRequest, root: Path) -> dict[str, Any]:
    """Only a writing agent asks. It may change the files that the program protects, inside its working folder."""
    target = asked.input.get("file_path") or asked.input.get("notebook_path")
    if asked.tool_name == "Bash":
        # False marks a command that the program takes for dangerous, such as one that removes the working folder.
        is_allowed = asked.classifier_approvable is True
    elif isinstance(target, str) and "\0" not in target:
        path, inside = Path(os.path.realpath(root / target)), Path(os.path.realpath(root))
        is_allowed = path.is_relative_to(inside) and ".git" not in map(str.lower, path.relative_to(inside).parts)
    else:
        is_allowed = False
    if is_allowed:
        return {"behavior": "allow", "updatedInput": asked.input}
    why = f"This is not allowed, and nobody can be asked. {asked.decision_reason or ''}"
    return {"behavior": "deny", "message": why}
