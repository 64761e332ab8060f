"""What an Intervention says, and the orders that it takes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from jumar_actors.language import types
from jumar_schemas.base import JsonText
from jumar_schemas.reports import Pending
from jumar_schemas.wording import either

MAX_LISTED = 10
RETRY = "retry."
"""Starts the id of an Intervention that is the Coordinator's own. No step's id has a dot."""
IF_IT_FAILED = """If it failed, add --result '{"passed": false}'"""
_ORDER = re.compile(r"^  jumar resume (\S+) --recover (\w+)( --result JSON)? --request (\S+)$", re.MULTILINE)


def explain(
    delivery: str, request: str, known: str, unknown: str, options: Mapping[str, str], result: JsonText | None
) -> str:
    lines = [f"Known: {known}", f"Not known: {unknown}", "Choose one:"]
    for recover, effect in options.items():
        needs_result = recover == "done" and result is not None and types.problem(result, {})
        order = recover + (" --result JSON" if needs_result else "")
        lines += [f"  jumar resume {delivery} --recover {order} --request {request}"]
        lines += [f"      {effect}"]
        if needs_result and result:
            lines += [f"      JSON is {types.describe(types.from_text(result))}"]
    return "\n".join(lines)


def is_coordinators(pending: Pending) -> bool:
    return pending.request.startswith(RETRY)


def for_caller(pending: Pending) -> Pending:
    """A stored prompt names commands, whoever drove. A program that reads it is given Python in their place."""
    if pending.kind != "intervention":
        return pending

    def as_python(order: re.Match[str]) -> str:
        delivery, recover, needs_result, request = order.groups()
        result = ", 'result': JSON" if needs_result else ""
        return f"  system.answer({delivery!r}, {{'recover': {recover!r}{result}}}, {request!r})"

    python = _ORDER.sub(as_python, pending.prompt).replace(
        IF_IT_FAILED, "If it failed, add 'result': {'passed': False}"
    )
    return replace(pending, prompt=either(pending.prompt, python))


def order_schema(options: Iterable[str], result: JsonText | None) -> dict[str, Any]:
    schema: dict[str, Any] = {
        "type": "object",
        "properties": {"recover": {"enum": list(options)}},
        "required": ["recover"],
        "additionalProperties": False,
    }
    if result is not None:
        kind = types.from_text(result)
        # Under an id of its own, its local references still point into it.
        schema["properties"]["result"] = {"$id": "urn:jumar:result"} | kind if '"$ref"' in result else kind
        if types.problem(result, {}):
            schema |= {"if": {"properties": {"recover": {"const": "done"}}}, "then": {"required": ["result"]}}
    return schema


def listed(paths: tuple[str, ...]) -> str:
    more = f" and {len(paths) - MAX_LISTED} more" if len(paths) > MAX_LISTED else ""
    return ", ".join(paths[:MAX_LISTED]) + more
