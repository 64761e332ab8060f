"""Roles and their routes."""

from typing import get_args

from jumar.package import keys
from jumar.package.read.files import ShippedFiles
from jumar.package.read.texts import TextOwner, TextReader
from jumar.package.yaml.nodes import Node
from jumar_schemas.snapshot import DEFAULT_ROUTE, EFFORTS, Effort, Role, Route, Skill, Tool

_TOOLS: tuple[Tool, ...] = get_args(Tool)
_DEFAULT_TOOLS: tuple[Tool, ...] = ("read", "edit", "shell")


def read_role(name: str, node: Node, texts: TextReader, shipped: ShippedFiles) -> Role:
    fields = node.fields(*keys.ROLE)
    texts = texts.owned_by(TextOwner("role", name))
    tools, skills, effort = _tools(fields, _DEFAULT_TOOLS), _skills(fields, shipped, ()), _effort(fields)
    routes = []
    for route, entry in (fields["routes"].named("route") if "routes" in fields else {}).items():
        own = entry.fields(*keys.ROUTE)
        prompt = texts.template(texts.not_a_path(own["prompt"])) if "prompt" in own else ""
        routes.append(Route(route, prompt, _tools(own, tools), _skills(own, shipped, skills), _effort(own) or effort))
    return Role(
        name=name,
        prompt=texts.prompt(fields.get("prompt")),
        write=texts.scope(fields["write"]) if "write" in fields else (),
        repo_instructions="repo_instructions" in fields and fields["repo_instructions"].flag(),
        routes=tuple(routes) or (Route(DEFAULT_ROUTE, "", tools, skills, effort),),
    )


def _tools(fields: dict[str, Node], otherwise: tuple[Tool, ...]) -> tuple[Tool, ...]:
    return fields["tools"].choices(_TOOLS, "tool") if "tools" in fields else otherwise


def _effort(fields: dict[str, Node]) -> Effort | None:
    return fields["effort"].choice(EFFORTS, "effort") if "effort" in fields else None


def _skills(fields: dict[str, Node], shipped: ShippedFiles, otherwise: tuple[Skill, ...]) -> tuple[Skill, ...]:
    if "skills" not in fields:
        return otherwise
    return tuple(dict.fromkeys(skill for item in fields["skills"].items() if (skill := shipped.add_skill(item))))
