"""Describes a Python function to a model, and checks a model's arguments for it, both by its annotations."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from jumar_actors.language import types
from jumar_schemas.calls import Call


class Signature:
    """Raises `TypeError` or `NameError` for a function that cannot be a tool."""

    def __init__(self, function: Callable[..., object]) -> None:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        if any(each.kind is each.POSITIONAL_ONLY for each in parameters):
            raise TypeError("each of its parameters must take a keyword")
        named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        # What a `partial` has bound is the host's to say, and not the model's.
        while isinstance(function, functools.partial):
            named, function = [each for each in named if each.name not in function.keywords], function.func
        self.description = inspect.getdoc(function) or ""
        self.call_parameters = [each.name for each in named if each.annotation is Call]
        """These get the `Call`, and the model does not see them."""
        named = [each for each in named if each.annotation is not Call]
        self._arguments = msgspec.defstruct("_Tool", map(_field, named), kw_only=True, forbid_unknown_fields=True)
        self.schema = _schema_of(self._arguments)
        for each in named:
            if isinstance(each.default, str | int | float) and not types.json_problem(each.default):
                self.schema["properties"][each.name]["default"] = each.default

    def converted(self, arguments: Any) -> dict[str, Any]:
        """As the annotated types. Raises `ValueError`."""
        given = msgspec.json.decode(types.to_text(arguments), type=self._arguments, dec_hook=_to_pydantic)
        return {name: value for name, value in msgspec.structs.asdict(given).items() if value is not msgspec.UNSET}


def _field(parameter: inspect.Parameter) -> tuple[str, Any, Any]:
    kind = Any if parameter.annotation is parameter.empty else parameter.annotation
    return parameter.name, kind, msgspec.NODEFAULT if parameter.default is parameter.empty else msgspec.UNSET


def _schema_of(arguments: type[msgspec.Struct]) -> dict[str, Any]:
    shared: dict[str, Any] = {}

    def of_pydantic(kind: Any) -> dict[str, Any]:
        if not hasattr(kind, "model_json_schema"):
            raise TypeError(f"{kind.__name__} has no JSON Schema. Use JSON's types, a dataclass or a model")
        schema: dict[str, Any] = kind.model_json_schema()
        shared.update(schema.pop("$defs", {}))
        return schema

    _, parts = msgspec.json.schema_components([arguments], schema_hook=of_pydantic)
    # A model's server wants the object itself at the top, and no reference to it.
    top = {key: value for key, value in parts.pop(arguments.__name__).items() if key != "title"}
    return {**top, "$defs": parts | shared} if parts or shared else top


def _to_pydantic(kind: Any, value: Any) -> Any:
    return kind.model_validate_json(types.to_text(value))
