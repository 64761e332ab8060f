"""GitHub Copilot's CLI, through the JSON-RPC server that its SDK drives."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from jumar_actors.providers import rpc
from jumar_actors.providers.adapter import Adapter, Endpoint, Launch, Listener, Login, ProviderSettings, Session
from jumar_actors.providers.copilot.errors import error_in_text
from jumar_actors.providers.copilot.session import CopilotSession, list_models
from jumar_actors.providers.errors import NeedsPerson, Unavailable
from jumar_actors.providers.homes import read_login
from jumar_actors.providers.link import Wire, field_of, time_to_exit
from jumar_actors.providers.silence import local_patience_ms
from jumar_actors.system.environment import user_path
from jumar_schemas.snapshot import Tool

PROTOCOL_VERSION = 3
_KEYCHAINS = "Library/Keychains"
_LOGIN_FIELD = re.compile("logged_?in|token", re.IGNORECASE)


class Copilot(Adapter):
    program = "copilot"
    install = "npm install -g @github/copilot@1.0.102"
    oldest = "1.0.100"  # The first that can turn its telemetry off.
    login = Login("copilot login", "COPILOT_HOME", "~/.copilot", "config.json")

    def settings_problem(self, settings: ProviderSettings) -> str | None:
        has_both = settings.login and settings.base_url
        return "a login is for GitHub, not for a `base_url`. Keep one." if has_both else None

    def endpoint_for(self, settings: ProviderSettings) -> Endpoint | None:
        """Only a gateway's key belongs with this variable. GitHub's token does not."""
        return Endpoint("COPILOT_PROVIDER_BASE_URL", "GitHub") if settings.base_url else None

    def key_variable(self, settings: ProviderSettings, known: tuple[str, ...]) -> str:
        return "COPILOT_PROVIDER_API_KEY" if settings.base_url else "COPILOT_GITHUB_TOKEN"

    def holds_login(self, file: Path) -> bool:
        """The file is there from the program's first start on."""
        return any(_login_in(file).values())

    def tools(self, settings: ProviderSettings) -> frozenset[Tool]:
        return super().tools(settings) - {"web"} if settings.base_url else super().tools(settings)

    def variables(self, launch: Launch) -> dict[str, str]:
        return {
            "COPILOT_HOME": str(launch.home),
            "COPILOT_PKG_CACHE_HOME": str(launch.cache),
            "COPILOT_AUTO_UPDATE": "false",
        }

    def passed_variables(self, settings: ProviderSettings) -> tuple[str, ...]:
        """Without it, the token for a company's own GitHub would go to github.com."""
        return ("COPILOT_GH_HOST",)

    async def logged_in(self, launch: Launch) -> bool:
        async with self._serve(launch) as (peer, _):
            auth = msgspec.convert(await peer.request("account.getCurrentAuth", {}), _Auth)
        if not auth.auth_info and any("credential storage" in error for error in auth.auth_errors):
            raise NeedsPerson(
                "Its token is in a keychain that it cannot reach. Unlock that, or set COPILOT_GITHUB_TOKEN."
            )
        # It checks the token with GitHub. If that cannot be reached, a run pauses.
        return bool(auth.auth_info) or any(isinstance(error_in_text(error), Unavailable) for error in auth.auth_errors)

    async def default_model(self, launch: Launch) -> str | None:
        """It lists the models in the order of its own choice."""
        if launch.settings.base_url:
            return None
        async with self._serve(launch) as (peer, _):
            models = await list_models(peer, launch)
        return next((each.id for each in models if each.id != "auto" and each.policy.state == "enabled"), None)

    @asynccontextmanager
    async def open(self, launch: Launch, listener: Listener) -> AsyncIterator[Session]:
        async with self._serve(launch) as (peer, version):
            listener.identified(program_version=version)
            session = CopilotSession(peer, launch, listener)
            try:
                yield session
            finally:
                async with time_to_exit():
                    await session.close()

    @asynccontextmanager
    async def _serve(self, launch: Launch) -> AsyncIterator[tuple[rpc.Peer, str]]:
        """An isolated server that is ready for requests, and its version."""
        argv = [*launch.program, "--headless", "--stdio", "--no-auto-update", "--disable-client-telemetry"]
        variables = self.variables(launch)
        for file in launch.logins:
            # The file also lists plugins and trusted folders. Its tokens are never renewed, so a copy is safe.
            (launch.home / file.name).write_text(json.dumps(_login_in(file)))
            if (keychains := user_path(_KEYCHAINS)).is_dir():  # macOS finds them by HOME.
                launch.expose(keychains, _KEYCHAINS)
        if not launch.logins:
            argv.append("--no-auto-login")
            variables["COPILOT_DISABLE_KEYTAR"] = "1"
        if url := launch.settings.base_url:
            variables |= {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": launch.model}
            variables["COPILOT_NATIVE_HTTP_TIMEOUT_MS"] = str(local_patience_ms())
        async with launch.spawn(argv, launch.home, variables) as child, rpc.connect(child, framed=True) as peer:
            greeting = await peer.request("connect", {})
            version = field_of(greeting, "version", str)
            if field_of(greeting, "protocolVersion", int) != PROTOCOL_VERSION:
                raise NeedsPerson(f"Copilot {version} speaks another protocol than Jumar. Install: {self.install}")
            yield peer, version


def _login_in(file: Path) -> dict[str, Any]:
    return {name: value for name, value in read_login(file).items() if _LOGIN_FIELD.search(name)}


class _Auth(Wire):
    auth_info: dict[str, Any] | None = None
    auth_errors: tuple[str, ...] = ()
