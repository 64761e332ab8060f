"""Reads a batch file: a YAML or JSON list with one entry for each Delivery."""

from pathlib import Path

from jumar.fleet.packing import Target
from jumar.package.given import Written
from jumar.package.yaml.document import read_document
from jumar.package.yaml.nodes import entries_of, items_of
from jumar.package.yaml.problems import gathering


def read_batch(path: Path, defaults: Target) -> list[Target]:
    """Each entry needs an id, so that a batch that was cut short can be submitted again."""
    targets: dict[str, Target] = {}
    with gathering("invalid_batch") as problems:
        entries = items_of(read_document(path, problems))
        if not entries and not problems.any:
            problems.add(str(path), None, "it lists no Delivery. Write one as: - {id: NAME, repo: URL}")
        for entry in entries:
            needed = ("id",) if defaults.repo else ("id", "repo")
            fields = entry.fields(("id", "repo", "base", "publish", "inputs"), needed)
            inputs = {
                name: Written(node.text() or "") if isinstance(node.content, str) else node.value()
                for name, node in entries_of(fields.pop("inputs", None)).items()
            }
            texts = {key: node.text() or "" for key, node in fields.items()}
            if (delivery := texts.get("id", "")) and delivery.lower() in targets:
                fields["id"].complain(f"the id {delivery!r} stands twice; upper and lower case count as the same")
            targets[delivery.lower()] = Target(
                delivery,
                texts.get("repo", defaults.repo),
                texts.get("base", defaults.base),
                texts.get("publish", defaults.publish),
                {**defaults.inputs, **inputs},
                f"{path}:{entry.place.line}: ",
            )
    return list(targets.values())
