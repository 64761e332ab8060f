"""An MCP server on stdio that offers Jumar's own tools to an agent. Its first argument is a JSON file that lists them.

It only acknowledges a call: an adapter learns the arguments from the agent's events or, where those do not tell, from
the file that a second argument names. It runs as a script, on the standard library alone.

For Gemini CLI it is also a command. A third argument is then `--list`, or the name of the tool to call.
"""

import json
import sys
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
            reply = tools[params["name"]]["reply"]
            return None if reply is None else {"result": {"content": [{"type": "text", "text": reply}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve(listing: str, calls: str | None = None) -> None:
    tools = _read(listing)
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if calls and message.get("method") == "tools/call":
            with open(calls, "ab") as file:
                file.write(line)
        if "id" in message and (response := respond(tools, message.get("method"), message.get("params"))):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **response}), flush=True)


def run_once(listing: str, calls: str, name: str) -> None:
    tools = _read(listing)
    if name == "--list":
        print(json.dumps([{**tool, "parametersJsonSchema": tool["schema"]} for tool in tools.values()]))
        return
    with open(calls, "a") as file:
        file.write(json.dumps({"params": {"name": name, "arguments": json.load(sys.stdin.buffer)}}) + "\n")
    print(tools[name]["reply"])


def _read(listing: str) -> dict[str, Any]:
    with open(listing, "rb") as file:
        return {tool["name"]: tool for tool in json.load(file)}


if __name__ == "__main__":
    if len(sys.argv) > 3:
        run_once(*sys.argv[1:])
    else:
        serve(*sys.argv[1:])
