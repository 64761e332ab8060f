"""The rules for a parallel step's branches: read-only, independent, and ruled on by a declared join."""

from jumar.package.read.outline import Outline
from jumar.package.read.shapes import Shape
from jumar.package.yaml.nodes import entries_of
from jumar_actors.language import spelling, types
from jumar_schemas.snapshot import Artifact, Join

_FORBIDDEN = {
    "next": "a branch has no 'next'; its parallel step has",
    "on": "a branch has no 'on'. Put it on the parallel step, or write required: false",
    "commit": "a branch is read-only, so it has no 'commit'",
}


def remove_forbidden_keys(branch: Outline) -> None:
    fields = branch.fields
    for key, why in _FORBIDDEN.items():
        if key in fields:
            fields.pop(key).complain_of_key(why)
    if "write" in fields and fields["write"].items():
        fields.pop("write").complain(f"{branch.id!r} is a branch, and a branch is read-only. Remove 'write'")
    if "session" in fields and fields["session"].content == "keep":
        fields.pop("session").complain("a branch always has a fresh session, so it cannot have session: keep")


def read_join(parallel: Outline, outlines: dict[str, Outline]) -> Join:
    node = parallel.fields.get("join")
    if node is None or node.content == "collect":
        return Join("collect", "{}")
    fields = node.fields(("all", "any")) if isinstance(node.content, dict) else {}
    rule = next(iter(fields.values())) if len(fields) == 1 else None
    if rule is None or not isinstance(rule.content, dict) or not rule.content:
        node.complain("'join' must be collect, {all: {FIELD: VALUE}} or {any: {FIELD: VALUE}}")
        return Join("collect", "{}")
    wanted = rule.value()
    for name, entry in rule.content.items():
        for branch in parallel.branches:
            result = Shape.of(outlines[branch].result)
            if (shape := result.get(name)) is None:
                hint = spelling.hint(name, result.fields)
                entry.complain_of_key(f"the result of the branch {branch!r} has no field {name!r}. {hint}")
            elif not shape.admits(wanted[name]):
                entry.complain(f"steps.{branch}.{name} is {shape}, so it is never {types.to_text(wanted[name])}")
    return Join("all" if "all" in fields else "any", types.to_text(wanted))


def check_independent(parallel: Outline, outlines: dict[str, Outline], artifacts: dict[str, Artifact]) -> None:
    owners: dict[tuple[str, str], str] = {}
    for branch in parallel.branches:
        for key, verb in (("set", "set the state"), ("produces", "produce the Artifact")):
            for name, entry in entries_of(outlines[branch].fields.get(key)).items():
                if (other := owners.setdefault((key, name), branch)) != branch:
                    entry.complain_of_key(f"the branches {other!r} and {branch!r} both {verb} {name!r}. Only one may")
                if key == "produces" and name in artifacts and artifacts[name].path is not None:
                    entry.complain_of_key(f"a branch is read-only, so it cannot produce {name!r}, which has a 'path'")
