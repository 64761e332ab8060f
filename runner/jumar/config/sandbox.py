"""The table `[sandbox]`, and the mode that a new Delivery gets."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import Sandbox, SandboxMode

MODES: tuple[SandboxMode, ...] = get_args(SandboxMode)
MEANINGS = {
    "jumar": "agents write only in the workspace and in tool caches, and cannot push or read your secrets",
    "agent": "each agent's program limits itself, if it can, and no command is limited",
    "off": "agents and commands can do all that you can",
}
_KEYS = ("mode", "writable", "hidden")


def problems(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each message, after the key that it is about."""
    for key, value in table.items():
        if key not in _KEYS:
            yield key, f"[sandbox] has no setting {key!r}. {hint(key, _KEYS)}"
        elif key == "mode":
            if value not in MODES:
                yield key, _no_such_mode(value)
        elif not isinstance(value, list) or not all(map(_is_path, value)):
            yield key, f'sandbox.{key} must list paths that start with ~/ or /, such as ["~/.m2"].'


def chosen_sandbox(table: Mapping[str, Any], mode: object = None) -> Sandbox:
    """`mode` overrides the table's."""
    mode = table.get("mode", "jumar" if sys.platform == "linux" else "agent") if mode is None else mode
    for known in MODES:
        if known == mode:
            return Sandbox(known, tuple(table.get("writable", ())), tuple(table.get("hidden", ())))
    raise Refused("invalid_argument", _no_such_mode(mode))


def _no_such_mode(mode: object) -> str:
    return f"The sandbox has no mode {mode!r}. {hint(str(mode), MODES)}"


def _is_path(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "~/")) and "\0" not in value
