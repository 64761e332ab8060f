"""Codex, through the JSON-RPC server of `codex app-server`."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jumar_actors.invocation.providers import rpc
from jumar_actors.invocation.providers.base import (
    Endpoint,
    Launch,
    Listener,
    Login,
    Provider,
    Session,
    Settings,
    version_in,
)
from jumar_actors.invocation.providers.codex_errors import LOG_FILTER, RetryLog
from jumar_actors.invocation.providers.codex_session import CodexSession, list_models
from jumar_actors.invocation.providers.link import Wire
from jumar_actors.invocation.providers.silence import Silence
from jumar_actors.kernel.extras import install_command

_KEY = "OPENAI_API_KEY"
_OFF = (
    # They call home.
    *("analytics.enabled", "feedback.enabled", "check_for_update_on_startup", "features.api_key_model_discovery"),
    # They bring in the machine's or the account's own set-up.
    *("skills.include_instructions", "skills.bundled.enabled", "features.hooks", "features.memories"),
    *("features.apps", "features.plugins", "features.remote_plugin", "features.tool_suggest"),
    # Planning, delegation and questions are the workflow's to decide.
    *("agents.enabled", "features.multi_agent", "features.goals", "features.sleep_tool", "features.image_generation"),
    *("tools.experimental_request_user_input.enabled", "features.unbounded_connection_retries"),
    # They would outlive the turn, store the environment, or replace its PATH.
    *("features.daemon_auto_start", "features.shell_snapshot", "allow_login_shell"),
)


class Server(NamedTuple):
    peer: rpc.Peer
    user_agent: str
    log: RetryLog


class Codex(Provider):
    program = "codex"
    install = install_command("openai-codex-cli-bin==0.167.0")
    login = Login("codex login", "CODEX_HOME", "~/.codex", "auth.json")
    endpoint = Endpoint("OPENAI_BASE_URL", "api.openai.com")
    takes_instructions = "at_creation"

    def passes(self, settings: Settings) -> tuple[str, ...]:
        return ("CODEX_CA_CERTIFICATE",)

    def takes_effort(self, settings: Settings) -> bool:
        return True

    def variables(self, home: Path, cache: Path) -> dict[str, str]:
        return {"CODEX_HOME": str(home)}

    def bundled(self) -> Path | None:
        try:
            from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped,import-not-found,unused-ignore]

            return Path(bundled_codex_path())
        except (ImportError, OSError):
            return None

    @asynccontextmanager
    async def serve(self, launch: Launch) -> AsyncIterator[Server]:
        """An isolated app-server that is ready for requests."""
        for file in launch.logins:
            launch.expose(file, file.name)
        options = (part for name, value in _config(launch).items() for part in ("-c", f"{name}={_toml(value)}"))
        variables = self.variables(launch.home, launch.cache) | ({_KEY: launch.key} if launch.key else {})
        variables["RUST_LOG"] = LOG_FILTER
        async with launch.spawn((*launch.program, "app-server", *options), launch.home, variables) as child:
            child.stderr = log = RetryLog(child.stderr)
            async with log, rpc.connect(child) as peer:
                client = {"clientInfo": {"name": "jumar", "version": "1"}, "capabilities": {"experimentalApi": True}}
                greeting = msgspec.convert(await peer.request("initialize", client), _Greeting)
                await peer.notify("initialized")
                yield Server(peer, greeting.user_agent, log)

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        async with self.serve(launch) as (peer, user_agent, log):
            listener.identified(program_version=version_in(user_agent))
            session = CodexSession(peer, log, launch, listener, await list_models(peer))
            try:
                yield session
            finally:
                await session.part()


def _config(launch: Launch) -> dict[str, Any]:
    # Only failures of the stream are announced when they are tried again.
    model_server: dict[str, Any] = {"name": "jumar", "wire_api": "responses", "request_max_retries": 0}
    model_server["supports_standalone_web_search"] = True  # The current models have no other way to search.
    if launch.settings.base_url:
        model_server["stream_idle_timeout_ms"] = int(Silence(launch.settings).patience * 1000)
    model_server |= {"env_key": _KEY} if launch.key else {"requires_openai_auth": True}
    model_server |= {"base_url": launch.settings.base_url} if launch.settings.base_url else {"name": "OpenAI"}
    return {
        **dict.fromkeys(_OFF, False),
        "model_provider": "jumar",
        "model_providers.jumar": model_server,
        "cli_auth_credentials_store": "file",
        "shell_environment_policy.exclude": [_KEY, "RUST_LOG"],
        "project_doc_max_bytes": 0,
        # Else it trusts a folder that it may write to, and runs the MCP servers that the repository names.
        "projects": {path: {"trust_level": "untrusted"} for path in (str(launch.root), os.path.realpath(launch.root))},
        "web_search": "live" if "web" in launch.tools else "disabled",
        "sandbox_workspace_write.network_access": "web" in launch.tools,
        # It reads files through its shell, and for some models it edits them so too.
        "features.shell_tool": bool({"read", "edit", "shell"} & {*launch.tools}),
        "features.view_image": "read" in launch.tools,
    }


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(name)}={_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class _Greeting(Wire):
    user_agent: str
