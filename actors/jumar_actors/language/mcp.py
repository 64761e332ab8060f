"""The variables in an MCP server's texts. A package holds only their names."""

import re
from collections.abc import Container, Mapping

from jumar_schemas.base import Pairs
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import McpServer

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def variables(server: McpServer) -> list[str]:
    texts = (*server.command, server.url or "", *(text for _, text in (*server.env, *server.headers)))
    return [name for text in texts for name in VARIABLE.findall(text)]


def missing(server: McpServer, known: Container[str]) -> Refused | None:
    if name := next((name for name in variables(server) if name not in known), None):
        why = f"The MCP server {server.name!r} needs the variable {name}, which is not set, or is an agent's own key."
        return Refused("credential_missing", f"{why} To fix it: export {name}=...")
    return None


def filled(server: McpServer, values: Mapping[str, str]) -> McpServer:
    def fill(text: str) -> str:
        return VARIABLE.sub(lambda match: values[match[1]], text)

    def fill_each(pairs: Pairs) -> Pairs:
        return tuple((name, fill(text)) for name, text in pairs)

    command, url = tuple(map(fill, server.command)), server.url and fill(server.url)
    return McpServer(server.name, command, fill_each(server.env), url, fill_each(server.headers))
