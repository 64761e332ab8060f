"""One session of an agent that speaks ACP."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from jumar_actors.kernel.tasks import committing
from jumar_actors.providers import rpc
from jumar_actors.providers.acp.agents import AnyAgent
from jumar_actors.providers.acp.calls import AcpCall, Calls, CallUpdate, PermissionRequest
from jumar_actors.providers.acp.choices import Offer, SessionOptions
from jumar_actors.providers.adapter import Launch, Listener
from jumar_actors.providers.errors import AgentError, NeedsPerson, Unavailable, model_error, token_limit, turn_cut_short
from jumar_actors.providers.failure_text import failed_request
from jumar_actors.providers.link import Wire, decode
from jumar_actors.providers.silence import Silence

AUTH_REQUIRED = -32000


class _PromptUsage(Wire):
    total_tokens: int
    output_tokens: int | None = None
    input_tokens: int = 0


class _PromptEnd(Wire):
    stop_reason: str
    usage: _PromptUsage | None = None


class _PluginFailure(Wire):
    message: str
    status: int | None = None
    seconds: float = 0


class _PluginReply(Wire):
    tokens: int
    output_tokens: int
    cost: float
    is_cut_off: bool


class AcpSession:
    def __init__(
        self, peer: rpc.Peer, launch: Launch, listener: Listener, agent: AnyAgent, resume: str | None, model: str | None
    ) -> None:
        """`resume` is the method that opens an old session. With no `model`, the agent's choice stands."""
        self._peer = peer
        self._launch = launch
        self._listener = listener
        self._agent = agent
        self._resume = resume
        self._model = model
        self._id: dict[str, str] = {}
        self._session_params = {"cwd": str(launch.root), "mcpServers": agent.servers()}
        self._text: list[str] = []
        self._calls = Calls(launch)
        self._read = 0
        """How many bytes are read of the file that lists the calls of Jumar's own tools."""
        # ACP does not show a request that stalls or is sent again, nor whether the model is a slow local one.
        self._silence = Silence(may_be_local=True)
        self._is_new = self._is_working = self._has_called = False
        self._cost: float | None = None
        """The session's running total, as of the last prompt."""
        self._cost_now: float | None = None
        self._context: float = math.inf
        """The tokens of the latest request."""
        self._status: int | None = None
        self._last_reply: _PluginReply | None = None

    async def create(self) -> str:
        with self._translating_errors():
            offer = msgspec.convert(await self._peer.request("session/new", self._session_params), Offer)
        await self._enter(offer.session_id, offer)
        self._is_new, self._cost = True, 0
        return offer.session_id

    async def resume(self, session: str) -> bool:
        if not self._resume:
            return False
        with self._translating_errors():
            try:
                # No one listens yet, so the history that `session/load` plays back is not taken for new work.
                offer = await self._peer.request(self._resume, {"sessionId": session, **self._session_params})
            except rpc.RpcError as error:
                if error.code == AUTH_REQUIRED:
                    raise
                return False
        await self._enter(session, msgspec.convert(offer or {}, Offer))
        return True

    async def prompt(self, text: str) -> None:
        self._is_working, self._last_reply = True, None
        ended, is_between_replies = None, False
        try:
            ended = await self._ask(text)
        except (Unavailable, NeedsPerson):
            is_between_replies = True
            raise
        finally:
            if not (self._last_reply and (ended or is_between_replies)):
                with committing():
                    await self._report(ended.usage if ended else None)
        await self._report_own_calls()
        for call in self._calls.end_turn():
            await self._log(call)
        await self._say()
        if ended.stop_reason == "max_tokens" or (self._last_reply and self._last_reply.is_cut_off):
            raise token_limit()
        if ended.stop_reason != "end_turn":
            raise turn_cut_short(ended.stop_reason)

    async def close(self) -> None:
        if self._is_working and self._agent.forgets_when_cancelled:
            return
        if self._is_working:
            await self._peer.notify("session/cancel", self._id)
        await self._peer.link.close()

    async def _enter(self, session: str, offer: Offer) -> None:
        self._id, choices = {"sessionId": session}, SessionOptions(self._peer, session, offer)
        self._listener.identified(
            model=await choices.pick_model(self._model, may_be_unlisted=self._agent.takes_any_model)
        )
        if self._launch.effort:
            await choices.pick_effort(self._launch.effort)
        self._peer.handler = self._handle

    async def _ask(self, text: str) -> _PromptEnd:
        with self._silence.watched(), self._translating_errors():
            prompt = {**self._id, "prompt": [{"type": "text", "text": text}]}
            answer = await self._peer.request("session/prompt", prompt)
        self._is_working = False
        return msgspec.convert(answer, _PromptEnd)

    async def _report(self, usage: _PromptUsage | None) -> None:
        # Agents count the whole session, the prompt, or only its last reply. All three agree on a session's first
        # prompt if that had one reply. More input than the last request held shows that it is not the third.
        is_whole = usage and self._is_new and (not self._has_called or usage.input_tokens > self._context)
        usage = usage if usage and (is_whole or self._agent.counts_each_prompt) else _PromptUsage(0)
        before, now = self._cost, self._cost_now
        self._is_new, self._cost, self._cost_now = False, now, None
        cost = None if before is None or now is None or self._is_working else max(0, now - before)
        await self._listener.spent(usage.total_tokens or None, cost, usage.output_tokens)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except rpc.RpcError as error:
            # Gemini CLI gives the HTTP status as the code, and 500 where there was none.
            status = error.code if error.code in range(400, 600) and error.code != 500 else self._status
            known = failed_request(error.reason, status)
            if error.code == AUTH_REQUIRED and not isinstance(known, Unavailable):
                raise NeedsPerson(
                    f"The agent is not logged in: {error.reason}. Check the API key or the login."
                ) from None
            if not known and error.code == 500:
                known = model_error(error.reason, 500, is_guess=True)
            raise known or AgentError(f"The agent failed: {error.reason}", retryable=self._is_working) from None

    async def _handle(self, method: str, params: Any) -> Any:
        await self._report_own_calls()
        match method, params:
            case "session/request_permission", _:
                request = msgspec.convert(params, PermissionRequest)
                call = self._calls.add(request.tool_call)
                await self._log(call)
                outcome = self._calls.decision(call, request.options)
                self._heard()
                return {"outcome": outcome}
            case "session/update", {"update": update}:
                await self._update(update)
            # What follows comes from Jumar's plugin for opencode.
            case "_jumar/replied", _:
                reply = self._last_reply = msgspec.convert(params, _PluginReply)
                await self._listener.spent(reply.tokens or None, reply.cost or None, reply.output_tokens or None)
            case "_jumar/retrying", _:
                failure = msgspec.convert(params, _PluginFailure)
                error = failed_request(failure.message, failure.status, failure.seconds)
                await self._listener.retrying(error or model_error(failure.message, None, failure.seconds))
            case "_jumar/failed", _:
                self._status = msgspec.convert(params, _PluginFailure).status
        return None

    async def _update(self, update: Any) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._text.append(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update" as kind}:
                call = self._calls.add(msgspec.convert(update, CallUpdate), is_first=kind == "tool_call")
                self._has_called = True
                if call.has_begun or (call.arguments and kind == "tool_call_update"):
                    await self._log(call)
            case {"sessionUpdate": "usage_update"}:
                match update:
                    case {"cost": {"amount": int() | float() as amount, "currency": "USD"}}:
                        self._cost_now = amount
                self._context = used if isinstance(used := update.get("used"), int) else math.inf
        self._heard()

    def _heard(self) -> None:
        self._silence.heard(runs_tool=self._calls.any_running)

    async def _log(self, call: AcpCall) -> None:
        if not call.is_logged and not self._calls.is_own(call):
            call.is_logged = True
            await self._say()
            edits = [{"path": path, "edits": 1} for path in call.edited]
            await self._listener.called(self._tool_name(call), call.arguments or edits or "")

    def _tool_name(self, call: AcpCall) -> str:
        """A command that is titled like one of Jumar's tools must not pass for a call of it."""
        return f"`{call.name}`" if any(call.name == tool.name for tool in self._launch.own_tools) else call.name

    async def _report_own_calls(self) -> None:
        with self._agent.calls.open("rb") as file:
            file.seek(self._read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        for line in lines:
            match decode(line):
                case {"params": {"name": str(tool)} as call}:
                    self._has_called = True
                    await self._say()
                    await self._listener.called(tool, call.get("arguments", {}))

    async def _say(self) -> None:
        text, self._text = "".join(self._text), []
        if text.strip():
            await self._listener.said(text)
