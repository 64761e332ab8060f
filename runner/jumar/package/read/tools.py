"""What a Role may use: the built-in tools, the host's own, and MCP servers."""

import difflib
import re

from jumar.package import keys
from jumar.package.yaml.nodes import Node, entries_of, items_of
from jumar_actors.language import mcp
from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import TOOLS, McpServer, Tool


def read_tools(node: Node) -> tuple[tuple[Tool, ...], tuple[str, ...]]:
    """The built-in tools, and the host's. Only admission knows which the host has."""
    names = [item.text() or "" for item in node.items()]
    chosen = node.choices((*TOOLS, *filter(_may_be_the_hosts, names)), "tool")
    built_in: tuple[Tool, ...] = tuple(tool for name in chosen for tool in TOOLS if tool == name)
    return built_in, tuple(name for name in chosen if name not in TOOLS)


def _may_be_the_hosts(name: str) -> bool:
    """`reed` is a slip, but `credit` is not."""
    alike = [tool for tool in TOOLS if abs(len(tool) - len(name)) <= 1]
    return bool(re.fullmatch(keys.TOOL_NAME, name)) and not difflib.get_close_matches(name.lower(), alike, cutoff=0.75)


def read_servers(node: Node) -> tuple[McpServer, ...]:
    return tuple(_server(name, entry) for name, entry in node.entries().items())


def _server(name: str, node: Node) -> McpServer:
    if not re.fullmatch(keys.SERVER_NAME, name):
        node.complain_about_key(
            f"{name!r} cannot name an MCP server. Use up to 32 lower-case letters, digits, - and _, and start with a "
            "letter, but not with jumar"
        )
    fields = node.fields(*keys.MCP_SERVER)
    if ("command" in fields) == ("url" in fields):
        node.complain(f"the MCP server {name!r} needs either 'command' or 'url'")
    for key, goes_with in (("env", "command"), ("headers", "url")):
        if key in fields and goes_with not in fields:
            fields[key].complain_about_key(f"{key!r} is for a server with {goes_with!r}")
    command = tuple(map(_text, items_of(fields.get("command"))))
    if "command" in fields and not (isinstance(fields["command"].content, list) and command and command[0]):
        fields["command"].complain("'command' must be a list of a program and its arguments, such as [uvx, my-server]")
    url = _text(fields["url"]) if "url" in fields else None
    if url is not None and not re.match(r"https?://[^/\s]|\$\{", url):
        fields["url"].complain("'url' must start with http:// or https://")
    env = _pairs(fields.get("env"), keys.ENV_NAME, "variable")
    return McpServer(name, command, env, url, _pairs(fields.get("headers"), keys.HEADER_NAME, "header"))


def _pairs(node: Node | None, pattern: str, what: str) -> Pairs:
    for name, entry in (entries := entries_of(node)).items():
        if not re.fullmatch(pattern, name):
            entry.complain_about_key(f"{name!r} is not a valid name for a {what}")
    return tuple((name, _text(entry)) for name, entry in entries.items())


def _text(node: Node) -> str:
    text = node.text() or ""
    if re.search(r"\$\{|\{\{", mcp.VARIABLE.sub("", text)):
        node.complain("an MCP server's texts are no templates. Only ${NAME} is filled in, with that variable")
    return text
