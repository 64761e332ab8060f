"""A YAML value that knows its line.

Each reader complains about a value of the wrong form and returns a stand-in, so that loading goes on.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

from jumar.package.yaml.problems import Place
from jumar_actors.language import durations, spelling

T = TypeVar("T", bound=str)

MAX_COUNT = 10**15
MAX_ID_LENGTH = 64
ID_PATTERN = "[a-z][a-z0-9_]*"

# The core schema of YAML 1.2.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_DECIMAL = re.compile(r"[-+]?[0-9]{1,300}")
_OTHER_BASE = re.compile(r"0o[0-7]{1,200}|0x[0-9a-fA-F]{1,200}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")

_FOREIGN_KEYS = (
    # Keys from other workflow tools, a key of ours that marks the maps where the advice applies, and the advice.
    (("model", "provider"), "prompt", "A workflow names no agent. Bind its Roles when you start it, or in jumar.toml."),
    (("retry", "retries", "max_retries"), "attempts", "Use 'attempts', which counts the first try too."),
    (("on_failure", "on_error", "catch"), "on", "Write on: {failure: STEP}."),
    (("needs", "depends_on", "after"), "next", "Steps are put in order by each one's 'next'."),
    (("if", "when"), "next", "The step before chooses: next: {CONDITION: {true: STEP, false: STEP}}."),
    (("cwd", "dir", "working-directory"), "env", "A command starts at the worktree's root. Write run: cd DIR && ..."),
)


@dataclass(frozen=True, eq=False)
class Node:
    place: Place
    content: "str | list[Node] | dict[str, Node]"
    style: Literal["plain", "quoted", "block", "broken"] = "plain"
    """A broken node already has a problem, and no more are reported for it."""
    name: str = "the file"
    """What messages call it."""
    key: "Node | None" = None

    def complain(self, message: str) -> None:
        if self.style != "broken":
            self.place.complain(message)

    def complain_about_key(self, message: str) -> None:
        (self.key or self).complain(message)

    def expected(self, what: str) -> None:
        match self.content:
            case str(text):
                found = "it has no value" if self.is_null else f"it is {text[:60]!r}"
            case other:
                found = "it is a list" if isinstance(other, list) else "it is a map"
        self.complain(f"{self.name} must be {what}, but {found}")

    @property
    def scalar(self) -> Any:
        """The value of a scalar; a list or map gives its content."""
        text = self.content
        if not isinstance(text, str) or self.style != "plain":
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _DECIMAL.fullmatch(text):
            return int(text)
        if _OTHER_BASE.fullmatch(text):
            return int(text, 0)
        if _FLOAT.fullmatch(text):
            return float(text)
        return math.nan if _NOT_FINITE.fullmatch(text) else text

    @property
    def is_null(self) -> bool:
        return self.scalar is None

    def value(self) -> Any:
        """As a JSON value."""
        match self.scalar:
            case list(items):
                return [item.value() for item in items]
            case dict(entries):
                return {key: item.value() for key, item in entries.items()}
            case float(number) if not math.isfinite(number):
                self.complain(f"{self.content} is not a JSON number. Put it in quotes if it is a text")
                return 0
            case other:
                return other

    def text(self) -> str | None:
        """A scalar as it was written, so `1.10` and `true` are texts too. So is `null`, but only in a list."""
        absent = self.is_null and (self.key is not None or not self.content)
        if isinstance(self.content, str) and self.style != "broken" and not absent:
            return self.content
        self.expected("a text")
        if isinstance(self.content, dict) and len(self.content) == 1 and "file" not in self.content:
            self.complain("a text that holds ': ' needs quotes")
        return None

    def flag(self) -> bool:
        if not isinstance(self.scalar, bool):
            self.expected("true or false")
        return self.scalar is True

    def count(self, least: int = 1) -> int:
        number = self.scalar
        if type(number) is int and least <= number <= MAX_COUNT:
            return number
        self.expected(f"a whole number from {least} to 10^15")
        return least

    def amount(self) -> float:
        number = self.scalar
        if type(number) in (int, float) and 0 <= number <= MAX_COUNT:
            return float(number)
        self.expected("a number from 0 to 10^15, with no unit")
        return 0.0

    def duration(self) -> float:
        try:
            if (text := self.text()) is not None:
                return durations.parse(text)
        except ValueError as error:
            self.complain(str(error))
        return 1.0

    def choice(self, choices: Collection[T], what: str) -> T | None:
        if (text := self.text()) is None:
            return None
        if text in choices:
            return cast(T, text)
        self.complain(f"unknown {what} {text!r}. {spelling.hint(text, choices)}")
        return None

    def choices(self, choices: Collection[T], what: str) -> tuple[T, ...]:
        chosen: dict[T, None] = {}
        for item in self.items():
            if (choice := item.choice(choices, what)) in chosen:
                item.complain(f"{choice!r} is listed twice")
            elif choice:
                chosen[choice] = None
        return tuple(chosen)

    def items(self) -> "list[Node]":
        """A list. One item may stand for a list of one."""
        if isinstance(self.content, list):
            return self.content
        return [] if self.is_null else [self]

    def entries(self) -> "dict[str, Node]":
        if isinstance(self.content, dict):
            return self.content
        if not self.is_null:
            self.expected("a map")
        return {}

    def named(self, what: str) -> "dict[str, Node]":
        """A map whose keys are ids."""
        entries = self.entries()
        for name, entry in entries.items():
            check_id(entry, name, what)
        return entries

    def fields(self, known: Collection[str], required: Collection[str] = ()) -> "dict[str, Node]":
        """A map with fixed keys."""
        entries = self.entries()
        meant = set()
        for key, entry in entries.items():
            if key in known:
                continue
            if entry.content == "" and entry.is_null and not spelling.nearest(key, known):
                hint = "If it is the rest of a text that has a comma, put that text in quotes."
            else:
                advices = (advice for keys, marker, advice in _FOREIGN_KEYS if key in keys and marker in known)
                hint = next(advices, None) or spelling.hint(key, known)
            entry.complain_about_key(f"unknown key {key!r} in {self.name}. {hint}")
            meant.add(spelling.nearest(key, known))
        if isinstance(self.content, dict) or self.is_null:
            for key in required:
                if key not in entries and key not in meant:
                    self.complain(f"{self.name} needs the key {key!r}")
        return {key: entry for key, entry in entries.items() if key in known}


def entries_of(node: Node | None) -> dict[str, Node]:
    return node.entries() if node else {}


def items_of(node: Node | None) -> list[Node]:
    return node.items() if node else []


def check_id(entry: Node, name: str, what: str) -> None:
    if len(name) > MAX_ID_LENGTH:
        entry.complain_about_key(f"the {what} id {name!r} is longer than the limit of {MAX_ID_LENGTH} characters")
    elif not re.fullmatch(ID_PATTERN, name):
        entry.complain_about_key(
            f"{name!r} is not a valid {what} id. Use lower-case letters, digits and _, and start with a letter"
        )
