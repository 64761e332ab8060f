"""The variables in an MCP server's texts. A package holds only their names."""

import re
from collections.abc import Mapping

from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import McpServer

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def variables(server: McpServer) -> list[str]:
    texts = (*server.command, server.url or "", *(text for _, text in (*server.env, *server.headers)))
    return [name for text in texts for name in VARIABLE.findall(text)]


def filled(server: McpServer, values: Mapping[str, str]) -> McpServer:
    def fill(text: str) -> str:
        return VARIABLE.sub(lambda match: values[match[1]], text)

    def fill_each(pairs: Pairs) -> Pairs:
        return tuple((name, fill(text)) for name, text in pairs)

    command, url = tuple(map(fill, server.command)), server.url and fill(server.url)
    return McpServer(server.name, command, fill_each(server.env), url, fill_each(server.headers))
