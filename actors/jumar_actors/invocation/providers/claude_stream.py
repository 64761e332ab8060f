"""The messages that Claude Code sends and takes in its `stream-json` format."""

from typing import Any

import anyio
import msgspec

from jumar_actors.invocation.providers.base import TOOL_SERVER, Listener
from jumar_actors.invocation.providers.errors import AgentError, model_error, token_limit
from jumar_actors.invocation.providers.link import Link, parting

_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_GREETING, _COST = "initialize", "get_usage"


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    name: str = ""
    input: Any = None


class _Result(msgspec.Struct):
    is_error: bool
    result: str | None = None
    errors: list[str] = []
    api_error_status: int | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    startup_failure_reason: str | None = None


class _Retry(msgspec.Struct):
    error: str
    retry_delay_ms: float
    error_status: int | None = None


class _Model(msgspec.Struct, rename="camel"):
    cost_basis: str | None = None


class Stream:
    def __init__(self, link: Link, listener: Listener, priced: bool) -> None:
        self._link = link
        self._listener = listener
        self._priced = priced
        self._answered: set[str] = set()
        self._result: _Result | None = None
        self._is_working = self._is_parting = False
        self._blocks: list[_Block] = []
        self._usage: dict[str, Any] = {}
        self._cost: float | None = None
        """The program's running total, which may take in earlier processes."""
        self._owes_cost = False

    async def greet(self) -> bool:
        """False if it does not have the session that it was to resume."""
        for request in (_GREETING, _COST) if self._priced else (_GREETING,):
            await self._control(request)
            while request not in self._answered and not self._result:
                await self._receive()
        if self._result and self._result.startup_failure_reason != "resume_target_not_found":
            raise AgentError(f"The agent's program did not start: {' '.join(self._result.errors)}", retryable=False)
        return not self._result

    async def prompt(self, text: str) -> None:
        self._result, self._is_working = None, True
        # Unless it is marked as composed, an `@path` in the text is replaced by that file.
        await self._link.send({"type": "user", "message": {"role": "user", "content": text}, "client_composed": True})
        while not self._result:
            await self._receive()
        if error := _error_of(self._result):
            raise error

    async def part(self) -> None:
        self._is_parting = True
        try:
            async with parting():
                if self._is_working:
                    await self._control("interrupt")
                while self._is_working:
                    await self._receive()
                await self._link.close()
        finally:
            if self._owes_cost:
                with anyio.CancelScope(shield=True):
                    await self._listener.spent(0, None)

    async def _control(self, request: str) -> None:
        await self._link.send({"type": "control_request", "request_id": request, "request": {"subtype": request}})

    async def _receive(self) -> None:
        match message := await self._link.receive():
            case {"type": "control_response", "response": {"request_id": str(request)} as answer}:
                self._answered.add(request)
                if request == _COST and (session := (answer.get("response") or {}).get("session")):
                    await self._price(session.get("total_cost_usd"), session.get("model_usage"))
            case {"type": "system", "subtype": "init", "claude_code_version": str(version)}:
                self._listener.identified(program_version=version)
            case {"type": "system", "subtype": "api_retry"} if not self._is_parting:
                retry = msgspec.convert(message, _Retry)
                await self._listener.stumbled(model_error(retry.error, retry.error_status, retry.retry_delay_ms / 1000))
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(reply)}}:
                self._listener.identified(model=msgspec.convert(reply.get("model"), str | None))
                self._usage = reply.get("usage") or {}
            case {"type": "assistant", "message": {"content": content}} if not message.get("error"):
                # Held back until the reply's usage has come, since a call may end the turn.
                self._blocks += msgspec.convert(content, list[_Block])
            case {"type": "stream_event", "event": {"type": "message_delta"} as event}:
                usage = event.get("usage") or {}
                counts = msgspec.convert([usage.get(name) or self._usage.get(name) or 0 for name in _TOKENS], list[int])
                await self._count(sum(counts) or None, counts[-1] or None)
                await self._tell()
            case {"type": "result"}:
                self._result, self._is_working = msgspec.convert(message, _Result), False
                await self._price(message.get("total_cost_usd"), message.get("modelUsage"))
                await self._tell()

    async def _count(self, tokens: int | None, output_tokens: int | None) -> None:
        self._owes_cost = bool(tokens) and self._cost is not None
        await self._listener.spent(tokens, 0 if self._owes_cost else None, output_tokens)
        if self._owes_cost:
            await self._control(_COST)

    async def _price(self, total: Any, models: Any) -> None:
        if not self._priced:
            return
        now, used = msgspec.convert((total, models or {}), tuple[float, dict[str, _Model]])
        before, self._cost, self._owes_cost = self._cost, now, False
        if before is not None and now > before:
            # For a model that it does not know, it makes up a price.
            is_guess = any(model.cost_basis == "unknown" for model in used.values())
            await self._listener.spent(0, None if is_guess else now - before)

    async def _tell(self) -> None:
        blocks, self._blocks = self._blocks, []
        for block in () if self._is_parting else blocks:
            if block.type == "tool_use":
                await self._listener.called(block.name.removeprefix(f"mcp__{TOOL_SERVER}__"), block.input)
            elif block.text.strip():
                await self._listener.said(block.text)


def _error_of(result: _Result) -> AgentError | None:
    why = result.result or " ".join(result.errors)
    if result.stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return token_limit("its reply was cut off.")
    if not result.is_error:
        return None
    if result.terminal_reason in ("prompt_too_long", "blocking_limit") or "output token maximum" in why:
        return token_limit(why)
    if result.api_error_status or why.startswith("API Error"):
        return model_error(why, result.api_error_status)
    # With no request made, it has turned down its own set-up, as when it is not logged in.
    return AgentError(f"The agent failed: {why}", retryable=result.terminal_reason != "api_error")
