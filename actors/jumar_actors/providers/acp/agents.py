"""The set-up of the ACP agents that Jumar knows, for what the protocol cannot ask of an agent."""

import json
import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from jumar_actors.providers.adapter import DEFAULT_MODEL, TOOL_SERVER, Launch, ProviderSettings
from jumar_actors.providers.servers import CALL_SECONDS
from jumar_actors.system.environment import shell
from jumar_schemas.base import Pairs
from jumar_schemas.snapshot import McpServer, Tool


class AnyAgent:
    takes_effort: ClassVar[bool] = True
    tells_default: ClassVar[bool] = False
    """A new session names the one model that it would use, and can be set to it later."""
    takes_any_model: ClassVar[bool] = False
    """It lists only some of the models that it can use."""
    counts_each_prompt: ClassVar[bool] = False
    """Its `usage` is known to cover all the replies to one prompt, and no others."""
    forgets_when_cancelled: ClassVar[bool] = False
    """It drops the whole turn from its session, and keeps it if it is killed."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        # How an agent reports a call differs, so the server writes them down. It answers each, for the agent's report
        # of that answer is the sign to read them.
        self.calls = launch.home / "jumar-calls.jsonl"
        self.calls.write_bytes(b"")
        tools = tuple(replace(tool, reply=tool.reply or "Sent. End your turn now.") for tool in launch.own_tools)
        self._server = replace(launch, own_tools=tools).tool_server(self.calls)

    @staticmethod
    def mcp_advice(settings: ProviderSettings) -> str | None:
        return None

    def servers(self) -> list[dict[str, Any]]:
        return [_described(server) for server in (McpServer(TOOL_SERVER, self._server), *self._launch.mcp)]

    def prepare(self) -> dict[str, str]:
        """Writes the agent's files into its home, and gives its variables."""
        # DeepSeek Harness may be the agent, and its own sandbox cannot start inside Jumar's.
        return {} if self._launch.limits_itself else {"DSH_PERMISSION_MODE": "danger-full-access"}

    def _write(self, name: str, content: object) -> Path:
        file = self._launch.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # It may be a link to the user's own.
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file


class Gemini(AnyAgent):
    """To trust the worktree would let in its hooks, servers and settings. Without trust it starts no MCP server, so
    Jumar's tools come by its `discoveryCommand`."""

    takes_effort = False
    takes_any_model = True
    counts_each_prompt = True
    forgets_when_cancelled = True
    _TOOLS: ClassVar[dict[Tool, tuple[str, ...]]] = {
        "read": ("read_file", "list_directory", "glob", "grep_search"),
        "edit": ("read_file", "write_file", "replace"),
        "shell": ("run_shell_command", "list_background_processes", "read_background_output"),
        "web": ("web_fetch", "google_web_search"),
    }

    @staticmethod
    def mcp_advice(settings: ProviderSettings) -> str | None:
        trusts = settings.env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
        return None if trusts else 'remove `mcp`, or trust the repository: GEMINI_CLI_TRUST_WORKSPACE = "true" in `env`'

    def prepare(self) -> dict[str, str]:
        launch = self._launch
        tools = self._write("jumar-tool", f'#!/bin/sh\nexec {shlex.join(self._server)} "$1"\n')
        tools.chmod(0o700)
        allowed = [*self._launch.granted(self._TOOLS), *(f"discovered_tool_{tool.name}" for tool in launch.own_tools)]
        rule = '[[rule]]\ntoolName = {}\ndecision = "{}"\npriority = {}\n'
        policy = rule.format('"*"', "deny", 1) + rule.format(json.dumps(allowed), "allow", 2)
        if launch.mcp:
            # Over ACP it garbles a server's name before it looks for a rule, so one for a single server never holds.
            policy += rule.format('"*"', "allow", 2) + 'mcpName = "*"\n'
        self._write(".gemini/policies/jumar.toml", policy)
        key = launch.settings.api_key_env
        # It also hides whatever looks like a secret, unless that is allowed by name.
        shell_sees = {"blocked": [key] if key else [], "allowed": [*{*shell(), *launch.settings.env} - {key}]}
        chains = ("default", "preview", "lite", "auto-default", "auto-preview")
        settings = {
            "tools": {"discoveryCommand": shlex.join([str(tools), "--list"]), "callCommand": str(tools)},
            "security": {
                # It cannot load a session unless this is set.
                "auth": {"selectedType": way} if (way := self._auth_type()) else {},
                "environmentVariableRedaction": {"enabled": True, **shell_sees},
            },
            "advanced": {"ignoreLocalEnv": True},
            "privacy": {"usageStatisticsEnabled": False},
            # It would keep a failed request to itself for four minutes.
            "general": {"maxAttempts": 2, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            # With no chains, it has no other model to fall back to.
            "experimental": {"dynamicModelConfiguration": True, "enableAgents": False},
            "modelConfigs": {"modelChains": {chain: [] for chain in chains}},
        }
        self._write(".gemini/settings.json", settings)
        return {
            "GEMINI_CLI_HOME": str(launch.home),
            "GEMINI_CLI_TRUST_WORKSPACE": "false",
            "GEMINI_CLI_NO_RELAUNCH": "1",
        }

    def _auth_type(self) -> str | None:
        if any(file.name == "oauth_creds.json" for file in self._launch.logins):
            return "oauth-personal"
        variables = {**shell(), **self._launch.settings.env}
        if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return "vertex-ai"
        return "gemini-api-key" if self._launch.key or "GEMINI_API_KEY" in self._launch.settings.pass_env else None


class Opencode(AnyAgent):
    tells_default = True
    _TOOLS: ClassVar[dict[Tool, tuple[str, ...]]] = {
        "read": ("read", "glob", "grep", "list"),
        "edit": ("read", "edit"),
        "shell": ("bash",),
        "web": ("webfetch", "websearch"),
    }
    _OFF = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")

    def prepare(self) -> dict[str, str]:
        # It would fetch this package at each session's start, and the plugin has no use for it.
        installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self._write(".config/opencode/package-lock.json", installed).parent / "node_modules").mkdir(exist_ok=True)
        # Whatever it is told, it would install and run a plugin that the repository names. A file is in the way here.
        self._write(".cache/opencode/packages", "")
        served = (f"{name}_*" for name in (TOOL_SERVER, *(server.name for server in self._launch.mcp)))
        allowed = (*self._launch.granted(self._TOOLS), *served, "external_directory", "todowrite")
        hidden = [*filter(None, [self._launch.settings.api_key_env]), "OPENCODE_SERVER_PASSWORD"]
        config = {
            "permission": {"*": "deny", **dict.fromkeys(allowed, "allow")},
            "plugin": [[Path(__file__).with_name("opencode.mjs").as_uri(), {"hidden": hidden}]],
            # A title costs a request, to another model.
            "agent": {"title": {"disable": True}},
            # Left to itself, it may pick one of its makers' free hosted models and send the source there.
            "disabled_providers": ["opencode"] if self._launch.model == DEFAULT_MODEL else [],
            "experimental": {"mcp_timeout": CALL_SECONDS * 1000},
            "share": "disabled",
            "snapshot": False,
        }
        return {
            "OPENCODE_CONFIG": str(self._write("jumar-opencode.json", config)),
            # Its server on loopback is otherwise open to every user of the machine.
            "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16),
            **{f"OPENCODE_DISABLE_{feature}": "1" for feature in self._OFF},
        }


def _described(server: McpServer) -> dict[str, Any]:
    def listed(pairs: Pairs) -> list[dict[str, str]]:
        return [{"name": name, "value": value} for name, value in pairs]

    if server.url:
        return {"type": "http", "name": server.name, "url": server.url, "headers": listed(server.headers)}
    return {"name": server.name, "command": server.command[0], "args": server.command[1:], "env": listed(server.env)}


_KNOWN = ((Gemini, "gemini", "@google/gemini-cli"), (Opencode, "opencode", "opencode-ai"))


def agent_of(command: str | Sequence[str] | None) -> type[AnyAgent]:
    """By the name of the program, or of the package that something like `npx` is given."""
    program, *arguments = (command,) if isinstance(command, str) else command or ("",)
    packages = {re.sub(r"(?<=.)@.*", "", argument) for argument in arguments}
    return next(
        (agent for agent, name, package in _KNOWN if Path(program).stem == name or package in packages), AnyAgent
    )
