"""Reads what a `merge` step takes."""

from typing import Any

from jumar.package import keys
from jumar.package.read.outline import Outline
from jumar.package.read.texts import StepReference, TextReader
from jumar.package.yaml.nodes import Node
from jumar_actors.language import spelling, types
from jumar_schemas.snapshot import MergeStep


def read_merge(step: Outline, outlines: dict[str, Outline], texts: TextReader, common: dict[str, Any]) -> MergeStep:
    node, commit = step.fields["merge"], ""
    if message := step.fields.get("commit"):
        if message.scalar is False:
            message.complain("a merge has a commit of its own. Give its message, or remove 'commit'")
        elif message.scalar is not True:
            commit = texts.at("deciding").plus(result=step.result).template(message)
    result = types.to_text(step.result)
    common = common | {"commit": commit, "attempts": 1, "recovery": "restart", "write": ("**",), "result": result}
    known = [name for name, each in outlines.items() if each.isolate or each.is_isolated]
    if isinstance(node.content, dict):
        fields = node.fields(*keys.MERGE_REF)
        ref = texts.template(fields["ref"], may_be_empty=False) if "ref" in fields else ""
        return MergeStep(**common, ref=ref)
    if isinstance(node.content, str) and _is_expression(node.content, texts):
        return MergeStep(**common, select=_selection(node, known, texts))
    if not node.items():
        node.complain("'merge' needs branches, an isolated step, or {ref: TEXT}")
    names = [name for item in node.items() if (name := _source(item, known, outlines, texts))]
    return MergeStep(**common, sources=tuple(names))


def _is_expression(text: str, texts: TextReader) -> bool:
    """Other than a ref that was written bare, such as origin/main or v1.2."""
    root = text.partition(".")[0].partition("[")[0]
    return text == "item" or (root != text and root in texts.names) or any(mark in text for mark in " ([{")


def _source(node: Node, known: list[str], outlines: dict[str, Outline], texts: TextReader) -> str | None:
    if (name := node.text()) in known:
        texts.references.append(StepReference(name, texts.owner, node.place))  # it must be able to run earlier
        return name
    if name in outlines:
        node.complain(
            f"{name!r} is not isolated, so it has no changes of its own to merge. "
            "Name a step with isolate: true, or one of its branches"
        )
    elif name is not None:
        hint = f"{spelling.hint(name, known)} " if known else ""
        node.complain(f"no isolated step or branch is named {name!r}. {hint}For a git ref, write {{ref: {name}}}")
    return None


def _selection(node: Node, known: list[str], texts: TextReader) -> str:
    expression, shape = texts.expression(node)
    one = shape.element if shape and shape.may_be("array") else shape
    if not known:
        node.complain("no step has isolate: true, so there is no branch to merge. For a git ref, write {ref: TEXT}")
    elif one and not (one.may_be("string") or (expression.startswith("changes") and one.may_be("object"))):
        node.complain(f"'merge' needs the ids of branches, but {expression} is {shape}")
    elif one and (extra := [choice for choice in one.choices or () if choice not in known]):
        node.complain(f"{expression} can be {extra[0]!r}, which is not among the isolated branches: {', '.join(known)}")
    return expression
