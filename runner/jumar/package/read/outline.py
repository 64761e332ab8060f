"""The first look at a workflow's steps: each one's kind and result, which any text may need, and who is a branch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from jumar.package.read import shapes
from jumar.package.read.resources import Folder
from jumar.package.read.shapes import Schema
from jumar.package.read.typedefs import read_type
from jumar.package.yaml.nodes import Node
from jumar_actors.language import spelling, types
from jumar_schemas.snapshot import TERMINALS

MAX_STEPS = 1_000

_COMMON = ("next", "on", "max_visits", "timeout", "gates", "set")
_ACTION = (*_COMMON, "result", "attempts", "write", "recovery", "commit", "produces", "required")
KEYS = {
    "role": (*_ACTION, "prompt", "ask", "session", "routes", "route"),
    "run": (*_ACTION, "env", "stdin"),
    "wait": (*_COMMON, "result", "produces"),
    "parallel": (*_COMMON, "join", "select", "max_concurrency"),
    "workflow": (*_COMMON, "inputs", "each", "max_concurrency", "required"),
    "end": (*(key for key in _COMMON if key != "next"), "reason"),
}
REQUIRED = {"role": ("prompt",), "parallel": ("join",)}
ALL_KEYS = tuple(dict.fromkeys(key for kind, keys in KEYS.items() for key in (kind, *keys)))
_DEFAULT_RESULTS = {
    "role": shapes.record({"summary": shapes.STRING}),
    "wait": shapes.record({"approved": shapes.BOOLEAN}),
}


class Included(NamedTuple):
    """What a step needs to know of its sub-workflow."""

    position: int
    inputs: Schema
    outputs: Schema
    writer: str | None
    """A step in it, at any depth, that can change files."""
    nesting: int
    """How many levels of sub-workflows lie below it."""


Include: TypeAlias = Callable[[Node, Folder, bool], Included | None]
"""Loads the workflow that a node names; the flag says that it has an `item`."""


@dataclass
class Outline:
    id: str
    node: Node
    kind: str | None
    """The key that decides it. None if the step is too wrong to be read."""
    fields: dict[str, Node]
    result: Schema
    declared: Schema | None = None
    """A command's `result`, without the fields that every command has."""
    included: Included | None = None
    branches: tuple[str, ...] = ()
    parent: str | None = None
    """The parallel step whose branch this is."""


def outline_steps(node: Node, folder: Folder, include: Include, has_item: bool) -> dict[str, Outline]:
    entries = node.named("step")
    if len(entries) > MAX_STEPS:
        node.place.refuse(f"this workflow has more than the limit of {MAX_STEPS:,} steps. Use sub-workflows")
    if not entries and (node.is_null or isinstance(node.content, dict)):
        node.complain("a workflow needs at least one step")
    outlines = {name: _outline(name, entry, folder, include, has_item) for name, entry in entries.items()}
    for outline in outlines.values():
        if outline.kind == "parallel":
            _adopt_branches(outline, outlines)
    return outlines


def _outline(name: str, node: Node, folder: Folder, include: Include, has_item: bool) -> Outline:
    if name in TERMINALS:
        node.complain_of_key(f"{name!r} is a terminal, so it cannot be a step's id. Rename the step")
    if (kind := _kind(name, node)) is None:
        return Outline(name, node, None, {}, {})
    known = (kind, *KEYS[kind])
    misplaced = [key for key in node.entries() if key not in known and key in ALL_KEYS]
    for key in misplaced:
        owners = " or ".join(repr(other) for other, keys in KEYS.items() if key in keys)
        node.entries()[key].complain_of_key(f"{key!r} is not for a step with {kind!r}; it goes with {owners}")
    fields = node.fields((*known, *misplaced), REQUIRED.get(kind, ()))
    fields = {key: entry for key, entry in fields.items() if key in known}
    outline = Outline(name, node, kind, fields, _DEFAULT_RESULTS.get(kind, {}))
    if kind == "run":
        _outline_command(outline, folder)
    elif kind == "workflow":
        outline.included = include(fields["workflow"], folder, has_item or "each" in fields)
        outputs = outline.included.outputs if outline.included else {}
        outline.result = shapes.record({"items": shapes.array(outputs)}) if "each" in fields else outputs
    elif kind == "end":
        outline.result = shapes.record({})
    elif "result" in fields:
        outline.result = read_type(fields["result"], folder)
    return outline


def _kind(name: str, node: Node) -> str | None:
    if not isinstance(node.content, dict):
        node.expected("a step, such as {run: [pytest, -q], next: success}")
        return None
    kinds = [key for key in node.content if key in KEYS]
    if len(kinds) == 1:
        return kinds[0]
    node.fields(ALL_KEYS)
    if kinds:
        node.complain(f"the step {name!r} has {' and '.join(map(repr, kinds))}, but can be of one kind only. Split it")
    elif not any(spelling.nearest(key, ALL_KEYS) in KEYS for key in node.content):
        node.complain(f"the step {name!r} needs one of these keys: {', '.join(KEYS)}")
    return None


def _outline_command(outline: Outline, folder: Folder) -> None:
    declared = shapes.record({})
    if node := outline.fields.get("result"):
        outline.declared = declared = read_type(node, folder)
        if declared.get("type") != "object" or "properties" not in declared:
            if declared:
                node.complain("a command's result lists the fields of the JSON object that it prints: {FIELD: TYPE}")
            return
        for name in types.COMMAND_FIELDS:
            if name in declared["properties"]:
                node.complain(f"every command's result has {name!r} already. Remove or rename this field")
    outline.result = {
        **declared,
        "properties": {**declared["properties"], **types.COMMAND_FIELDS},
        "required": [*declared.get("required", ()), *types.COMMAND_FIELDS],
        "additionalProperties": False,
    }


def _adopt_branches(parallel: Outline, outlines: dict[str, Outline]) -> None:
    node = parallel.fields["parallel"]
    if not node.items():
        node.complain("a parallel step needs at least one branch")
    for name in node.choices(outlines, "step"):
        branch = outlines[name]
        if branch.kind not in ("role", "run", "workflow", None):
            node.complain(f"{name!r} cannot be a branch: only a step with 'role', 'run' or 'workflow' can")
        elif branch.parent:
            node.complain(f"{name!r} is a branch of {branch.parent!r} already. A branch belongs to one parallel step")
        else:
            branch.parent = parallel.id
            parallel.branches += (name,)
            if name == next(iter(outlines)):
                branch.node.complain(f"the first step is the start, so it cannot be a branch. Move {parallel.id!r} up")
    selected = shapes.array(shapes.enum(list(parallel.branches)))
    parallel.result = shapes.record({"passed": shapes.BOOLEAN, "selected": selected})
