"""An answer of the right type, for the command that Jumar suggests."""

import shlex
from typing import Any

from jumar_actors.language import types
from jumar_schemas.reports import Pending


def answer_command(delivery: str, pending: Pending, flags: str = "") -> str:
    value = "..." if pending.kind == "question" else types.to_text(_example(pending.schema))
    return f"jumar answer {delivery}{flags} {shlex.quote(value)} --request {pending.request}"


def _example(schema: Any) -> Any:
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"properties": dict(fields)}:
            return {name: _example(kind) for name, kind in fields.items() if name in schema.get("required", ())}
        case {"type": str(kind)}:
            return {"boolean": True, "integer": 0, "number": 0, "array": [], "object": {}}.get(kind, "...")
    return "..."
