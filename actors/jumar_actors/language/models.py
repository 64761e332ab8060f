"""Turns a host's dataclasses, msgspec structs, Pydantic models, dates and the like into plain JSON values."""

import dataclasses
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import msgspec

from jumar_actors.language.types import MAX_VALUE_DEPTH

_SCALARS = (str, int, float, type(None))


def plain(value: Any, schema: Any = None) -> Any:
    """Anything that is no model, or cannot be converted, stays as it is, for the check of its type to refuse.

    A model's field that is None counts as left out, unless `schema` requires it.
    """
    return _plain(value, schema, 0, in_model=False)


def builtins(value: Any) -> Any:
    """Also converts dates, enums, tuples and the like, wherever they are. Raises `TypeError` for what it cannot."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_from_pydantic))


def _plain(value: Any, schema: Any, depth: int, in_model: bool) -> Any:
    if isinstance(value, _SCALARS) or depth >= MAX_VALUE_DEPTH:
        return value
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict):
        fields, required = schema.get("properties", {}), schema.get("required", ())
        return {
            name: _plain(item, fields.get(name), depth + 1, in_model)
            for name, item in value.items()
            if not (item is None and in_model and name not in required)
        }
    # A named tuple stays: the command line marks typed text with one.
    if isinstance(value, list) or type(value) is tuple or (in_model and isinstance(value, tuple)):
        return [_plain(item, schema.get("items"), depth + 1, in_model) for item in value]
    if isinstance(value, type) or not (_is_model(value) or isinstance(value, date | time | Decimal | Enum | UUID)):
        return value
    try:
        converted = msgspec.to_builtins(value, str_keys=True, enc_hook=_from_pydantic)
    except (TypeError, ValueError, RecursionError):
        return value
    return _plain(converted, schema, depth, in_model=True)


def _is_model(value: Any) -> bool:
    return isinstance(value, msgspec.Struct) or dataclasses.is_dataclass(value) or hasattr(value, "model_dump")


def _from_pydantic(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(type(value).__name__)
    return value.model_dump(mode="json", by_alias=True)
