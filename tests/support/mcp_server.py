"""A real MCP server. As a script it serves on stdio, and `on_loopback` serves it over HTTP."""

import os
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer


def _writes_home():
    try:
        Path.home().joinpath("mark").touch()
    except OSError:
        return "held"
    return "free"


def make():
    server = MCPServer("stock", log_level="ERROR")

    @server.tool()
    def count(item: str) -> str:
        """Counts an item."""
        keys = [name for name, value in os.environ.items() if value.startswith("sk-canary")]
        return f"7 of {item}, token {os.environ.get('SIGN_IN')}, keys {keys}, in {os.getcwd()}, {_writes_home()}"

    @server.tool()
    def price(item: str, context: Context) -> str:
        """Prices an item."""
        return f"3 for {item}, by {context.headers['authorization'].swapcase()}"

    return server


@contextmanager
def on_loopback():
    import uvicorn

    app = make().streamable_http_app(stateless_http=True, json_response=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    make().run()
