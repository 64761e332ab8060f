"""Makes nodes of Python values. They have no lines, so a problem is placed by its path, as in `workflow.steps.fix`."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from jumar.package.yaml.document import MAX_DEPTH, MAX_VALUES
from jumar.package.yaml.nodes import Node
from jumar.package.yaml.problems import Place


def from_value(value: object, place: Place) -> Node:
    return _node(value, place, "the workflow", 0, itertools.count(1))


def _node(value: object, place: Place, name: str, depth: int, count: Iterator[int]) -> Node:
    if depth > MAX_DEPTH:
        place.refuse(f"this is nested deeper than the limit of {MAX_DEPTH}")
    if next(count) > MAX_VALUES:
        place.refuse(f"the workflow has more than the limit of {MAX_VALUES:,} values")

    def inner(item: object, part: str, name: str) -> Node:
        return _node(item, replace(place, file=place.file + part), name, depth + 1, count)

    match value:
        case str() if re.search("[\0\ud800-\udfff]", value):
            place.complain("a text must not hold a NUL character, or half of a character")
        case str():
            return Node(place, str.__str__(value), "quoted", name)
        case None | int() | float():
            try:
                return Node(place, json.dumps(value, allow_nan=False), "plain", name)
            except ValueError:
                place.complain("this is not a JSON number")
        case list() | tuple():
            items = [inner(item, f"[{number}]", f"an item of {name}") for number, item in enumerate(value)]
            return Node(place, items, name=name)
        case Mapping():
            entries = {}
            for given, item in value.items():
                key = inner(given, "", f"a key of {name}")
                if (text := key.text()) is not None:
                    entry = inner(item, f".{text}", repr(text))
                    entries[text] = replace(entry, key=replace(key, place=entry.place))
            return Node(place, entries, name=name)
        case _:
            place.complain(f"this is not a JSON value: its type is {type(value).__name__}")
    return Node(place, "", "broken")
