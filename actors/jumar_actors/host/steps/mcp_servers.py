"""Fills in the variables of a route's MCP servers, from what a command of that step would get."""

from jumar_actors.host.steps import variables
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.language import mcp
from jumar_schemas.snapshot import McpServer


async def filled(attempt: AttemptContext, servers: tuple[McpServer, ...]) -> tuple[McpServer, ...]:
    """A variable that is not set interrupts the Delivery, and costs it no attempt."""
    visit = attempt.visit
    secrets = visit.frame.graph.roles[visit.step.role or ""].secrets
    values = await variables.of_program(visit.run, visit.frame, visit.step.id, attempt.root, {}, secrets)
    for server in servers:
        if refusal := mcp.missing(server, values):
            raise refusal
    return tuple(mcp.filled(server, values) for server in servers)
