"""One session of an agent that speaks ACP."""

import re
from dataclasses import replace
from typing import Any

import anyio
import msgspec

from jumar_actors.invocation.providers import rpc
from jumar_actors.invocation.providers.base import TOOL_SERVER, Launch, Listener
from jumar_actors.invocation.providers.errors import OVERFLOW, AgentError, model_error, token_limit
from jumar_actors.invocation.providers.link import Wire, decode

ANY_MODEL = "default"
AUTH_REQUIRED = -32000
_KINDS = {"read": ("read", "search"), "edit": ("edit", "delete", "move"), "shell": ("execute",), "web": ("fetch",)}
# The protocol has no place for the status of a failed request, so it is read from the agent's words.
_STATUS = re.compile(r"(?<![\w.:/-])(40[0-489]|429|5\d\d)(?![\w.:/-]\w)\b")
_WORDS = {
    401: re.compile(r"authenticat|unauthori[sz]ed|api[ _-]?key", re.IGNORECASE),
    404: re.compile(r"(unknown|no such|invalid) model|model.{0,80}not[ _](found|exist)", re.IGNORECASE),
    402: re.compile(r"insufficient[ _](balance|quota)|credit balance", re.IGNORECASE),
}


class _Choice(Wire):
    name: str
    value: str | None = None
    options: "list[_Choice]" = msgspec.field(default_factory=list)


class _Setting(Wire):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[_Choice] = msgspec.field(default_factory=list)


class _Opened(Wire):
    session_id: str = ""
    config_options: list[_Setting] | None = None


class _Usage(Wire):
    total_tokens: int
    output_tokens: int | None = None


class _Ended(Wire):
    stop_reason: str
    usage: _Usage | None = None


class _Option(Wire):
    option_id: str
    kind: str


class _Call(Wire):
    kind: str | None = None
    title: str | None = None


class _Wish(Wire):
    tool_call: _Call
    options: list[_Option]


class AcpSession:
    def __init__(
        self, peer: rpc.Peer, launch: Launch, listener: Listener, resume: str | None, *, picks_model: bool
    ) -> None:
        self._peer = peer
        self._launch = launch
        self._listener = listener
        self._resume = resume
        self._picks_model = picks_model and launch.model != ANY_MODEL
        self._id: dict[str, str] = {}
        self._text: list[str] = []
        self._is_new = self._is_working = False
        self._cost: float | None = None
        """The session's running total, as of the last prompt."""
        self._cost_now: float | None = None
        # How an agent reports a call differs, so the server writes them down. It answers each, for the agent's report
        # of that answer is the cue to look.
        self._calls, self._read = launch.home / "jumar-calls.jsonl", 0
        self._calls.write_bytes(b"")
        tools = tuple(replace(tool, reply=tool.reply or "Sent. End your turn now.") for tool in launch.own_tools)
        command, *arguments = replace(launch, own_tools=tools).tool_server(self._calls)
        server = {"name": TOOL_SERVER, "command": command, "args": arguments, "env": []}
        self._place = {"cwd": str(launch.root), "mcpServers": [server]}

    async def create(self) -> str:
        opened = msgspec.convert(await self._peer.request("session/new", self._place), _Opened)
        await self._enter(opened.session_id, opened)
        self._is_new, self._cost = True, 0
        return opened.session_id

    async def resume(self, session: str) -> bool:
        if not self._resume:
            return False
        try:
            # No one listens yet, so the history that `session/load` plays back is not taken for news.
            opened = await self._peer.request(self._resume, {"sessionId": session, **self._place})
        except rpc.RpcError as error:
            if error.code == AUTH_REQUIRED:
                raise
            return False
        await self._enter(session, msgspec.convert(opened or {}, _Opened))
        return True

    async def prompt(self, text: str) -> None:
        self._is_working, usage = True, _Usage(0)
        try:
            answer = await self._peer.request(
                "session/prompt", {**self._id, "prompt": [{"type": "text", "text": text}]}
            )
            self._is_working, ended = False, msgspec.convert(answer, _Ended)
            # Some agents count each prompt and some the whole session, which is the same only for the first.
            usage = ended.usage if ended.usage and self._is_new else usage
        except rpc.RpcError as error:
            raise _sorted(error) from None
        finally:
            before, now = self._cost, self._cost_now
            self._is_new, self._cost, self._cost_now = False, now, None
            cost = None if before is None or now is None or self._is_working else max(0, now - before)
            with anyio.CancelScope(shield=True):
                await self._listener.spent(usage.total_tokens or None, cost, usage.output_tokens)
        await self._catch_up()
        await self._say()
        if ended.stop_reason == "max_tokens":
            raise token_limit("its reply was cut off.")
        if ended.stop_reason != "end_turn":
            why = f"The agent's turn was cut short ({ended.stop_reason})."
            raise AgentError(why, retryable=ended.stop_reason != "refusal")

    async def part(self) -> None:
        if self._is_working:
            await self._peer.notify("session/cancel", self._id)
        await self._peer.link.close()

    async def _enter(self, session: str, opened: _Opened) -> None:
        self._id, model = {"sessionId": session}, self._launch.model
        setting = next((each for each in opened.config_options or () if each.category == "model"), _Setting(""))
        names = {each.value: each.name for group in setting.options for each in group.options or [group]}
        value = setting.current_value
        if self._picks_model:
            value = next((each for each, name in names.items() if model in (each, name)), None)
            if value is None:
                raise AgentError(
                    f"The agent offers no model {model!r}. Bind one of: {', '.join([*names.values(), ANY_MODEL])}. "
                    "Or pass it by {model} in `command` or `env`.",
                    retryable=False,
                )
            await self._peer.request("session/set_config_option", {**self._id, "configId": setting.id, "value": value})
        self._listener.identified(model=names.get(value, value) if isinstance(value, str) else None)
        self._peer.handler = self._handle

    async def _handle(self, method: str, params: Any) -> Any:
        await self._catch_up()
        match method, params:
            case "session/request_permission", _:
                return {"outcome": self._rule(msgspec.convert(params, _Wish))}
            case "session/update", {"update": update}:
                await self._update(update)
        return None

    async def _update(self, update: Any) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self._text.append(text)
            case {"sessionUpdate": "tool_call", "title": str(title)} if not self._is_own(title):
                await self._say()
                await self._listener.called(title, update.get("rawInput", ""))
            case {"sessionUpdate": "usage_update", "cost": {"amount": int() | float() as amount, "currency": "USD"}}:
                self._cost_now = amount

    async def _catch_up(self) -> None:
        with self._calls.open("rb") as file:
            file.seek(self._read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        for line in lines:
            match decode(line):
                case {"params": {"name": str(tool)} as call}:
                    await self._say()
                    await self._listener.called(tool, call.get("arguments", {}))

    async def _say(self) -> None:
        text, self._text = "".join(self._text), []
        if text.strip():
            await self._listener.said(text)

    def _is_own(self, title: str) -> bool:
        names = "|".join(tool.name for tool in self._launch.own_tools)
        return bool(re.fullmatch(rf"(\S*[\W_])?({names})( \(.*\))?", title))

    def _rule(self, wish: _Wish) -> dict[str, str]:
        need = next((tool for tool, kinds in _KINDS.items() if wish.tool_call.kind in kinds), None)
        may = need is None or (need in self._launch.tools and (need != "edit" or self._launch.writes))
        verb = "allow" if may or self._is_own(wish.tool_call.title or "") else "reject"
        for kind in (f"{verb}_once", f"{verb}_always"):
            for option in wish.options:
                if option.kind == kind:
                    return {"outcome": "selected", "optionId": option.option_id}
        return {"outcome": "cancelled"}


def _sorted(error: rpc.RpcError) -> AgentError:
    why = error.reason
    if OVERFLOW.search(why):
        return token_limit(why)
    if error.code == AUTH_REQUIRED:
        return model_error(why, 401)
    if status := _STATUS.search(why):
        return model_error(why, int(status[1]))
    guess = next((status for status, words in _WORDS.items() if words.search(why)), None)
    return model_error(why, guess) if guess else AgentError(f"The agent failed: {why}", retryable=True)
