"""Codex, through the JSON-RPC server of `codex app-server`."""

import fcntl
import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jumar_actors.providers import rpc
from jumar_actors.providers.adapter import Adapter, Endpoint, Launch, Listener, ProviderSettings, Session, version_in
from jumar_actors.providers.codex import login as codex_login
from jumar_actors.providers.codex.errors import LOG_FILTER, RetryLog
from jumar_actors.providers.codex.login import LOGIN, STORE, ask_status
from jumar_actors.providers.codex.session import CodexSession, list_models
from jumar_actors.providers.errors import NeedsPerson, Unavailable
from jumar_actors.providers.link import field_of
from jumar_actors.providers.silence import local_patience_ms
from jumar_actors.storage.files import folder_lock
from jumar_actors.system.environment import shell, user_path
from jumar_actors.system.extras import install_command

_KEY = "OPENAI_API_KEY"
_BASE_URL = "OPENAI_BASE_URL"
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


class AppServer(NamedTuple):
    peer: rpc.Peer
    user_agent: str
    log: RetryLog


class Codex(Adapter):
    program = "codex"
    install = install_command("openai-codex-cli-bin==0.167.0")
    finds_bundled = "codex_cli_bin:bundled_codex_path"
    oldest = "0.160.0"
    login = LOGIN
    endpoint = Endpoint(_BASE_URL, "api.openai.com")
    takes_instructions = "at_creation"

    def user_variables(self) -> Mapping[str, str]:
        url = codex_login.configured_gateway(_KEY)
        return {**shell(), _BASE_URL: url} if url else shell()

    def passed_variables(self, settings: ProviderSettings) -> tuple[str, ...]:
        return ("CODEX_CA_CERTIFICATE",)

    def variables(self, launch: Launch) -> dict[str, str]:
        return {"CODEX_HOME": str(launch.home)}

    def find_login(self) -> str | None:
        return "the system's keyring" if codex_login.keyring_mode() else super().find_login()

    async def logged_in(self, launch: Launch) -> bool:
        try:
            async with self._logged_in(launch) as (server, _):
                return bool((await ask_status(server.peer)).auth_token)
        except NeedsPerson:
            return False

    async def default_model(self, launch: Launch) -> str | None:
        async with self._logged_in(launch) as (server, _):
            return next((each.model for each in await list_models(server.peer) if each.is_default), None)

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        async with self._logged_in(launch) as ((peer, user_agent, log), borrowed):
            listener.identified(program_version=version_in(user_agent))
            session = CodexSession(peer, log, launch, listener, await list_models(peer))
            try:
                yield session
            except NeedsPerson as error:
                # The next start renews it, or finds that it cannot.
                if borrowed and codex_login.is_due(borrowed, codex_login.OWN_MARGIN):
                    raise Unavailable(f"The token of Codex's login has run out. {error}", "outage") from None
                raise
            finally:
                await session.close()

    @asynccontextmanager
    async def serve(
        self, launch: Launch, config: dict[str, Any] | None = None, variables: dict[str, str] | None = None
    ) -> AsyncIterator[AppServer]:
        """An isolated app-server that is ready for requests. It gets no login but what its home holds."""
        settings = _config(launch) | (config or {})
        options = (part for name, value in settings.items() for part in ("-c", f"{name}={_toml(value)}"))
        added = {**self.variables(launch), "RUST_LOG": LOG_FILTER, **(variables or {})}
        added |= {_KEY: launch.key} if launch.key else {}
        async with launch.spawn((*launch.program, "app-server", *options), launch.home, added) as child:
            child.stderr = log = RetryLog(child.stderr)
            async with log, rpc.connect(child) as peer:
                client = {"clientInfo": {"name": "jumar", "version": "1"}, "capabilities": {"experimentalApi": True}}
                user_agent = field_of(await peer.request("initialize", client), "userAgent", str)
                await peer.notify("initialized")
                yield AppServer(peer, user_agent, log)

    @asynccontextmanager
    async def _logged_in(self, launch: Launch) -> AsyncIterator[tuple[AppServer, str | None]]:
        """A server with the user's login, if that is to be used, and the token if it got only that from the keyring.

        A refresh token is good for one use, so one process at a time may renew the login. The lock is on its
        folder, since Codex may replace the file.
        """
        file = next(iter(launch.logins), None)
        async with AsyncExitStack() as stack:
            if file and (mode := codex_login.keyring_mode()):
                status = await self._from_keyring(launch, file.parent, mode)
                try:
                    codex_login.write_access_token(launch.home / file.name, status)
                    server = await stack.enter_async_context(self.serve(launch))
                    await ask_status(server.peer)
                finally:
                    # Codex has read it by now, and the agent must not.
                    (launch.home / file.name).unlink(missing_ok=True)
                yield server, status.auth_token
                return
            if file:
                launch.expose(file, file.name)
                if codex_login.is_due(codex_login.token_in(file)):
                    async with folder_lock(file.parent, fcntl.LOCK_EX), self.serve(launch) as renewer:
                        await ask_status(renewer.peer, renew=True)
            yield await stack.enter_async_context(self.serve(launch)), None

    async def _from_keyring(self, launch: Launch, folder: Path, mode: str) -> codex_login.Status:
        """The entry is named after the user's CODEX_HOME, so a server that starts no thread asks for it there."""
        config = {STORE: mode, "sqlite_home": str(launch.home / "keyring"), "log_dir": str(launch.home / "keyring")}
        variables = {"CODEX_HOME": str(folder), "HOME": str(user_path())}  # macOS finds its keychains by HOME.
        launch = replace(launch, spawn=launch.spawn_outside or launch.spawn)
        async with folder_lock(folder, fcntl.LOCK_EX), self.serve(launch, config, variables) as owner:
            status = await ask_status(owner.peer, renew=True)
        if not status.auth_token:
            raise NeedsPerson(
                f"Codex finds no valid login in the system's keyring. Unlock that, or run: {LOGIN.command}"
            )
        return status


def _config(launch: Launch) -> dict[str, Any]:
    # Only failures of the stream are announced when they are tried again.
    model_server: dict[str, Any] = {"name": "jumar", "wire_api": "responses", "request_max_retries": 0}
    model_server["supports_standalone_web_search"] = True  # The current models have no other way to search.
    if launch.settings.base_url:
        model_server["stream_idle_timeout_ms"] = local_patience_ms()
    model_server |= {"env_key": _KEY} if launch.key else {"requires_openai_auth": True}
    model_server |= {"base_url": launch.settings.base_url} if launch.settings.base_url else {"name": "OpenAI"}
    return {
        **dict.fromkeys(_OFF, False),
        "model_provider": "jumar",
        "model_providers.jumar": model_server,
        STORE: "file",
        "shell_environment_policy.exclude": [_KEY, "RUST_LOG"],
        "shell_environment_policy.set": dict(launch.shell_variables),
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
