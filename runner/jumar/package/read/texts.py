"""Reads texts and expressions, and checks each reference in them against the types."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from jumar.package import shapes
from jumar.package.read.files import read_glob
from jumar.package.read.resources import Folder, is_file_reference
from jumar.package.read.typedefs import read_value
from jumar.package.shapes import Schema, Shape
from jumar.package.yaml.nodes import Node, items_of
from jumar.package.yaml.problems import Place
from jumar_actors.language import globs, spelling, templates
from jumar_schemas.snapshot import Command

ROOTS = ("inputs", "state", "item", "steps", "result", "previous", "artifacts", "delivery", "changes")
_ONLY_IN = {
    "result": "'result' exists only in next, set, produces and commit. Elsewhere, use steps.ID",
    "item": "'item' exists only in the inputs of a step with 'each', and in the workflow that it runs",
}


class TextOwner(NamedTuple):
    """Whose text it is, and when the text is rendered."""

    kind: Literal["step", "role", "outputs"]
    name: str = ""
    moment: Literal["entry", "deciding", "leaving"] = "entry"
    """When deciding, a parallel step's branches have run. When leaving, the step's own result has committed too."""


class StepReference(NamedTuple):
    """A reference to `steps.STEP`, or to all of `steps`, kept until the graph is known."""

    step: str | None
    owner: TextOwner
    place: Place
    root: str = "steps"
    """Or "changes", which is filled at the same moments."""


class _Source(NamedTuple):
    text: str
    place: Place
    first_line: int | None = None
    """Set if the text's lines are the file's lines."""

    def at(self, line: int) -> Place:
        return replace(self.place, line=self.first_line + line - 1) if self.first_line else self.place


@dataclass(frozen=True)
class TextReader:
    folder: Folder
    names: Mapping[str, Schema]
    owner: TextOwner
    references: list[StepReference] = field(default_factory=list)

    def owned_by(self, owner: TextOwner) -> "TextReader":
        return replace(self, owner=owner)

    def at(self, moment: Literal["deciding", "leaving"]) -> "TextReader":
        return self.owned_by(self.owner._replace(moment=moment))

    def plus(self, **names: Schema) -> "TextReader":
        return replace(self, names={**self.names, **names})

    def only(self, *names: str) -> "TextReader":
        return replace(self, names={name: self.names[name] for name in names})

    def verbatim(self, node: Node) -> str:
        """A text that is not a template."""
        return source.text if (source := self._source(node)) else ""

    def template(self, node: Node, may_be_empty: bool = True) -> str:
        if (source := self._source(node)) is None:
            return ""
        if not may_be_empty and not source.text.strip():
            node.complain(f"{node.name} must not be empty")
        self._check(source)
        return source.text

    def prompt(self, node: Node | None) -> str:
        return self.template(self.not_a_path(node), may_be_empty=False) if node else ""

    def not_a_path(self, node: Node) -> Node:
        """Catches a file's name where its text was meant. An agent would go on without saying so."""
        if isinstance(node.content, str) and re.fullmatch(r"[\w./-]+\.(md|txt|j2|jinja2?)", node.content):
            node.complain(f"{node.name} would be the name itself. For the file's text, write {{file: {node.content}}}")
        return node

    def expression(self, node: Node, text: str | None = None) -> tuple[str, Shape | None]:
        """An expression without its braces, and its shape; None if it is wrong."""
        if text is None and (text := node.text()) is None:
            return "", None
        text = text.strip()
        if text.startswith("{{") and text.endswith("}}"):
            text = text[2:-2].strip()
        source = templates.as_template(text)
        if not self._check(_Source(source, node.place)):
            return text, None
        if not templates.is_lone(source):
            node.complain(f"{text!r} must be one expression, such as steps.plan.tasks")
            return text, None
        return text, self._shape(source)

    def value(self, node: Node, wanted: Schema, what: str) -> tuple[str, Shape]:
        """A text whose lone `{{ x }}` keeps its type. Any other value is stored as such a text."""
        target = Shape.of(wanted)
        in_file = is_file_reference(node) and target.may_be("string")
        if not in_file and not isinstance(node.scalar, str):
            value = read_value(node, wanted, what)
            self._check(_Source(literal := templates.literal(value), node.place))
            return literal, Shape(shapes.of_value(value))
        if (source := self._source(node)) is None or not self._check(source):
            return "", Shape()
        if not in_file and templates.is_constant(source.text):
            read_value(node, wanted, what)
        elif not (shape := self._shape(source.text)).overlaps(target):
            hint = "" if templates.is_lone(source.text) else ". Only a lone {{ x }} keeps its type"
            node.complain(f"{what} must be {target}, but this gives {shape}{hint}")
        return source.text, self._shape(source.text)

    def command(self, node: Node) -> Command:
        if isinstance(node.content, list):
            argv = tuple(map(self.template, node.content))
            if not argv or (node.content[0].content == "" and node.content[0].style == "quoted"):
                node.complain("a command needs a program, such as [pytest, -q]")
            return Command(argv=argv)
        shell = self.verbatim(node) if isinstance(node.content, dict) else node.text()
        if isinstance(node.content, str) and shell is not None:
            if not shell.strip():
                node.complain("a command must not be empty")
            elif shell.startswith("-"):
                node.complain(f"{shell!r} reads as a command of its own. Give each command a list: [[pytest, -q]]")
        return Command(shell=shell)

    def commands(self, node: Node | None) -> tuple[Command, ...]:
        return tuple(map(self.command, items_of(node)))

    def scope(self, node: Node, narrows: bool = False) -> tuple[str, ...]:
        """Write globs. Those that narrow another scope may be exclusions alone."""
        found = []
        for item in node.items():
            if isinstance(item.content, str) and (pattern := self._glob_template(item, item.content, narrows)):
                found.append(pattern)
            else:
                found.append(read_glob(item) or "")
        if found and not globs.including(found):
            if not narrows:
                node.complain('these globs only exclude, so they match nothing. Put "**" before them')
            found.insert(0, "**")
        return tuple(found)

    def _glob_template(self, node: Node, text: str, narrows: bool) -> str | None:
        """None for a plain glob. A result may only narrow a Role's scope, so that no model decides what is allowed."""
        steps = Shape.of(self.names.get("steps", {})).fields
        if (bare := re.fullmatch(r"steps\.(\w+)\.[\w.]+", text)) and bare[1] in steps:
            text = templates.as_template(text)
        if templates.is_constant(text):
            return None
        if not self._check(_Source(text, node.place)):
            return text
        allowed = ("inputs", "steps", "state", "item") if narrows else ("inputs",)
        roots, shape = [path[0] for path, _ in templates.references(text)], self._shape(text)
        if extra := [root for root in roots if root not in allowed]:
            advice = "" if narrows else ". An agent step's own 'write' may come from a result, and narrows its Role's"
            node.complain(f"'write' cannot use {extra[0]!r}. Use only {', '.join(allowed)} here{advice}")
        elif "inputs" not in roots and not (shape.element if shape.may_be("array") else shape).may_be("string"):
            node.complain(f"'write' needs a path or a list of paths, but this gives {shape}")
        return text

    def _source(self, node: Node) -> _Source | None:
        if isinstance(node.content, dict) and spelling.nearest("file", node.content):
            named = self.folder.name(node)
            read = self.folder.text(named) if named else None
            return _Source(*read, first_line=1) if read else None
        if (text := node.text()) is None:
            return None
        return _Source(text, node.place, (node.place.line or 0) + 1 if node.style == "block" else None)

    def _check(self, source: _Source) -> bool:
        try:
            used = templates.references(source.text)
        except templates.TemplateError as error:
            source.at(error.line).complain(f"this is not a valid template: {error}")
            return False
        valid = True
        for path, line in used:
            if isinstance(why := self._resolve(path), str):
                source.at(line).complain(why)
                valid = False
            elif path[0] in ("steps", "changes"):
                step = path[1] if len(path) > 1 and path[1] != templates.ELEMENT else None
                self.references.append(StepReference(step, self.owner, source.at(line), path[0]))
        return valid

    def _resolve(self, path: tuple[str, ...]) -> Shape | str:
        """The shape at the end of the path, or why there is none."""
        walked, *keys = path
        if walked not in self.names:
            if walked not in ROOTS:
                fuller = [f"{root}.{walked}" for root, kind in self.names.items() if walked in Shape.of(kind).fields]
                hint = f"Did you mean {fuller[0]!r}?" if fuller else spelling.hint(walked, self.names)
                return f"unknown name {walked!r}. {hint}"
            if "steps" in self.names:
                return _ONLY_IN[walked]
            return f"{walked!r} is not known before the first step. Use only {' and '.join(self.names)} here"
        shape = Shape.of(self.names[walked])
        if walked == "changes" and not shape.fields:
            return "'changes' exists only in a workflow that has a step with isolate: true"
        for key in keys:
            if key == templates.ELEMENT:
                shape, walked = shape.element, walked + key
            elif inner := shape.get(key):
                shape, walked = inner, f"{walked}.{key}"
            elif shape.may_be("object"):
                return f"{walked}.{key} names nothing. {spelling.hint(key, shape.fields)}"
            else:
                return f"{walked}.{key} names nothing: {walked} is {shape}, which has no fields"
        return shape

    def _shape(self, source: str) -> Shape:
        if not templates.is_lone(source):
            return Shape(shapes.STRING)
        if path := templates.lone_reference(source):
            return shape if isinstance(shape := self._resolve(path), Shape) else Shape()
        return Shape(shapes.BOOLEAN) if templates.is_condition(source) else Shape()
