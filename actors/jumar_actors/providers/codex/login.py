"""The user's login of Codex: where it is, and when its token must be renewed."""

import base64
import json
import os
import tomllib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from jumar_actors.kernel import clock
from jumar_actors.providers import rpc
from jumar_actors.providers.adapter import Login
from jumar_actors.providers.homes import read_login
from jumar_actors.providers.link import Wire

LOGIN = Login("codex login", "CODEX_HOME", "~/.codex", "auth.json")
STORE = "cli_auth_credentials_store"
RENEWAL_MARGIN = 12 * 3600.0
"""A token that ends sooner is renewed before a turn, so that turns which run side by side need not."""
OWN_MARGIN = 5 * 60.0
"""From then on Codex renews a token by itself, at each request."""

_SYSTEM_CONFIG = Path("/etc/codex/config.toml")


class Status(Wire):
    auth_method: str | None = None
    auth_token: str | None = None
    """None also where the login has ended for good."""


def keyring_mode() -> str | None:
    """`keyring` or `auto`, if Codex is set to keep the login there."""
    mode = _users_config().get(STORE)
    return mode if mode in ("keyring", "auto") else None


def configured_gateway(key_variable: str) -> str | None:
    """Where the user's own Codex sends its login or this key, if its config.toml says so."""
    match config := _users_config():
        case {"model_provider": str(name), "model_providers": dict(servers)} if name != "openai":
            match servers.get(name):
                case {"base_url": str(url), **rest}:
                    return url if rest.get("requires_openai_auth") or rest.get("env_key") == key_variable else None
    return given if isinstance(given := config.get("openai_base_url"), str) else None


def _users_config() -> dict[str, Any]:
    config: dict[str, Any] = {}
    for file in (_SYSTEM_CONFIG, LOGIN.path().with_name("config.toml")):
        with suppress(OSError, ValueError):
            config |= tomllib.loads(file.read_text())
    return config


def token_in(file: Path) -> str | None:
    match read_login(file):
        case {"tokens": {"access_token": str(token)}}:
            return token
    return None


def is_due(token: str | None, margin: float = RENEWAL_MARGIN) -> bool:
    """A short-lived token is good for the first half of its life."""
    match _claims(token or ""):
        case {"exp": int(end), "iat": int(start)}:
            return end - clock.now() < min(margin, max((end - start) / 2, OWN_MARGIN))
        case {"exp": int(end)}:
            return end - clock.now() < margin
    return False


async def ask_status(peer: rpc.Peer, *, renew: bool = False) -> Status:
    """Its successor, `account/read`, fails with no network. Hold the login's lock to `renew`."""

    async def ask(refresh: bool) -> Status:
        reply = await peer.request("getAuthStatus", {"includeToken": True, "refreshToken": refresh})
        return msgspec.convert(reply, Status)

    status = await ask(False)
    return await ask(True) if renew and is_due(status.auth_token) else status


def write_access_token(file: Path, status: Status) -> None:
    """Writes a login that has no refresh token, so that only the keyring's owner can renew it."""
    token = status.auth_token or ""
    login: dict[str, Any] = {"OPENAI_API_KEY": token}
    if status.auth_method != "apikey":
        account = _claims(token).get("https://api.openai.com/auth", {}).get("chatgpt_account_id")
        tokens = {"id_token": token, "access_token": token, "refresh_token": "", "account_id": account}
        login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()}
    file.unlink(missing_ok=True)  # It may be a link to the user's own.
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
        json.dump(login, opened)


def _claims(token: str) -> dict[str, Any]:
    with suppress(ValueError, IndexError):
        if isinstance(claims := json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")), dict):
            return claims
    return {}
