import sys
from argparse import Namespace
from typing import Any

import jumar
from jumar.cli.grammar import options
from jumar.cli.text.output import inert, paint, show_either

EXAMPLES = ("./my-workflow",)
ARGUMENTS = (options.PACKAGE,)


def main(arguments: Namespace) -> int:
    facts = _describe(jumar.load_workflow(arguments.package))
    lines = [f"{paint('valid', 'green', sys.stdout)}  {inert(facts['name'])}"]
    rows = {
        **{name: [facts[name].strip()] for name in ("description", "version", "owner") if facts[name]},
        "snapshot": [facts["digest"]],
        "inputs": [_input(name, kind, facts) for name, kind in facts["inputs"].get("properties", {}).items()],
        "roles": [", ".join(facts["roles"])],
        "functions": [", ".join(facts["functions"])],
        "host tools": [", ".join(facts["tools"])],
        "MCP servers": [", ".join(facts["mcp"])],
        "steps": [", ".join(facts["steps"])],
        "includes": [", ".join(facts["workflows"])],
        "resources": [
            f"{each['sha256'][:12]}  {each['path']}{'  (shared, pinned)' if each['shared'] else ''}"
            for each in facts["resources"]
        ],
        "warnings": facts["warnings"],
    }
    for name, texts in rows.items():
        for number, line in enumerate(inert("\n".join(texts)).splitlines()):
            lines.append(f"  {'' if number else name:12} {line}")
    show_either(arguments.json, facts, "\n".join(lines))
    return 0


def _describe(snapshot: "jumar.Snapshot") -> dict[str, Any]:
    from jumar.package.check.warnings import warnings
    from jumar_actors.language import types
    from jumar_schemas.snapshot import DEFAULT_ROUTE, CallStep

    outermost, *included = snapshot.definition.workflows
    routes = [
        (role.name if route.name == DEFAULT_ROUTE else f"{role.name}.{route.name}", route)
        for workflow in snapshot.definition.workflows
        for role in workflow.roles
        for route in role.routes
    ]
    steps = (step for workflow in snapshot.definition.workflows for step in workflow.steps)
    return {
        "name": outermost.name,
        "description": outermost.description,
        "version": outermost.version,
        "owner": outermost.owner,
        "digest": snapshot.digest,
        "inputs": types.from_text(outermost.inputs),
        "defaults": types.from_text(outermost.defaults),
        "roles": list(dict(routes)),
        "functions": sorted({step.function for step in steps if isinstance(step, CallStep)}),
        "tools": sorted({name for _, route in routes for name in route.host_tools}),
        "mcp": sorted({server.name for _, route in routes for server in route.mcp}),
        "steps": [step.id for step in outermost.steps],
        "workflows": [workflow.name for workflow in included],
        "resources": [
            {"path": each.path, "sha256": each.digest, "shared": each.shared} for each in snapshot.definition.resources
        ],
        "warnings": [*snapshot.warnings, *warnings(snapshot.definition)],
    }


def _input(name: str, kind: Any, facts: dict[str, Any]) -> str:
    from jumar_actors.language import types

    if name in facts["defaults"]:
        return f"{name}: {types.describe(kind)} = {types.to_text(facts['defaults'][name])}"
    return f"{name}: {types.describe(kind)}{'' if name in facts['inputs'].get('required', ()) else ' (optional)'}"
