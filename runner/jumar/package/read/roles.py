"""Roles and their routes."""

from msgspec.structs import replace

from jumar.package import keys
from jumar.package.read.declarations import read_secrets
from jumar.package.read.differences import read_difference
from jumar.package.read.files import ShippedFiles
from jumar.package.read.texts import TextOwner, TextReader
from jumar.package.read.tools import read_servers, read_tools
from jumar.package.yaml.nodes import Node, items_of
from jumar_schemas.snapshot import DEFAULT_ROUTE, EFFORTS, Role, Route, Tool

_DEFAULT_TOOLS: tuple[Tool, ...] = ("read", "edit", "shell")


def read_role(name: str, node: Node, texts: TextReader, shipped: ShippedFiles) -> Role:
    fields = node.fields(*keys.ROLE)
    texts = texts.owned_by(TextOwner("role", name))
    default = _route(fields, Route(DEFAULT_ROUTE, "", _DEFAULT_TOOLS, ()), texts, shipped)
    routes = []
    for route, entry in (fields["routes"].named("route") if "routes" in fields else {}).items():
        own = entry.fields(*keys.ROUTE)
        prompt = texts.template(texts.not_a_path(own["prompt"])) if "prompt" in own else ""
        routes.append(_route(own, replace(default, name=route, prompt=prompt), texts, shipped))
    return Role(
        name=name,
        prompt=texts.prompt(fields.get("prompt")),
        write=texts.scope(fields["write"]) if "write" in fields else (),
        repo_instructions="repo_instructions" in fields and fields["repo_instructions"].flag(),
        routes=tuple(routes) or (default,),
        secrets=read_secrets(fields.get("secrets")),
    )


def _route(fields: dict[str, Node], base: Route, texts: TextReader, shipped: ShippedFiles) -> Route:
    """`base`, with the tools, servers, Skills, effort and `differs` that these fields give."""
    skills = [skill for item in items_of(fields.get("skills")) if (skill := shipped.add_skill(item))]
    tools, host_tools = read_tools(fields["tools"]) if "tools" in fields else (base.tools, base.host_tools)
    return replace(
        base,
        tools=tools,
        host_tools=host_tools,
        mcp=read_servers(fields["mcp"]) if "mcp" in fields else base.mcp,
        skills=tuple(dict.fromkeys(skills)) if "skills" in fields else base.skills,
        effort=fields["effort"].choice(EFFORTS, "effort") if "effort" in fields else base.effort,
        differs=read_difference(fields["differs"], texts) if "differs" in fields else base.differs,
    )
