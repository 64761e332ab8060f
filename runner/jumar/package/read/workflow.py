"""Reads one workflow: first the declarations that give names their types, then everything that has templates."""

import re
from dataclasses import replace
from typing import NamedTuple

from jumar.package import keys, shapes
from jumar.package.read import declarations
from jumar.package.read.files import ShippedFiles, read_glob
from jumar.package.read.lifecycle import read_requires
from jumar.package.read.outline import Include, Included, Outline, changes_schema, outline_steps
from jumar.package.read.resources import Folder
from jumar.package.read.roles import read_role
from jumar.package.read.steps import StepReader
from jumar.package.read.successors import Edges
from jumar.package.read.texts import StepReference, TextOwner, TextReader
from jumar.package.yaml.nodes import Node, items_of
from jumar_actors.language import types
from jumar_schemas.snapshot import Role, Step, Workflow

MAX_DECLARED = 256

_AMBIENT = {
    "previous": shapes.record(dict.fromkeys(("step", "event", "error"), shapes.STRING)),
    "delivery": shapes.record(
        dict.fromkeys(("id", "repo", "base", "head", "diff"), shapes.STRING)
        | {name: {"type": "array", "items": shapes.STRING} for name in ("files", "told")}
    ),
}


class LoadedWorkflow(NamedTuple):
    workflow: Workflow
    included: Included
    """Its position is for the loader to set."""
    outlines: dict[str, Outline]
    edges: Edges
    references: list[StepReference]
    artifact_nodes: dict[str, Node]


def read_workflow(node: Node, folder: Folder, include: Include, has_item: bool) -> LoadedWorkflow | None:
    if (fields := _top_level(node)) is None:
        return None
    inputs, defaults = declarations.read_inputs(fields, folder)
    variables = [declarations.read_variable(name, entry, folder) for name, entry in _named(fields, "state").items()]
    state = {variable.name: types.from_text(variable.type) for variable in variables}
    texts = TextReader(folder, {"inputs": inputs}, TextOwner("outputs"))
    artifact_nodes = _named(fields, "artifacts")
    artifacts = declarations.read_artifacts(artifact_nodes, texts)
    outlines = outline_steps(fields["steps"], folder, include, has_item) if "steps" in fields else {}
    texts = texts.plus(
        state=shapes.record(state),
        steps=shapes.record({name: outline.result for name, outline in outlines.items()}),
        artifacts=shapes.record({name: declarations.artifact_schema(one) for name, one in artifacts.items()}),
        changes=changes_schema(outlines),
        **_AMBIENT,
        **({"item": {}} if has_item else {}),
    )

    shipped = ShippedFiles(folder)
    shipped.add_files(fields.get("files"))
    roles = {name: read_role(name, entry, texts, shipped) for name, entry in _named(fields, "roles").items()}
    edges = Edges(outlines)
    reader = StepReader(outlines, roles, state, artifacts, edges, texts)
    steps = {name: reader.read(outline) for name, outline in outlines.items() if outline.kind}
    outputs = {
        name: texts.value(entry, {}, f"the output {name!r}") for name, entry in _named(fields, "outputs").items()
    }

    early = texts.only("inputs", "delivery")
    services = tuple(
        declarations.read_service(name, entry, early) for name, entry in _named(fields, "services").items()
    )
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
        files=shipped.files,
        scratch=tuple(map(_ignore_pattern, items_of(fields.get("scratch")))),
        keep=tuple(map(_ignore_pattern, items_of(fields.get("keep")))),
        env=declarations.read_env(fields.get("env"), early, services),
        services=services,
        withhold=declarations.read_withheld(fields.get("withhold")),
        requires=read_requires(fields.get("requires"), inputs),
    )
    optional = {name for name, (_, shape) in outputs.items() if shape.optional}
    schema = shapes.record({name: shape.schema for name, (_, shape) in outputs.items()}, optional)
    writers = (_writer(workflow.name, step, outlines[name], roles) for name, step in steps.items())
    nesting = max((1 + outline.included.nesting for outline in outlines.values() if outline.included), default=0)
    included = Included(0, types.from_text(workflow.inputs), schema, next(filter(None, writers), None), nesting)
    return LoadedWorkflow(workflow, included, outlines, edges, texts.references, artifact_nodes)


def _top_level(node: Node) -> dict[str, Node] | None:
    if not isinstance(node.content, dict):
        node.expected("a map with the keys format, name and steps")
        return None
    if (version := node.content.get("format")) and not types.same(version.scalar, keys.FORMAT):
        version.expected(f"{keys.FORMAT}, the only format that this version of Jumar reads")
        if type(version.scalar) is int and version.scalar > keys.FORMAT:
            return None
    return node.fields(*keys.WORKFLOW)


def _named(fields: dict[str, Node], key: str) -> dict[str, Node]:
    entries = fields[key].named(key.removesuffix("s")) if key in fields else {}
    if len(entries) > MAX_DECLARED:
        fields[key].place.refuse(f"{key!r} has more than the limit of {MAX_DECLARED:,} entries")
    return entries


def _name(node: Node) -> str:
    if (name := node.text()) is not None and not re.fullmatch(keys.NAME, name):
        node.complain(f"{name!r} is not a valid name. Use up to 64 of a-z, 0-9, _ and -, and start with a letter")
    return name or ""


def _ignore_pattern(node: Node) -> str:
    """As in a .gitignore, a bare name matches at any depth, and a leading / ties it to the root."""
    if isinstance(node.content, str):
        node = replace(node, content=re.sub(r"^(!?)/", r"\1./", node.content))
    return re.sub(r"^(!?)\./", r"\1/", read_glob(node) or "")


def _writer(workflow: str, step: Step, outline: Outline, roles: dict[str, Role]) -> str | None:
    """The step at or below this one that can change files."""
    if outline.isolate or outline.is_isolated:
        return None
    if outline.included:
        return outline.included.writer
    writes = (step.write != () and bool(roles[step.role].write)) if step.role else bool(step.write)
    return f"{step.id!r} of {workflow!r}" if writes else None
