"""What can be known at load about a value, from its JSON Schema. In doubt, any value is allowed."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import unquote

from jumar_actors.language import types

Schema: TypeAlias = dict[str, Any]

STRING: Schema = {"type": "string"}
BOOLEAN: Schema = {"type": "boolean"}
_MAX_HOPS = 16


def record(fields: dict[str, Schema], optional: set[str] | None = None) -> Schema:
    required = [name for name in fields if name not in (optional or ())]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def enum(choices: list[str]) -> Schema:
    return {"type": "string", "enum": choices}


def of_value(value: Any) -> Schema:
    return {"type": _kind(value)}


@dataclass(frozen=True)
class Shape:
    schema: Schema = field(default_factory=dict)
    root: Schema = field(default_factory=dict)
    """What a local `$ref` starts from."""
    optional: bool = False

    @classmethod
    def of(cls, schema: Any, root: Schema | None = None, optional: bool = False) -> "Shape":
        for _ in range(_MAX_HOPS):
            if not isinstance(schema, dict):
                break
            root = schema if "$id" in schema else root or {}
            if "$ref" not in schema:
                return cls(schema, root, optional)
            schema = _follow(schema["$ref"], root)
        return cls(optional=optional)

    def __str__(self) -> str:
        return types.describe(self.schema)

    @property
    def choices(self) -> list[Any] | None:
        """Every value, if there are few."""
        if "const" in self.schema:
            return [self.schema["const"]]
        if self.schema.get("type") == "boolean" and "enum" not in self.schema:
            return [True, False]
        return self.schema.get("enum")

    @property
    def fields(self) -> Schema:
        return dict(self.schema.get("properties", {}))

    @property
    def element(self) -> "Shape":
        return Shape.of(None if "prefixItems" in self.schema else self.schema.get("items"), self.root)

    def may_be(self, kind: str) -> bool:
        return (kinds := self._kinds()) is None or kind in kinds

    def admits(self, value: Any) -> bool:
        if self.choices is not None:
            return any(types.same(value, choice) for choice in self.choices)
        return self.may_be(_kind(value))

    def overlaps(self, other: "Shape") -> bool:
        if self.choices is not None:
            return any(map(other.admits, self.choices))
        return (kinds := self._kinds()) is None or any(map(other.may_be, kinds))

    def get(self, name: str) -> "Shape | None":
        """None if a value of this shape cannot have the field."""
        properties = self.schema.get("properties", {})
        if name in properties:
            return Shape.of(properties[name], self.root, self.optional or name not in self.schema.get("required", ()))
        closed = self.schema.get("additionalProperties") is False and "patternProperties" not in self.schema
        if closed or self.schema == types.ARTIFACT or not self.may_be("object"):
            return None
        return Shape(optional=True)

    def _kinds(self) -> set[str] | None:
        if self.choices is not None:
            return set(map(_kind, self.choices))
        if (declared := self.schema.get("type")) is None:
            return None
        return {
            "number" if kind == "integer" else kind for kind in ([declared] if isinstance(declared, str) else declared)
        }


def _kind(value: Any) -> str:
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "null")


def _follow(reference: str, root: Schema) -> Any:
    start, *keys = reference.split("/")
    found: Any = root if start == "#" else None
    for key in keys:
        found = found.get(unquote(key).replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found
