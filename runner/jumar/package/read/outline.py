"""A first pass over the steps. It finds the kind and result type of each, which any text may need, and the branches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from jumar.package import keys, shapes
from jumar.package.read.resources import Folder
from jumar.package.read.typedefs import read_type
from jumar.package.shapes import Schema
from jumar.package.yaml.nodes import Node
from jumar_actors.language import spelling, types
from jumar_schemas.snapshot import TERMINALS

MAX_STEPS = 1_000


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
    """The key that makes it this kind of step. None if the step is too wrong to be read."""
    fields: dict[str, Node]
    result: Schema
    declared: Schema | None = None
    """A command's `result`, without the fields that every command has."""
    included: Included | None = None
    branches: tuple[str, ...] = ()
    parent: str | None = None
    """The parallel step whose branch this is."""
    isolate: bool = False
    """Its branches or items each have a workspace of their own."""
    is_isolated: bool = False
    """It is a branch of such a step."""

    @property
    def is_read_only_branch(self) -> bool:
        return self.parent is not None and not self.is_isolated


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


def changes_schema(outlines: dict[str, Outline]) -> Schema:
    """The type of `changes`."""
    change = shapes.record({"diff": shapes.STRING, "files": shapes.array(shapes.STRING), "commit": shapes.STRING})
    lists = {name: shapes.array(change) for name, each in outlines.items() if each.isolate and each.kind == "workflow"}
    return shapes.record({name: change for name, each in outlines.items() if each.is_isolated} | lists)


def _outline(name: str, node: Node, folder: Folder, include: Include, has_item: bool) -> Outline:
    if name in TERMINALS:
        node.complain_about_key(f"{name!r} is a terminal, so it cannot be a step's id. Rename the step")
    if (kind := _kind(name, node)) is None:
        return Outline(name, node, None, {}, {})
    syntax = keys.STEP_KINDS[kind]
    known = (kind, *syntax.keys)
    misplaced = [key for key in node.entries() if key not in known and key in keys.STEP_KEYS]
    for key in misplaced:
        owners = " or ".join(repr(other) for other, each in keys.STEP_KINDS.items() if key in each.keys)
        node.entries()[key].complain_about_key(f"{key!r} is not for a step with {kind!r}; it goes with {owners}")
    fields = node.fields((*known, *misplaced), syntax.required)
    fields = {key: entry for key, entry in fields.items() if key in known}
    outline = Outline(name, node, kind, fields, syntax.result or {})
    outline.isolate = "isolate" in fields and fields["isolate"].flag()
    if kind == "run":
        _outline_command(outline, folder)
    elif kind == "workflow":
        outline.included = include(fields["workflow"], folder, has_item or "each" in fields)
        outputs = outline.included.outputs if outline.included else {}
        outline.result = shapes.record({"items": shapes.array(outputs)}) if "each" in fields else outputs
    elif "result" in fields:
        outline.result = read_type(fields["result"], folder)
    return outline


def _kind(name: str, node: Node) -> str | None:
    if not isinstance(node.content, dict):
        node.expected("a step, such as {run: [pytest, -q], next: success}")
        return None
    kinds = [key for key in node.content if key in keys.STEP_KINDS]
    if len(kinds) == 1:
        return kinds[0]
    node.fields(keys.STEP_KEYS)
    if kinds:
        node.complain(f"the step {name!r} has {' and '.join(map(repr, kinds))}, but can be of one kind only. Split it")
    elif not any(spelling.nearest(key, keys.STEP_KEYS) in keys.STEP_KINDS for key in node.content):
        node.complain(f"the step {name!r} needs one of these keys: {', '.join(keys.STEP_KINDS)}")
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
        if branch.kind and not keys.STEP_KINDS[branch.kind].can_be_branch:
            *others, last = (repr(kind) for kind, syntax in keys.STEP_KINDS.items() if syntax.can_be_branch)
            node.complain(f"{name!r} cannot be a branch: only a step with {', '.join(others)} or {last} can")
        elif branch.parent:
            node.complain(f"{name!r} is a branch of {branch.parent!r} already. A branch belongs to one parallel step")
        elif branch.isolate and parallel.isolate:
            branch.fields["isolate"].complain(
                f"changes.{name} cannot be both the branch's and its items'. Move this step into a sub-workflow"
            )
            branch.parent, branch.is_isolated = parallel.id, True
        else:
            branch.parent, branch.is_isolated = parallel.id, parallel.isolate
            parallel.branches += (name,)
            if name == next(iter(outlines)):
                branch.node.complain(f"the first step is the start, so it cannot be a branch. Move {parallel.id!r} up")
    selected = shapes.array(shapes.enum(list(parallel.branches)))
    parallel.result = shapes.record({"passed": shapes.BOOLEAN, "selected": selected})
