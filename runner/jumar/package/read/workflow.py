"""Reads one workflow: first what gives names their types, then everything that has texts, then the proofs."""

import re
from dataclasses import replace
from typing import NamedTuple

from jumar.package.check import graph
from jumar.package.read import branches, declarations, shapes
from jumar.package.read.files import Layout, read_glob
from jumar.package.read.outline import Include, Outline, outline_steps
from jumar.package.read.resources import Folder
from jumar.package.read.roles import read_role
from jumar.package.read.services import read_env, read_service
from jumar.package.read.shapes import Schema
from jumar.package.read.steps import StepReader
from jumar.package.read.successors import Edges
from jumar.package.read.texts import Texts, Viewer
from jumar.package.yaml.nodes import Node, items_of
from jumar_actors.language import types
from jumar_schemas.snapshot import AgentStep, CommandStep, Role, Step, Workflow

FORMAT = 1
MAX_DECLARED = 256
NAME = "[a-z][a-z0-9_-]{0,63}"

KEYS = (
    *("format", "name", "description", "version", "owner", "inputs", "defaults", "outputs", "state", "artifacts"),
    *("budget", "env", "setup", "services", "files", "scratch", "roles", "steps"),
)
REQUIRED = ("format", "name", "steps")
_AMBIENT = {
    "previous": shapes.record(dict.fromkeys(("step", "event", "error"), shapes.STRING)),
    "delivery": shapes.record(
        dict.fromkeys(("id", "repo", "base", "head", "diff"), shapes.STRING)
        | {"files": {"type": "array", "items": shapes.STRING}}
    ),
}


class Loaded(NamedTuple):
    workflow: Workflow
    outputs: Schema
    writer: str | None
    nesting: int


def read_workflow(node: Node, folder: Folder, include: Include, has_item: bool) -> Loaded | None:
    if (fields := _top_level(node)) is None:
        return None
    inputs, defaults = declarations.read_inputs(fields, folder)
    variables = [declarations.read_variable(name, entry, folder) for name, entry in _named(fields, "state").items()]
    state = {variable.name: types.from_text(variable.type) for variable in variables}
    texts = Texts(folder, {"inputs": inputs}, Viewer("outputs"))
    artifacts = declarations.read_artifacts(_named(fields, "artifacts"), texts)
    outlines = outline_steps(fields["steps"], folder, include, has_item) if "steps" in fields else {}
    texts = texts.plus(
        state=shapes.record(state),
        steps=shapes.record({name: outline.result for name, outline in outlines.items()}),
        artifacts=shapes.record({name: declarations.artifact_schema(one) for name, one in artifacts.items()}),
        **_AMBIENT,
        **({"item": {}} if has_item else {}),
    )

    layout = Layout(folder)
    layout.add_files(fields.get("files"))
    roles = {name: read_role(name, entry, texts, layout) for name, entry in _named(fields, "roles").items()}
    edges = Edges(outlines)
    reader = StepReader(outlines, roles, state, artifacts, edges, texts)
    steps = {name: reader.read(outline) for name, outline in outlines.items() if outline.kind}
    outputs = {
        name: texts.value(entry, {}, f"the output {name!r}") for name, entry in _named(fields, "outputs").items()
    }

    for outline in outlines.values():
        branches.check_independent(outline, outlines, artifacts)
    if outlines:
        graph.prove(outlines, steps, edges, texts.sightings)

    early = texts.only("inputs", "delivery")
    services = tuple(read_service(name, entry, early) for name, entry in _named(fields, "services").items())
    workflow = Workflow(
        name=_name(fields["name"]) if "name" in fields else "",
        inputs=types.to_text({**inputs, "required": [name for name in inputs["required"] if name not in defaults]}),
        defaults=types.to_text(defaults),
        steps=tuple(steps.values()),
        roles=tuple(roles.values()),
        description=texts.verbatim(fields["description"]) if "description" in fields else None,
        version=fields["version"].text() if "version" in fields else None,
        owner=fields["owner"].text() if "owner" in fields else None,
        outputs=tuple((name, source) for name, (source, _) in outputs.items()),
        state=tuple(variables),
        artifacts=tuple(artifacts.values()),
        budget=declarations.read_budget(fields.get("budget")),
        setup=early.commands(fields.get("setup")),
        files=layout.files,
        scratch=tuple(map(_ignore_pattern, items_of(fields.get("scratch")))),
        env=read_env(fields.get("env"), early, services),
        services=services,
    )
    optional = {name for name, (_, shape) in outputs.items() if shape.optional}
    schema = shapes.record({name: shape.schema for name, (_, shape) in outputs.items()}, optional)
    writers = (_writer(workflow.name, step, outlines[name], roles) for name, step in steps.items())
    nesting = max((1 + outline.included.nesting for outline in outlines.values() if outline.included), default=0)
    return Loaded(workflow, schema, next(filter(None, writers), None), nesting)


def _top_level(node: Node) -> dict[str, Node] | None:
    if not isinstance(node.content, dict):
        node.expected("a map with the keys format, name and steps")
        return None
    if (version := node.content.get("format")) and not types.same(version.scalar, FORMAT):
        version.expected(f"{FORMAT}, the only format that this version of Jumar reads")
        if type(version.scalar) is int and version.scalar > FORMAT:
            return None
    return node.fields(KEYS, REQUIRED)


def _named(fields: dict[str, Node], key: str) -> dict[str, Node]:
    entries = fields[key].named(key.removesuffix("s")) if key in fields else {}
    if len(entries) > MAX_DECLARED:
        fields[key].place.refuse(f"{key!r} has more than the limit of {MAX_DECLARED:,} entries")
    return entries


def _name(node: Node) -> str:
    if (name := node.text()) is not None and not re.fullmatch(NAME, name):
        node.complain(f"{name!r} is not a valid name. Use up to 64 of a-z, 0-9, _ and -, and start with a letter")
    return name or ""


def _ignore_pattern(node: Node) -> str:
    """As in a .gitignore, a bare name matches at any depth, and a leading / ties it to the root."""
    if isinstance(node.content, str):
        node = replace(node, content=re.sub(r"^(!?)/", r"\1./", node.content))
    return re.sub(r"^(!?)\./", r"\1/", read_glob(node) or "")


def _writer(workflow: str, step: Step, outline: Outline, roles: dict[str, Role]) -> str | None:
    """The step at or below this one that can change files."""
    if outline.included:
        return outline.included.writer
    if isinstance(step, AgentStep):
        writes = step.write != () and step.role in roles and bool(roles[step.role].write)
    else:
        writes = isinstance(step, CommandStep) and bool(step.write)
    return f"{step.id!r} of {workflow!r}" if writes else None
