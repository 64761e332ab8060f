"""Reads `next` and `on`, and keeps each edge for the proofs over the graph."""

from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from jumar.package import keys
from jumar.package.read.outline import Outline
from jumar.package.read.texts import ROOTS, TextReader
from jumar.package.shapes import Shape
from jumar.package.yaml.nodes import Node
from jumar_actors.language import spelling, templates, types
from jumar_schemas.snapshot import DEFAULT_SUCCESSORS, TERMINALS, Choice, Successors


class Edge(NamedTuple):
    """An edge that the workflow spells out. Default targets make no edge."""

    source: str
    event: str
    """"next", or a key of `on`."""
    target: str
    node: Node


class Edges:
    def __init__(self, outlines: dict[str, Outline]) -> None:
        self.found: list[Edge] = []
        self.complete = all(outline.kind for outline in outlines.values())
        """False once an edge could not be read. A step may then only seem unreachable."""
        self._outlines = outlines
        self._targets = dict.fromkeys((*outlines, *TERMINALS))

    def read_on(self, step: Outline) -> Successors:
        if (node := step.fields.get("on")) is None:
            return DEFAULT_SUCCESSORS
        fields = node.fields(*keys.ON)
        self.complete &= isinstance(node.content, dict) and len(fields) == len(node.content)
        targets = {event: self._edge(step, event, entry) for event, entry in fields.items()}
        return structs.replace(DEFAULT_SUCCESSORS, **targets)

    def read_end(self, step: Outline) -> str:
        node = step.fields["end"]
        if terminal := node.choice(TERMINALS, "terminal"):
            self.found.append(Edge(step.id, "next", terminal, node))
        self.complete &= terminal is not None
        return terminal or ""

    def read_next(self, step: Outline, texts: TextReader) -> str | Choice:
        node = step.fields.get("next")
        if node and isinstance(node.content, str):
            return self._edge(step, "next", node)
        if node is None:
            if "next" not in (spelling.nearest(key, ["next"]) for key in step.node.entries() if key not in step.fields):
                step.node.complain(f"the step {step.id!r} needs 'next': a step, or a terminal such as success")
        elif isinstance(node.content, dict) and len(node.content) == 1:
            [(key, targets)] = node.content.items()
            if isinstance(targets.content, dict):
                return self._choice(step, key, targets, texts)
            node.complain("'next' needs the field to route on: {FIELD: {VALUE: TARGET, ...}}")
        else:
            node.complain("'next' must be one target, or a map with one key: {FIELD: {VALUE: TARGET, ...}}")
        self.complete = False
        return ""

    def _choice(self, step: Outline, key: str, node: Node, texts: TextReader) -> Choice:
        expression, shape = texts.expression(node.key or node, _in_full(key, Shape.of(step.result)))
        values = _values(expression, shape, node) if shape else None
        boolean = values is not None and all(isinstance(value, bool) for value in values)
        targets: dict[str, str] = {}
        labels = None if values is None else dict.fromkeys(map(_label, values))
        meant = set()
        for label, entry in node.entries().items():
            if boolean and entry.key and isinstance(entry.key.scalar, bool):
                label = label.lower()
            if label in targets:
                entry.complain_about_key(f"{label!r} is routed twice")
            elif labels is not None and label not in labels:
                entry.complain_about_key(f"{expression} is never {label!r}. {spelling.hint(label, labels)}")
                meant.add(spelling.nearest(label, labels))
            targets[label] = self._edge(step, "next", replace(entry, name=f"the target for {label!r}"))
        if missing := [label for label in labels or () if label not in targets and label not in meant]:
            node.complain(f"every value of {expression} needs a target. Add: {', '.join(missing)}")
        return Choice(expression, boolean, tuple(targets.items()))

    def _edge(self, step: Outline, event: str, node: Node) -> str:
        target = node.choice(self._targets, "step or terminal")
        if target in self._outlines and (parent := self._outlines[target].parent):
            node.complain(f"{target!r} is a branch, so it cannot be a target. Go to its parallel step, {parent!r}")
            target = None
        if target is None:
            self.complete = False
            return ""
        self.found.append(Edge(step.id, event, target, node))
        return target


def routes_on_exit(step: str, successor: str | Choice | None) -> bool:
    if not isinstance(successor, Choice):
        return False
    try:
        references = templates.references(templates.as_template(successor.expression))
    except templates.TemplateError:
        return False
    exits = [(*start, name) for start in (("result",), ("steps", step)) for name in ("passed", "exit_code")]
    return any(reference.path in exits for reference in references)


def _in_full(key: str, result: Shape) -> str:
    """Puts `result.` before a bare field, or before a path that starts at one."""
    parts = [key] if key in result.fields else key.split(".")
    if key in result.fields or (parts[0] not in ROOTS and all(part.isidentifier() for part in parts)):
        return "result" + "".join(f".{part}" if part.isidentifier() else f"[{types.to_text(part)}]" for part in parts)
    return key


def _values(expression: str, shape: Shape, node: Node) -> list[object] | None:
    if templates.lone_reference(templates.as_template(expression)) is None:
        return [True, False]
    if shape.choices is None:
        # A wrong type is unknown too, and has been reported already.
        if shape.schema or not node.place.problems.any:
            node.complain(
                f"{expression} is {shape if shape.schema else 'of no known type'}, and a step routes on a boolean or "
                f"an enum. Declare it as one, or write a condition such as {expression} == VALUE"
            )
        return None
    if shape.optional:
        node.complain(f"{expression} is optional, so it may have no value to route on. Require it, or use a condition")
    return shape.choices


def _label(value: object) -> str:
    return value if isinstance(value, str) else types.to_text(value)
