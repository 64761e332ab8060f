"""Parses YAML 1.2 into nodes. They are built from the parser's events, so parsing stops as soon as a limit is passed.

ruamel.yaml is slower than PyYAML, but PyYAML reads only YAML 1.1 and refuses some valid files, JSON among them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from jumar.package.yaml.nodes import Node
from jumar.package.yaml.problems import Place, Problems
from jumar_actors.system.text import MAX_FILE_BYTES, decode, read_bytes

MAX_DEPTH = 64
MAX_VALUES = 100_000

_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_QUOTE_TEMPLATE = 'A text that starts with {{ or {%, or has one inside [...] or {...}, needs quotes: "{{ inputs.x }}"'
_QUOTE_GLOB = 'A text that starts with * or ! needs quotes: "*.py", "!tests/**"'
_HINTS = (
    (r"^ *\t|[:-] *\t|\t$", "There is a tab here. Use spaces"),
    (r"^ *\u00a0|[:-]\u00a0", "There is a no-break space here. Use plain spaces"),
    (r"^ *(- )?\w+:[^\s/]", "Put a space after the colon"),
    (r"^(<{7}|={7}|>{7})", "This is the mark of a merge conflict. Resolve it"),
    (r"^```", "This is a Markdown fence. Remove it"),
    (r"^ *(- )?\w+: +\w[^{\"']*: +\{[{%]", "A text that holds ': ' needs quotes"),
    (r"^[^\"']*\{[{%]", _QUOTE_TEMPLATE),
    (r"(: |- |[\[,] ?)[*!](?![a-zA-Z_]\w*\s*($|[,\]}]))", _QUOTE_GLOB),
    (r": +[@`%]", "A text that starts with @, ` or % needs quotes"),
    (r"^[^{\"']*: [^{\"']*:( |$)", "A text that holds ': ' needs quotes"),
    (r"\"[^\"]*\\[^\"nt\\]", "Inside double quotes a backslash starts an escape. Use single quotes"),
    (r"\t", "There is a tab here. Use spaces"),
)


def read_document(path: Path, problems: Problems, limit: int = MAX_FILE_BYTES) -> Node | None:
    place = Place(problems, str(path))
    try:
        text = decode(read_bytes(path, limit))
    except ValueError as error:
        place.complain(str(error))
        return None
    return parse(text, place)


def parse(text: str, file: Place) -> Node | None:
    """None, after a complaint, if the text is not YAML."""
    stream = YAML(typ="safe", pure=True).parse(text)
    try:
        return _Builder(stream, file).document()
    except MarkedYAMLError as error:
        _explain(error, text.split("\n"), file)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        replace(file, line=line).complain(f"YAML does not allow the character U+{error.character:04X}. Remove it")
    except (AssertionError, ValueError, OverflowError) as error:
        # The parser raises these for an unknown %YAML version or an escape beyond Unicode.
        file.complain(f"this is not valid YAML: {error}")
    finally:
        stream.close()
    return None


def _explain(error: Any, lines: list[str], file: Place) -> None:
    # Point at a quote or bracket that was left open. Where a block starts does not help the reader.
    opened = None if "block" in (error.context or "") else error.context_mark
    numbers = [min(mark.line, len(lines) - 1) for mark in (error.problem_mark, opened) if mark]
    if any(file.problems.has(file.file, number + 1) for number in numbers):
        return
    message = f"this is not valid YAML: {error.problem}"
    # If a key was not recognized, the parser reads on and fails only on the next line.
    before = [numbers[0] - 1] if "mapping values" in error.problem and numbers[0] else []
    for number in (*numbers, *before):
        for pattern, hint in _HINTS:
            if re.search(pattern, lines[number][:500]):
                replace(file, line=number + 1).complain(f"{message}. {hint}")
                return
    if error.context and len(set(numbers)) > 1:
        message += f" on line {numbers[0] + 1}, {error.context} that starts here"
    replace(file, line=numbers[-1] + 1).complain(f"{message}. Check the indentation, quotes and brackets")


class _Anchored(NamedTuple):
    node: Node
    values: int
    characters: int
    height: int


class _Builder:
    def __init__(self, stream: Iterator[Any], file: Place) -> None:
        self._stream = stream
        self._file = file
        self._anchors: dict[str, _Anchored] = {}
        # These count an alias as all that it stands for.
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node:
        documents = []
        for event in self._stream:
            if isinstance(event, events.DocumentStartEvent):
                node = self._node(next(self._stream), "the file", 0)
                documents += [] if node.is_null else [node]
        for extra in documents[1:]:
            extra.complain("a file holds one YAML document, and a second starts here. Remove the ---")
        return documents[0] if documents else Node(replace(self._file, line=1), "")

    def _node(self, event: Any, name: str, depth: int) -> Node:
        place = replace(self._file, line=event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, place, name, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(place, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, place, name)
        elif isinstance(event, events.SequenceStartEvent):
            items = [self._node(item, f"an item of {name}", depth + 1) for item in self._children()]
            node = Node(place, items, name=name)
        else:
            node = self._mapping(place, name, depth)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            node = _broken(place, f"{event.tag} reads as a YAML tag, and tags are not used here. {_QUOTE_GLOB}")
        if event.anchor:
            size = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = _Anchored(node, *size)
        self._deepest = max(deepest, self._deepest)
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _alias(self, anchor: str, place: Place, name: str, depth: int) -> Node:
        if (found := self._anchors.get(anchor)) is None:
            return _broken(place, f"*{anchor} reads as an alias, but no anchor &{anchor} ends before it. {_QUOTE_GLOB}")
        self._count(place, found.values, found.characters, depth + found.height)
        return replace(found.node, name=name)

    def _count(self, place: Place, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            place.refuse(f"this is nested deeper than the limit of {MAX_DEPTH}")
        if self._values > MAX_VALUES:
            expanded = "with its aliases expanded, " if self._anchors else ""
            place.refuse(f"{expanded}the file has more than the limit of {MAX_VALUES:,} values")
        if self._characters > MAX_FILE_BYTES:
            place.refuse(f"with its aliases expanded, the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")

    def _scalar(self, event: Any, place: Place, name: str) -> Node:
        try:
            # JSON writes a character beyond U+FFFF as two escapes.
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            return _broken(place, "this text has an escape that is half of a character. Write the character itself")
        if "\0" in text:
            return _broken(place, "a text must not hold a NUL character")
        style: Literal["plain", "quoted", "block"] = "block" if event.style in ("|", ">") else "quoted"
        if not event.style and not (event.tag or "").endswith(":str"):
            style = "plain"
        return Node(place, text, style, name)

    def _mapping(self, place: Place, name: str, depth: int) -> Node:
        own: dict[str, Node] = {}
        entries: dict[str, Node] = {}
        keyed = True
        for event in self._children():
            key = self._node(event, f"a key of {name}", depth + 1)
            text = key.content if isinstance(key.content, str) else ""
            value = self._node(next(self._stream), repr(text), depth + 1)
            if not isinstance(value.content, str) or value.is_null:
                value = replace(value, place=key.place)
            if not isinstance(key.content, str):
                keyed = False
            elif text in own:
                key.complain(f"duplicate key {text!r}; it is also on line {own[text].place.line}")
            elif text == "<<" and key.style == "plain":
                for merged in value.items():
                    entries |= {other: entry for other, entry in merged.entries().items() if other not in entries}
            elif key.style != "broken":
                entries[text] = replace(value, key=key)
            own.setdefault(text, key)
        if not keyed:
            return _broken(place, f"this reads as a map whose key is a map or a list. {_QUOTE_TEMPLATE}")
        return Node(place, entries, name=name)


def _broken(place: Place, message: str) -> Node:
    place.complain(message)
    return Node(place, "", "broken")
