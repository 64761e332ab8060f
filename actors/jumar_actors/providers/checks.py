"""Refuses tools and Providers of the embedding program that could never work, when they are given."""

from collections.abc import Callable

from jumar_actors.providers.asking import ASK
from jumar_actors.providers.catalog import BY_KEY
from jumar_actors.providers.conversation import SUBMIT
from jumar_actors.providers.signatures import Signature
from jumar_actors.system import functions
from jumar_actors.system.host_code import HostCode
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import TOOLS


def check_host_code(code: HostCode) -> None:
    for each in code:
        if each.kind != "function" and (
            why := (_of_tool if each.kind == "tool" else _of_provider)(each.name, code[each])
        ):
            raise Refused("invalid_config", f"{each.kind}s[{each.key!r}] cannot be used: {why}.")


def _of_tool(name: str, function: Callable[..., object]) -> str | None:
    if name in (*TOOLS, SUBMIT, ASK):
        return "Jumar has a tool of that name. Choose another"
    try:
        Signature(function)
    except (TypeError, NameError, ValueError) as error:
        return str(error).rstrip(".")
    return None


def _of_provider(name: str, function: Callable[..., object]) -> str | None:
    if name in BY_KEY:
        return "Jumar has a Provider of that name. Choose another"
    return None if functions.is_async(function) else "it must be an async function that takes a jumar.HostTurn"
