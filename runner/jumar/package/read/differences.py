"""The rule that a route's agent must differ from another Role's."""

from collections.abc import Iterable

from jumar.package import keys
from jumar.package.read.texts import TextReader
from jumar.package.yaml.nodes import Node, entries_of, items_of
from jumar_actors.language import spelling, templates
from jumar_schemas.snapshot import ASPECTS, Difference, Workflow


def read_difference(node: Node, texts: TextReader) -> Difference | None:
    if not isinstance(node.content, dict):
        node.expected("a map such as {from: engineer, in: model}")
        return None
    fields = node.fields(*keys.DIFFERS)
    for key in ("from", "in"):
        if key in fields and not fields[key].items():
            fields[key].expected("a Role" if key == "from" else "provider or model")
    required, only_if = True, None
    if (given := fields.get("required")) and isinstance(given.scalar, bool):
        required = given.scalar
    elif given:
        only_if = _boolean_input(given, texts)
    return Difference(
        others=tuple(dict.fromkeys(item.text() or "" for item in items_of(fields.get("from")))),
        aspects=fields["in"].choices(ASPECTS, "thing to differ in") if "in" in fields else (),
        required=required,
        only_if=only_if,
    )


def check_differences(nodes: Iterable[Node], workflows: Iterable[Workflow]) -> None:
    """Roles are bound by name over the whole package, so `from` may name one of any of its workflows."""
    roles = [role for workflow in workflows for role in workflow.roles]
    known = [name for role in roles for name in (role.name, *(f"{role.name}.{each.name}" for each in role.routes))]
    for node in nodes:
        for name, role in entries_of(node.entries().get("roles")).items():
            routes = entries_of(role.entries().get("routes"))
            for route, owner in ((None, role), *routes.items()):
                # A Role's own rule holds for each of its routes that has none.
                bound = [route] if route else [each for each in routes if "differs" not in routes[each].entries()]
                own = {name, *(f"{name}.{each}" for each in (bound if routes else ["default"]))}
                for item in items_of(entries_of(owner.entries().get("differs")).get("from")):
                    if (other := item.text()) in own:
                        item.complain(f"{other!r} cannot differ from itself. Name another Role, or another route")
                    elif other is not None and other not in known:
                        hints = [each for each in known if not each.endswith(".default")]
                        item.complain(f"unknown Role or route {other!r}. {spelling.hint(other, hints)}")


def _boolean_input(node: Node, texts: TextReader) -> str | None:
    if isinstance(node.content, str) and "inputs." in node.content:
        expression, shape = texts.only("inputs").expression(node)
        if not shape:
            return None
        path = templates.lone_reference(templates.as_template(expression)) or ()
        if len(path) == 2 and shape.may_be("boolean"):
            return path[1]
    node.expected("true, false or a boolean input such as inputs.strict")
    return None
