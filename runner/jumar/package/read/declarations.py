"""What a workflow declares at its top level: inputs, state, Artifacts and budget."""

from pathlib import PurePosixPath
from typing import Any

from jumar.package.check.graph import cycle_through
from jumar.package.read import shapes
from jumar.package.read.resources import Folder
from jumar.package.read.shapes import Schema
from jumar.package.read.texts import Texts
from jumar.package.read.typedefs import read_record, read_type, read_value
from jumar.package.yaml.nodes import Node, check_id, entries_of
from jumar_actors.language import spelling, templates, types
from jumar_schemas.snapshot import Artifact, Budget, Variable


def read_inputs(fields: dict[str, Node], folder: Folder) -> tuple[Schema, dict[str, Any]]:
    """The inputs as a workflow sees them, and their defaults."""
    entries = entries_of(fields.get("inputs"))
    for key, entry in entries.items():
        check_id(entry, key.removesuffix("?"), "input")
    schema = read_record(entries, folder)
    declared, defaults = schema["properties"], {}
    for name, entry in entries_of(fields.get("defaults")).items():
        if name in declared:
            defaults[name] = read_value(entry, declared[name], f"the default of {name!r}")
        else:
            entry.complain_of_key(f"unknown input {name!r}. {spelling.hint(name, declared)}")
    return {
        **schema,
        "required": [name for name in declared if name in schema["required"] or name in defaults],
    }, defaults


def read_variable(name: str, node: Node, folder: Folder) -> Variable:
    fields = node.fields(("type", "initial"), ("type", "initial"))
    schema = read_type(fields["type"], folder) if "type" in fields else {}
    initial = read_value(fields["initial"], schema, f"the initial value of {name!r}") if "initial" in fields else None
    return Variable(name, types.to_text(schema), types.to_text(initial))


def read_artifacts(entries: dict[str, Node], texts: Texts) -> dict[str, Artifact]:
    artifacts = {}
    paths: dict[PurePosixPath, str] = {}
    for name, node in entries.items():
        fields = node.fields(("path", "template", "states", "from"))
        artifacts[name] = artifact = Artifact(
            name=name,
            states=_states(fields["states"]) if "states" in fields else ("working",),
            sources=fields["from"].choices(entries, "Artifact") if "from" in fields else (),
            path=_path(fields["path"], texts) if "path" in fields else None,
            template=texts.verbatim(texts.not_a_path(fields["template"])) if "template" in fields else None,
        )
        if artifact.path and (other := paths.setdefault(PurePosixPath(artifact.path), name)) != name:
            fields["path"].complain(f"the Artifact {other!r} has this path too. Give each its own file")
    sources = {name: artifact.sources for name, artifact in artifacts.items()}
    for name, node in entries.items():
        if cycle := cycle_through(name, sources):
            node.entries()["from"].complain(f"an Artifact cannot derive from itself: {' -> '.join(cycle)}")
            del sources[name]
    return artifacts


def artifact_schema(artifact: Artifact) -> Schema:
    return shapes.record({**types.ARTIFACT["properties"], "state": shapes.enum(list(artifact.states))})


def read_budget(node: Node | None) -> Budget:
    fields = node.fields(("tokens", "cost", "time")) if node else {}
    if "cost" in fields and fields["cost"].scalar == 0:
        fields["cost"].expected("more than zero")
    return Budget(
        tokens=fields["tokens"].count() if "tokens" in fields else None,
        cost=fields["cost"].amount() if "cost" in fields else None,
        time=fields["time"].duration() if "time" in fields else None,
    )


def file_path_problem(path: str) -> str | None:
    """Why this cannot name a file in a repository."""
    parts = PurePosixPath(path).parts
    if not parts or path.endswith("/"):
        return f"{path!r} must name a file, such as docs/design.md"
    if path.startswith(("/", "~/")) or ".." in parts or ".git" in map(str.lower, parts):
        return f"{path!r} must lie in the repository, outside .git. Write it from the root, such as docs/design.md"
    return f"{path!r} has a backslash. Separate folders with /" if "\\" in path else None


def _path(node: Node, texts: Texts) -> str:
    if (path := node.text()) is None:
        return ""
    if templates.is_constant(path) and (why := file_path_problem(path)):
        node.complain(why)
    return texts.template(node)


def _states(node: Node) -> tuple[str, ...]:
    if not node.items():
        node.complain("'states' needs at least one state")
    return node.choices({item.text() or "" for item in node.items()}, "state") or ("working",)
