"""The variables that a package's MCP servers name."""

import re
from collections.abc import Iterable, Iterator

from jumar_actors.language import mcp
from jumar_actors.system.environment import is_secret_name, shell
from jumar_schemas.snapshot import Definition, McpServer

_OF_EACH_STEP = ("JUMAR_DELIVERY", "JUMAR_STEP", "JUMAR_PACKAGE", "PWD")
_SIGNS_IN = re.compile("(auth|authorization|cookie)$", re.IGNORECASE)


def check_variables(definition: Definition, servers: Iterable[McpServer], keys: Iterable[str]) -> None:
    """Raises `Refused` for one that will not be set. What a `setup` sets is known only once it has run."""
    if any(workflow.setup for workflow in definition.workflows):
        return
    known = {*shell()}.difference(keys).union(_OF_EACH_STEP)
    for workflow in definition.workflows:
        known.update(dict(workflow.env), (service.port_variable for service in workflow.services))
    for server in servers:
        if refusal := mcp.missing(server, known):
            raise refusal


def secret_variables(definition: Definition) -> Iterator[str]:
    """Those that go where a token goes, whatever their own names."""
    routes = (route for workflow in definition.workflows for role in workflow.roles for route in role.routes)
    for server in (server for route in routes for server in route.mcp):
        for name, text in (*server.env, *server.headers):
            if is_secret_name(name.replace("-", "_")) or _SIGNS_IN.search(name):
                yield from mcp.VARIABLE.findall(text)
