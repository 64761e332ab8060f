"""Reads a `jumar.toml`."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from jumar.package.text import read_text
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused

FILE = "jumar.toml"


class Settings(NamedTuple):
    path: Path
    agents: dict[str, str]
    providers: dict[str, Any]


def read_settings(folder: Path) -> Settings:
    path = folder / FILE
    if not path.exists():
        return Settings(path, {}, {})
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = 'Values, and keys with a * in them, need quotes: "*" = "dsh:MODEL"'
        raise Refused("invalid_config", f"{path}: {error}. {advice}") from None
    for name, table in tables.items():
        if name not in ("agents", "providers"):
            raise Refused("invalid_config", f"{path}: unknown key {name!r}. {hint(name, ('agents', 'providers'))}")
        if not isinstance(table, dict):
            raise Refused("invalid_config", f"{path}: {name} must be a table. Start it with [{name}]")
    agents = {}
    for role, value in tables.get("agents", {}).items():
        # Without quotes, `engineer.deep = ...` is a table in TOML.
        routes = (
            {f"{role}.{route}": agent for route, agent in value.items()} if isinstance(value, dict) else {role: value}
        )
        for selector, agent in routes.items():
            if not isinstance(agent, str):
                raise Refused("invalid_config", f'{path}: agents.{selector} must be a text such as "dsh:MODEL".')
            agents[selector] = agent
    return Settings(path, agents, tables.get("providers", {}))
