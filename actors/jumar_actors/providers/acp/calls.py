"""An ACP agent's tool calls, and which of them a Role allows.

A call comes in updates: the first names it, and each later one, a request for permission too, holds only what changed.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jumar_actors.providers.adapter import TOOL_SERVER, Launch
from jumar_actors.providers.link import Wire

_NEEDS = {
    **dict.fromkeys(("read", "search"), "read"),
    **dict.fromkeys(("edit", "delete", "move"), "edit"),
    "execute": "shell",
    "fetch": "web",
}


class Location(Wire):
    path: str


class CallUpdate(Wire):
    tool_call_id: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: Any = None
    locations: list[Location] | None = None


class Option(Wire):
    option_id: str
    kind: str


class PermissionRequest(Wire):
    tool_call: CallUpdate
    options: list[Option]


@dataclass
class AcpCall:
    name: str = ""
    """Its first title. Later ones tell how it went."""
    kinds: frozenset[str] = frozenset()
    """All that the agent has said it is, but for `other`, which says nothing."""
    arguments: Any = None
    edited: Sequence[str] = ()
    has_begun: bool = False
    """False while the model is still writing it."""
    is_logged: bool = False


class Calls:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._open: dict[str, AcpCall] = {}
        names = "|".join(tool.name for tool in launch.own_tools)
        self._own = re.compile(rf"(Tool: )?(mcp[_.:-]+)?({TOOL_SERVER}[_./:-]+)?({names})( ?\(.*)?", re.DOTALL)
        # Agents title such a call with the server's name before the tool's, or after it in brackets.
        self._served = [rf"(Tool: )?(mcp[_.:-]+)?{it.name}[_./:-].*|.* \({it.name} MCP Server\).*" for it in launch.mcp]

    @property
    def any_running(self) -> bool:
        return any(call.has_begun for call in self._open.values())

    def add(self, update: CallUpdate, *, is_first: bool = False) -> AcpCall:
        """An update of a call that has ended, or that never had a first one, is a call of its own."""
        call = AcpCall() if is_first else self._open.get(update.tool_call_id or "", AcpCall(is_logged=True))
        call.name = call.name or update.title or ""
        call.kinds |= {update.kind} - {"other"} if update.kind else set()
        call.arguments = update.raw_input or call.arguments
        if update.locations and "edit" in call.kinds and not call.arguments:  # Gemini CLI sends no input
            call.edited = [each.path for each in update.locations]
        call.has_begun |= update.status != "pending"
        if update.status in ("completed", "failed"):
            self._open.pop(update.tool_call_id or "", None)
        elif is_first and update.tool_call_id:
            self._open[update.tool_call_id] = call
        return call

    def end_turn(self) -> list[AcpCall]:
        """Gives the calls that the agent left open."""
        left, self._open = [*self._open.values()], {}
        return left

    def is_own(self, call: AcpCall) -> bool:
        """A title can be the model's own text, such as a command, so the kind must not say otherwise."""
        return not call.kinds & _NEEDS.keys() and bool(self._own.fullmatch(call.name))

    def _is_served(self, call: AcpCall) -> bool:
        return not call.kinds and any(re.fullmatch(title, call.name, re.DOTALL) for title in self._served)

    def decision(self, call: AcpCall, options: list[Option]) -> dict[str, str]:
        allowed = (
            self.is_own(call) or self._is_served(call) or (bool(call.kinds) and all(map(self._allows, call.kinds)))
        )
        call.has_begun = allowed
        verb = "allow" if allowed else "reject"
        for kind in (f"{verb}_once", f"{verb}_always"):
            for option in options:
                if option.kind == kind:
                    return {"outcome": "selected", "optionId": option.option_id}
        return {"outcome": "cancelled"}

    def _allows(self, kind: str) -> bool:
        need = _NEEDS.get(kind)
        return kind == "think" or (need in self._launch.tools and (need != "edit" or self._launch.writes))
