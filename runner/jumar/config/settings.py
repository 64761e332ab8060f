"""Reads a `jumar.toml`."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jumar.config import notify, sandbox
from jumar.config.notify import Notify
from jumar_actors.language.spelling import hint
from jumar_actors.system.text import read_text
from jumar_schemas.errors import Problem, Refused

FILE = "jumar.toml"
MAX_BYTES = 1024 * 1024

_TABLES = ("agents", "providers", "sandbox", "notify")
_QUOTES = 'Values, and keys with a * in them, need quotes: "*" = "dsh:MODEL"'
_HINTS = (
    (r"^```", "This is a Markdown fence. Remove it"),
    (r"^(<{7}|={7}|>{7})", "This is the mark of a merge conflict. Resolve it"),
    (r"\u00a0", "There is a no-break space here. Use plain spaces"),
    (r"[\u2018\u2019\u201c\u201d]", 'There are curly quotes here. Use plain ones: "'),
    (r"\"[^\"]*\\", "Inside double quotes a backslash starts an escape. Use single quotes"),
    (r"^[^=]*:(\s|$)", "This is TOML, not YAML. Write KEY = VALUE"),
)


class Settings(NamedTuple):
    path: Path
    agents: dict[str, str]
    providers: dict[str, Any]
    sandbox: Mapping[str, Any] = {}
    notify: Notify = Notify()


def read_settings(folder: Path) -> Settings:
    path = folder / FILE
    if not os.path.lexists(path):
        return Settings(path, {}, {})
    # In a cloned repository it may be a link to a pipe or a terminal, and reading that would block for ever.
    if not os.path.isfile(path):
        raise Refused("invalid_config", f"{path}: it is not a regular file, or a link to one. Replace or remove it")
    text = read_text(path, MAX_BYTES)
    lines = text.split("\n")
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refused("invalid_config", str(_explain(error, lines, path))) from None
    if problems := [Problem(str(path), _line_of(key, lines), why) for key, why in _problems(tables)]:
        raise Refused("invalid_config", "\n".join(map(str, problems)))
    agents = dict(_agents(tables.get("agents", {})))
    wanted = Notify(**{key: tuple(value) for key, value in tables.get("notify", {}).items()})
    return Settings(path, agents, tables.get("providers", {}), tables.get("sandbox", {}), wanted)


def _agents(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for role, value in table.items():
        # Without quotes, `engineer.deep = ...` is a table in TOML.
        if isinstance(value, dict):
            yield from ((f"{role}.{route}", agent) for route, agent in value.items())
        else:
            yield role, value


def _problems(tables: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each message, after the key that it is about."""
    for name, table in tables.items():
        if name not in _TABLES:
            advice = "A binding goes below the line [agents]" if isinstance(table, str) else hint(name, _TABLES)
            yield name, f"unknown key {name!r}. {advice}"
        elif not isinstance(table, dict):
            yield name, f"{name} must be a table. Start it with [{name}]"
        elif name == "sandbox":
            yield from sandbox.problems(table)
        elif name == "notify":
            yield from notify.problems(table)
        elif name == "agents":
            wrong = (selector for selector, agent in _agents(table) if not isinstance(agent, str))
            yield from ((each, f'agents.{each} must be a text such as "dsh:MODEL".') for each in wrong)


def _line_of(key: str, lines: list[str]) -> int | None:
    """tomllib does not give the line of a key."""
    start = re.compile(r"[\s\[\"']*" + re.escape(key) + r"[\s\"']*[=.\]]")
    return next((number for number, line in enumerate(lines, 1) if start.match(line)), None)


def _explain(error: Exception, lines: list[str], path: Path) -> Problem:
    why = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    number = int(found[1]) if (found := re.search(r"\(at line (\d+),", why)) else len(lines)
    advice = next((advice for pattern, advice in _HINTS if re.search(pattern, lines[number - 1][:500])), _QUOTES)
    if why.startswith("Cannot "):
        advice = "A key or table may appear only once"
    return Problem(str(path), number if found else None, f"this is not valid TOML: {why}. {advice}")
