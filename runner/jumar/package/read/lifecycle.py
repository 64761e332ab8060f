"""An Artifact's states and sources, and the states that a workflow demands of those that it is handed."""

from collections.abc import Collection

from jumar.package.shapes import Schema
from jumar.package.yaml.nodes import Node, entries_of
from jumar_actors.language import sections, spelling, types
from jumar_schemas.snapshot import Artifact, Lists


def read_states(node: Node) -> tuple[tuple[str, ...], Lists]:
    """The states, and for a table of them, those that may follow each."""
    if not isinstance(node.content, dict) or not node.content:
        return _some(node, "'states' needs at least one state") or ("working",), ()
    moves = {state: entry.choices(node.content, "state") for state, entry in node.content.items()}
    reached = [next(iter(moves))]
    for state in reached:
        reached += [each for each in moves[state] if each not in reached]
    if all(len(moves[state]) == len(entry.items()) for state, entry in node.content.items()):
        for state in (each for each in moves if each not in reached):
            node.content[state].complain_about_key(
                f"nothing leads to the state {state!r} from the first, {reached[0]!r}. List it after a state"
            )
    return tuple(moves), tuple(moves.items())


def read_sources(node: Node, artifacts: Collection[str]) -> tuple[tuple[str, ...], Lists]:
    """The Artifacts, and the sections of those from which only a part counts."""
    if not isinstance(node.content, dict):
        return node.choices(artifacts, "Artifact"), ()
    parts = {}
    for name, entry in node.content.items():
        if name not in artifacts:
            entry.complain_about_key(f"unknown Artifact {name!r}. {spelling.hint(name, artifacts)}")
            continue
        if entry.content == "" and entry.is_null:
            entry.complain(f"name the headings of {name!r} that count, or write [] for all of it. A # starts a comment")
        parts[name] = tuple(dict.fromkeys(filter(None, map(_title, entry.items()))))
    return tuple(parts), tuple((name, titles) for name, titles in parts.items() if titles)


def check_sections(nodes: dict[str, Node], artifacts: dict[str, Artifact]) -> None:
    """A misspelt section would silently count as the whole."""
    for name, artifact in artifacts.items():
        for source, _ in artifact.sections:
            if (template := artifacts[source].template) is None:
                continue
            known = sections.digests(template)
            for item in nodes[name].entries()["from"].entries()[source].items():
                if isinstance(title := item.content, str) and (key := sections.key_of(title.lstrip("#"))) not in known:
                    item.complain(f"the template of {source!r} has no heading {title!r}. {spelling.hint(key, known)}")


def read_requires(node: Node | None, inputs: Schema) -> Lists:
    declared, required = inputs["properties"], []
    for name, entry in entries_of(node).items():
        if name not in declared:
            entry.complain_about_key(f"unknown input {name!r}. {spelling.hint(name, declared)}")
        elif declared[name] not in (types.ARTIFACT, {}):
            entry.complain_about_key(f"only an Artifact has a state. Declare the input as {name}: artifact")
        required.append((name, _some(entry, f"say which state {name!r} must be in, as in {name}: approved")))
    return tuple(required)


def _some(node: Node, if_none: str) -> tuple[str, ...]:
    if not node.items() or node.content == {}:
        node.complain(if_none)
        return ()
    return node.choices({item.text() or "" for item in node.items()}, "state")


def _title(node: Node) -> str:
    if (text := node.text()) is None:
        return ""
    if not (title := text.lstrip("#").strip()):
        node.complain("a section needs the text of its heading")
    return title
