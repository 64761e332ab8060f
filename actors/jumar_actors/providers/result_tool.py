"""Offers a step's result type as the arguments of a tool, and reads the result back from an agent's call or text."""

import json
import re
from contextlib import suppress
from typing import Any

from jumar_actors.language import types
from jumar_actors.providers.errors import InvalidResult
from jumar_schemas.base import JsonText

_WRAPPER = "result"
_FIELD_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
"""Claude Code drops a tool that has any other name at the top."""
_NOT_AT_TOP = frozenset(("oneOf", "anyOf", "allOf", "enum", "const", "not"))
"""The vendors' servers refuse a tool that has one of these at the top."""
_LIMIT = re.compile(
    r'"(pattern|format|multipleOf|uniqueItems|(min|max)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum)":'
)
"""Codex takes these out of a schema before the model sees it."""
_OBJECT_START = re.compile(r'\{\s*["}]')


def tool_schema(schema: JsonText) -> dict[str, Any]:
    """A tool's arguments are always a plain object, so any other type goes into one."""
    outer = types.from_text(schema)
    if not _is_plain_object(outer):
        fields = {_WRAPPER: _moved(outer)}
        outer = {"type": "object", "properties": fields, "required": [_WRAPPER], "additionalProperties": False}
    shared = {key: outer[key] for key in ("$defs", "definitions") if key in outer}
    told = {name: _with_limits_in_words(field, shared) for name, field in outer.get("properties", {}).items()}
    return {**outer, "properties": told}


def from_arguments(schema: JsonText, arguments: Any) -> Any:
    """The reverse of `tool_schema`. Arguments may still be JSON text."""
    if isinstance(arguments, str):
        try:
            arguments = types.parse(arguments)
        except ValueError as error:
            raise InvalidResult(f"The result is not JSON: {error}.") from None
    inner = types.from_text(schema)
    if _is_plain_object(inner):
        return arguments
    if _is_object(inner):
        # A model may leave the wrapper out, and what it meant is still clear.
        is_wrapped = isinstance(arguments, dict) and arguments.keys() == {_WRAPPER}
        return arguments[_WRAPPER] if is_wrapped and isinstance(arguments[_WRAPPER], dict) else arguments
    if not isinstance(arguments, dict) or _WRAPPER not in arguments:
        raise InvalidResult(f'The result must be given as {{"{_WRAPPER}": ...}}.')
    return arguments[_WRAPPER]


def lone_object(text: str) -> dict[str, Any] | None:
    """The one JSON object in a text. With several, or a broken one, it is not known which was meant."""
    if start := _OBJECT_START.search(text):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            return None if _OBJECT_START.search(text, end) else value
    return None


def _is_object(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "object"


def _is_plain_object(schema: Any) -> bool:
    return (
        _is_object(schema)
        and _NOT_AT_TOP.isdisjoint(schema)
        and all(map(_FIELD_NAME.fullmatch, (*schema.get("properties", ()), *schema.get("required", ()))))
    )


def _with_limits_in_words(field: Any, shared: dict[str, Any]) -> Any:
    if not isinstance(field, dict):
        return field
    rules = {key: item for key, item in field.items() if key != "description"}
    text = types.to_text(rules | shared if '"$ref":' in types.to_text(rules) else rules)
    if not _LIMIT.search(text):
        return field
    return {**field, "description": f"{field.get('description', '')} It must fit this JSON Schema: {text}".lstrip()}


def _moved(schema: Any) -> Any:
    """Keeps local references pointing where they did."""
    if isinstance(schema, list):
        return [_moved(item) for item in schema]
    if not isinstance(schema, dict) or "$id" in schema:
        return schema
    moved = {key: _moved(item) for key, item in schema.items()}
    if isinstance(target := moved.get("$ref"), str) and (target == "#" or target.startswith("#/")):
        moved["$ref"] = f"#/properties/{_WRAPPER}{target[1:]}"
    return moved
