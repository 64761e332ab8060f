"""A Role's MCP servers, as each program is given them."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.link import Wire
from jumar_schemas.snapshot import McpServer

START_SECONDS = 120
CALL_SECONDS = 24 * 60 * 60
"""In place of a program's own limit on a call, so that only the step's `timeout` ends one."""
_POLL_SECONDS = 0.1


class ServerState(Wire):
    name: str
    status: str
    error: str | None = None


def prepared(server: McpServer, root: Path, variables: Mapping[str, str], hidden: Iterable[str]) -> McpServer:
    """Programs differ in where they start a server and in what it inherits, so a shell settles both."""
    if server.url:
        return server
    env = {**variables, **dict(server.env)}
    unset = "".join(f"unset {name}; " for name in sorted({*hidden} - env.keys()))
    command = ("/bin/sh", "-c", f'{unset}cd "$0" && exec "$@"', str(root), *server.command)
    return replace(server, command=command, env=tuple(env.items()))


def described(server: McpServer) -> dict[str, Any]:
    """As most programs take it."""
    if server.url:
        return {"type": "http", "url": server.url, "headers": dict(server.headers)}
    return {"type": "stdio", "command": server.command[0], "args": server.command[1:], "env": dict(server.env)}


async def wait_for(servers: Iterable[McpServer], ask: Callable[[], Awaitable[list[ServerState]]]) -> None:
    """For a program that would go on without a server that is slow or has failed."""
    for server in servers:
        unknown = ServerState(server.name, "the agent's program did not take it")
        while (state := next((it for it in await ask() if it.name == server.name), unknown)).status == "pending":
            await anyio.sleep(_POLL_SECONDS)
        if state.status != "connected":
            raise start_error(server.name, state.error or state.status)


def start_error(server: str, said: str) -> AgentError:
    why = f"The MCP server {server!r} did not start: {said.rstrip('.')}. Check it in the Role's `mcp`."
    return AgentError(why, retryable=True)
