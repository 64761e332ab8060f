"""Turns the types that a package writes into JSON Schema 2020-12."""

from typing import Any

from jumar.package import keys, shapes
from jumar.package.read.resources import Folder
from jumar.package.shapes import Schema
from jumar.package.yaml.document import parse
from jumar.package.yaml.nodes import Node
from jumar_actors.kernel.signing import digest
from jumar_actors.language import spelling, types

_HINTS = {
    **dict.fromkeys(("array", "list"), "Write {array: TYPE}."),
    **dict.fromkeys(("object", "map", "dict"), "Write the fields as a map, or put JSON Schema under {schema: ...}."),
    **dict.fromkeys(("float", "double"), "Did you mean 'number'?"),
    "text": "Did you mean 'string'?",
}
_ANNOTATIONS = {"type", "default", "description", "required", "enum", "options", "items", "properties"}


def read_type(node: Node, folder: Folder) -> Schema:
    """A wrong type gives the schema that allows anything."""
    match node.content:
        case list():
            return _enum(node)
        case {"array": Node() as items} if len(node.content) == 1:
            return shapes.array(read_type(items, folder))
        case {"schema": Node() as schema} if len(node.content) == 1:
            return _json_schema(schema, folder)
        case {"type": Node(content=str())} if _is_annotated(node.entries()):
            node.complain(
                "a map lists an object's fields, so give the type alone, as in NAME: string or NAME?: {array: string}. "
                "An input's default goes under 'defaults', and JSON Schema under {schema: ...}"
            )
        case dict():
            return read_record(node.entries(), folder)
        case name if name in keys.NAMED_TYPES:
            return keys.NAMED_TYPES[name]
        case "":
            node.expected("a type")
        case name if name.endswith("?"):
            node.complain(f"unknown type {name!r}. Put the ? after the field's name: NAME?: {name[:-1]}")
        case name:
            node.complain(f"unknown type {name!r}. {_HINTS.get(name) or spelling.hint(name, keys.NAMED_TYPES)}")
    return {}


def _is_annotated(entries: dict[str, Node]) -> bool:
    """Written as JSON Schema or as another tool's input, and not readable as an object's fields."""
    words = [entry.content for entry in entries.values() if isinstance(entry.content, str)]
    return len(entries) > 1 and entries.keys() <= _ANNOTATIONS and not keys.NAMED_TYPES.keys() >= set(words)


def read_record(entries: dict[str, Node], folder: Folder) -> Schema:
    fields: dict[str, Schema] = {}
    for key, entry in entries.items():
        name = key.removesuffix("?")
        if not name or name in fields:
            entry.complain_about_key(f"the field {name!r} is declared twice" if name else "a field needs a name")
        fields[name] = read_type(entry, folder)
    return shapes.record(fields, {key[:-1] for key in entries if key.endswith("?")})


def read_value(node: Node, schema: Schema, what: str) -> Any:
    value = node.value()
    if why := types.problem(types.to_text(schema), value):
        quotable = isinstance(node.content, str) and not types.problem(types.to_text(schema), node.content)
        node.complain(f"{what} must be {types.describe(schema)}: {why}{'. Put it in quotes' if quotable else ''}")
    return value


def _enum(node: Node) -> Schema:
    items = node.items()
    if not items:
        node.complain("an enum needs at least one value")
        return {}
    if len(items) == 1 and (not isinstance(items[0].content, str) or items[0].content in keys.NAMED_TYPES):
        node.complain("a list is an enum of strings. For an array, write {array: TYPE}")
        return {}
    choices: dict[str, None] = {}
    for item in items:
        if (text := item.text()) is None:
            return {}
        if not isinstance(item.scalar, str):
            item.complain(f"an enum lists strings, and {text} is not one. Put it in quotes, or use another type")
        if text in choices:
            item.complain(f"{text!r} is listed twice")
        choices[text] = None
    return shapes.enum(list(choices))


def _json_schema(node: Node, folder: Folder) -> Schema:
    inline = isinstance(node.content, dict) and "file" not in node.content
    schema = node.value() if inline else _schema_file(node, folder)
    if not isinstance(schema, dict):
        node.complain("a JSON Schema must be an object")
        return {}
    if why := types.json_problem(schema) or types.schema_problem(types.to_text(schema)):
        node.complain(f"this is not a valid, self-contained JSON Schema: {why}")
        return {}
    if schema.get("title") == types.ARTIFACT["title"]:
        # That title marks the built-in type.
        del schema["title"]
    text = types.to_text(schema)
    if '"$ref"' in text or '"$dynamicRef"' in text or "$schema" in schema:
        # With an id it is a resource of its own, so `#` and its draft still mean the same inside another schema.
        schema = {"$id": f"urn:jumar:schema:{digest(text.encode())[:16]}", **schema}
    return schema


def _schema_file(node: Node, folder: Folder) -> Any:
    if (named := folder.name(node)) is None or (read := folder.text(named)) is None:
        return {}
    text, place = read
    if not named.path.endswith(".json"):
        return document.value() if (document := parse(text, place)) else {}
    try:
        return types.parse(text)
    except ValueError as error:
        place.complain(f"this is not valid JSON: {error}")
        return {}
