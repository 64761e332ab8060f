"""An MCP server on stdio that offers Jumar's own tools to an agent. Its first argument is a JSON file that lists them.

It only acknowledges a call: an adapter learns the arguments from the agent's events or, where those do not tell, from
the file that a second argument names. A call of the embedding program's tool it passes on, to `host_tools.py`. It runs
as a script, on the standard library alone.

For Gemini CLI it is also a command. A third argument is then `--list`, or the name of the tool to call.
"""

import json
import sys
import threading
from typing import Any

PROTOCOL_VERSION = "2025-06-18"


def respond(tools: dict[str, Any], method: str, params: Any) -> dict[str, Any] | None:
    """None leaves the request unanswered."""
    match method:
        case "initialize":
            about = {"name": "jumar", "version": "1"}
            return {"result": {"protocolVersion": PROTOCOL_VERSION, "capabilities": {"tools": {}}, "serverInfo": about}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            listed = [
                {"name": name, "description": tool["description"], "inputSchema": tool["schema"]}
                for name, tool in tools.items()
            ]
            return {"result": {"tools": listed}}
        case "tools/call" if params["name"] in tools:
            text, failed = _reply(tools[params["name"]], params.get("arguments") or {})
            return (
                None if text is None else {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
            )
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve(listing: str, calls: str | None = None) -> None:
    tools, writing = _read(listing), threading.Lock()

    def answer(message: Any) -> None:
        if response := respond(tools, message.get("method"), message.get("params")):
            with writing:
                print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **response}), flush=True)

    for line in sys.stdin.buffer:
        message = json.loads(line)
        if calls and message.get("method") == "tools/call":
            with open(calls, "ab") as file:
                file.write(line)
        if "id" in message:
            # On a thread, so that a slow tool holds up no other call.
            threading.Thread(target=answer, args=(message,)).start()


def run_once(listing: str, calls: str, name: str) -> None:
    tools = _read(listing)
    if name == "--list":
        listed = [
            {"name": name, "description": tool["description"], "parametersJsonSchema": tool["schema"]}
            for name, tool in tools.items()
        ]
        print(json.dumps(listed))
        return
    arguments = json.load(sys.stdin.buffer)
    with open(calls, "a") as file:
        file.write(json.dumps({"params": {"name": name, "arguments": arguments}}) + "\n")
    text, failed = _reply(tools[name], arguments)
    sys.stdout.buffer.write(f"{'Error: ' if failed else ''}{text}\n".encode())


def _reply(tool: dict[str, Any], arguments: Any) -> tuple[str | None, bool]:
    """Its text, and whether the call failed."""
    if not tool["relay"]:
        return tool["reply"], False
    import socket

    port, token = tool["relay"]
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as incoming:
            connection.sendall(f"{token}{json.dumps([tool['name'], arguments])}\n".encode())
            text, failed = json.load(incoming)
    except (OSError, ValueError) as error:
        return f"The tool could not be reached ({error}).", True
    return text, failed


def _read(listing: str) -> dict[str, Any]:
    with open(listing, "rb") as file:
        return {tool["name"]: tool for tool in json.load(file)}


if __name__ == "__main__":
    if len(sys.argv) > 3:
        run_once(*sys.argv[1:])
    else:
        serve(*sys.argv[1:])
