"""What a workflow declares at its top level: inputs, state, Artifacts, budget, `env` and services."""

import re
from pathlib import PurePosixPath
from typing import Any

from jumar.package import keys, shapes
from jumar.package.read import lifecycle
from jumar.package.read.resources import Folder
from jumar.package.read.texts import TextReader
from jumar.package.read.typedefs import read_record, read_type, read_value
from jumar.package.shapes import Schema
from jumar.package.yaml.nodes import Node, check_id, entries_of, items_of
from jumar_actors.language import spelling, templates, types
from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import Artifact, Budget, Command, Service, Variable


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
            entry.complain_about_key(f"unknown input {name!r}. {spelling.hint(name, declared)}")
    required = [name for name in declared if name in schema["required"] or name in defaults]
    return {**schema, "required": required}, defaults


def read_variable(name: str, node: Node, folder: Folder) -> Variable:
    fields = node.fields(*keys.VARIABLE)
    schema = read_type(fields["type"], folder) if "type" in fields else {}
    initial = read_value(fields["initial"], schema, f"the initial value of {name!r}") if "initial" in fields else None
    return Variable(name, types.to_text(schema), types.to_text(initial))


def read_artifacts(entries: dict[str, Node], texts: TextReader) -> dict[str, Artifact]:
    artifacts = {}
    paths: dict[PurePosixPath, str] = {}
    for name, node in entries.items():
        fields = node.fields(*keys.ARTIFACT)
        states, moves = lifecycle.read_states(fields["states"]) if "states" in fields else (("working",), ())
        sources, sections = lifecycle.read_sources(fields["from"], entries) if "from" in fields else ((), ())
        artifacts[name] = artifact = Artifact(
            name=name,
            states=states,
            moves=moves,
            sources=sources,
            sections=sections,
            path=_path(fields["path"], texts) if "path" in fields else None,
            template=texts.verbatim(texts.not_a_path(fields["template"])) if "template" in fields else None,
        )
        if artifact.path and (other := paths.setdefault(PurePosixPath(artifact.path), name)) != name:
            fields["path"].complain(f"the Artifact {other!r} has this path too. Give each its own file")
    lifecycle.check_sections(entries, artifacts)
    return artifacts


def artifact_schema(artifact: Artifact) -> Schema:
    return shapes.record({**types.ARTIFACT["properties"], "state": shapes.enum(list(artifact.states))})


def read_budget(node: Node | None) -> Budget:
    fields = node.fields(*keys.BUDGET) if node else {}
    if "cost" in fields and fields["cost"].scalar == 0:
        fields["cost"].expected("more than zero")
    return Budget(
        tokens=fields["tokens"].count() if "tokens" in fields else None,
        cost=fields["cost"].amount() if "cost" in fields else None,
        time=fields["time"].duration() if "time" in fields else None,
    )


def read_env(node: Node | None, texts: TextReader, services: tuple[Service, ...] = ()) -> Pairs:
    ports = {service.port_variable: service.name for service in services}
    for name, entry in (entries := entries_of(node)).items():
        if not re.fullmatch(keys.ENV_NAME, name):
            entry.complain_about_key(f"{name!r} is not a valid variable name. Use letters, digits and _")
        elif name in ports:
            entry.complain_about_key(
                f"{name} is the free port that the service {ports[name]!r} is given. Remove it here"
            )
    return tuple((name, texts.template(entry)) for name, entry in entries.items())


def read_secrets(node: Node | None) -> tuple[str, ...]:
    named = []
    for item in items_of(node):
        if (text := item.text()) is None:
            continue
        if not re.fullmatch(keys.SECRET, text):
            # The text is left out of the message, since it may be the secret itself.
            item.complain("'secrets' takes names of variables, such as GH_TOKEN, and paths that start with ~/ or /")
        named.append(text)
    return tuple(dict.fromkeys(named))


def read_withheld(node: Node | None) -> tuple[str, ...]:
    for item in items_of(node):
        if (text := item.text()) is not None and not re.fullmatch(keys.ENV_NAME, text):
            item.complain("'withhold' takes names of variables, such as GH_TOKEN")
    return tuple(dict.fromkeys(item.text() or "" for item in items_of(node)))


def read_service(name: str, node: Node, texts: TextReader) -> Service:
    fields = node.fields(*keys.SERVICE)
    run, ready = (texts.command(fields[key]) if key in fields else None for key in ("run", "ready"))
    return Service(name, run or Command(), ready, fields["restart"].flag() if "restart" in fields else None)


def file_path_problem(path: str) -> str | None:
    """Why this cannot name a file in a repository."""
    parts = PurePosixPath(path).parts
    if not parts or path.endswith("/"):
        return f"{path!r} must name a file, such as docs/design.md"
    if path.startswith(("/", "~/")) or ".." in parts or ".git" in map(str.lower, parts):
        return f"{path!r} must lie in the repository, outside .git. Write it from the root, such as docs/design.md"
    return f"{path!r} has a backslash. Separate folders with /" if "\\" in path else None


def _path(node: Node, texts: TextReader) -> str:
    if (path := node.text()) is None:
        return ""
    if templates.is_constant(path) and (why := file_path_problem(path)):
        node.complain(why)
    return texts.template(node)
