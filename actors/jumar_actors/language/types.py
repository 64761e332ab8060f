"""Checks values against types. This is the Runner's one fixed validator, and it rejects when in doubt."""

import functools
import math
from typing import TYPE_CHECKING, Any

import msgspec

from jumar_schemas.base import JsonText

if TYPE_CHECKING:
    import jsonschema_rs

MAX_VALUE_BYTES = 16 * 1024 * 1024
MAX_VALUE_DEPTH = 64
MAX_PROBLEMS = 10

ARTIFACT: dict[str, Any] = {
    "title": "artifact",
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "digest": {"type": "string"},
        "version": {"type": "integer"},
        "state": {"type": "string"},
        "stale": {"type": "boolean"},
        "path": {"type": ["string", "null"]},
    },
    "required": ["text", "digest", "version", "state"],
}
COMMAND_FIELDS: dict[str, Any] = {
    "passed": {"type": "boolean"},
    "exit_code": {"type": "integer"},
    "output": {"type": "string"},
}


def to_text(value: Any) -> JsonText:
    return msgspec.json.encode(value).decode()


def from_text(text: JsonText) -> Any:
    return msgspec.json.decode(text)


def parse(text: str | bytes) -> Any:
    """JSON from outside. Raises `ValueError`."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ValueError(str(error)) from None


def schema_problem(schema: JsonText) -> str | None:
    try:
        _validator(schema)
    except Exception as error:  # noqa: BLE001 - the library has several unrelated error types
        return clip(str(getattr(error, "message", error)))
    return None


def problem(schema: JsonText, value: Any) -> str | None:
    """Why the value does not have this type, or None if it does."""
    return json_problem(value) or mismatch(schema, value)


def mismatch(schema: JsonText, value: Any) -> str | None:
    """As `problem`, for a value that is known to be JSON."""
    validator = _validator(schema)
    if validator.is_valid(value):
        return None
    found = []
    for _, error in zip(range(MAX_PROBLEMS), validator.iter_errors(value), strict=False):
        where = ".".join(map(str, error.instance_path))
        # The library's own message names only the first few choices.
        choices = getattr(error.kind, "options", None)
        why = f"{to_text(error.instance)} is not one of {describe({'enum': choices})}" if choices else error.message
        found.append(clip(f"{where}: {why}" if where else why))
    return "; ".join(found)


def json_problem(value: Any) -> str | None:
    """Why the value cannot be stored and read back the same."""
    if why := _shape_problem(value, 0):
        return why
    try:
        size = len(msgspec.json.encode(value))
    except ValueError as error:
        return f"it cannot be written as JSON ({clip(str(error))})"
    return f"it is larger than the limit of {MAX_VALUE_BYTES >> 20} MiB" if size > MAX_VALUE_BYTES else None


def same(one: Any, other: Any) -> bool:
    """Equality in JSON's terms, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def describe(schema: Any) -> str:
    """A type in the short form that a package uses."""
    match schema:
        case {"title": "artifact"}:
            return "artifact"
        case {"enum": list(choices)}:
            return " | ".join(map(to_text, choices))
        case {"type": "array", "items": items}:
            return f"[{describe(items)}, ...]"
        case {"properties": dict(fields)}:
            required = schema.get("required", ())
            parts = (f'"{name}"{"" if name in required else "?"}: {describe(kind)}' for name, kind in fields.items())
            return "{" + ", ".join(parts) + "}"
        case {"type": str(name)} if schema.keys() <= {"type", "description"}:
            return name
    return to_text(schema)


def _shape_problem(value: Any, depth: int) -> str | None:
    if value is None or isinstance(value, (str, int)):
        return None
    if isinstance(value, float):
        return None if math.isfinite(value) else f"{value} is not a JSON number"
    if depth >= MAX_VALUE_DEPTH:
        return f"it is nested deeper than the limit of {MAX_VALUE_DEPTH}"
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                return "the keys of an object must be strings"
        value = value.values()
    elif not isinstance(value, list):
        return f"a {type(value).__name__} is not a JSON value"
    for item in value:
        if type(item) is not str and (why := _shape_problem(item, depth + 1)):
            return why
    return None


@functools.lru_cache(maxsize=1024)
def _validator(schema: JsonText) -> "jsonschema_rs.Validator":
    import jsonschema_rs

    # Offline, so that a `$ref` reaches nothing outside the Snapshot.
    return jsonschema_rs.validator_for(from_text(schema), offline=True)


def clip(text: str, limit: int = 400) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
