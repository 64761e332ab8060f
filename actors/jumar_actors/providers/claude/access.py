"""How Claude Code reaches a model: a key, the user's login, or a cloud. Each is found as the program finds it."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jumar_actors.providers.adapter import Endpoint, Launch, Login, ProviderSettings
from jumar_actors.providers.catalog import BY_KEY
from jumar_actors.providers.homes import read_login
from jumar_actors.system.environment import shell, user_path

LOGIN = Login("claude auth login", "CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json")
VENDOR = Endpoint("ANTHROPIC_BASE_URL", "api.anthropic.com")
API_KEY, BEARER_TOKEN, LOGIN_TOKEN = KEYS = BY_KEY["claude"].credentials
PASSED = (
    *("ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_CERT_STORE", "NODE_EXTRA_CA_CERTS"),
    *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
    *("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"),
    # The program's own errors advise setting these.
    *("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "API_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS"),
    *("CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS"),
)
MODEL_NAMES = re.compile(r"ANTHROPIC_(DEFAULT_[A-Z]+_|SMALL_FAST_)?MODEL")
"""A gateway or a cloud has its own names for models."""
_STORAGE = "CLAUDE_SECURESTORAGE_CONFIG_DIR"


class Cloud(NamedTuple):
    switch: str
    endpoint: Endpoint
    frozen: str
    """A pattern for the variables that say where requests go."""
    key: str | None
    """Where a key goes that `api_key_env` names."""
    passed: tuple[str, ...]
    folder: str
    """Where, in the user's home, the cloud's own tools keep their login."""


_AWS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
)
_AZURE = (
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_CLIENT_CERTIFICATE_PASSWORD",
)
CLOUDS = (  # In the order in which the program tries their switches.
    Cloud(
        "CLAUDE_CODE_USE_BEDROCK",
        Endpoint("ANTHROPIC_BEDROCK_BASE_URL", "Amazon Bedrock"),
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH|AWS_(DEFAULT_)?REGION|AWS_PROFILE|ANTHROPIC_BEDROCK_REGION_PREFIX",
        "AWS_BEARER_TOKEN_BEDROCK",
        _AWS,
        ".aws",
    ),
    Cloud(
        "CLAUDE_CODE_USE_FOUNDRY",
        Endpoint("ANTHROPIC_FOUNDRY_BASE_URL", "Microsoft Foundry"),
        "CLAUDE_CODE_SKIP_FOUNDRY_AUTH|ANTHROPIC_FOUNDRY_RESOURCE",
        "ANTHROPIC_FOUNDRY_API_KEY",
        _AZURE,
        ".azure",
    ),
    Cloud(
        "CLAUDE_CODE_USE_VERTEX",
        Endpoint("ANTHROPIC_VERTEX_BASE_URL", "Google Vertex AI"),
        r"CLAUDE_CODE_SKIP_VERTEX_AUTH|ANTHROPIC_VERTEX_PROJECT_ID|CLOUD_ML_REGION|VERTEX_REGION_\w+",
        None,
        ("GOOGLE_APPLICATION_CREDENTIALS",),
        ".config/gcloud",
    ),
)


def cloud_in(variables: Mapping[str, str]) -> Cloud | None:
    on = (cloud for cloud in CLOUDS if variables.get(cloud.switch, "").strip().lower() in ("1", "true", "yes", "on"))
    return next(on, None)


def find_login() -> str | None:
    if console_key():
        return str(_global_file())
    for file in login_files():
        if os.path.isfile(file):
            return str(file)
    return "the macOS Keychain" if _has_keychain() else None


def login_files() -> tuple[Path, ...]:
    storage = shell().get(_STORAGE)
    file = LOGIN.path() if storage is None else Path(storage or user_path(".claude"), LOGIN.file).absolute()
    return (file, *sorted(_profiles().glob("credentials/*.json")))


def console_key() -> str:
    """A Console login is a key. As in the program, a subscription's login comes before it."""
    key = read_login(_global_file()).get("primaryApiKey")
    match read_login(login_files()[0]):
        case {"claudeAiOauth": {"scopes": list(scopes)}} if "user:inference" in scopes:
            return ""
    return key if isinstance(key, str) and key.isprintable() else ""


def access(launch: Launch) -> dict[str, str]:
    """The variables that lead the program to its model. It also links what they need into the session's home."""
    settings, cloud = launch.settings, cloud_in(launch.settings.env)
    variables = _login(launch) if settings.login else {}
    if launch.key:
        variables[_key_name(settings, cloud)] = launch.key
    if cloud and user_path(cloud.folder).is_dir():
        launch.expose(user_path(cloud.folder), cloud.folder)
    if settings.base_url and cloud:
        variables[cloud.endpoint.variable] = settings.base_url
    elif settings.base_url:
        variables[VENDOR.variable] = settings.base_url.rstrip("/").removesuffix("/v1")
    return variables


def _key_name(settings: ProviderSettings, cloud: Cloud | None) -> str:
    if settings.api_key_env in KEYS[1:]:
        return str(settings.api_key_env)
    return (cloud.key or BEARER_TOKEN) if cloud else API_KEY


def _login(launch: Launch) -> dict[str, str]:
    if key := console_key():
        return {API_KEY: key}
    # It takes only the login from this folder, and renews it there under its own lock.
    storage = shell().get(_STORAGE, shell().get(LOGIN.folder_variable, ""))
    variables = {_STORAGE: storage if os.path.isabs(storage) else str(login_files()[0].parent)}
    if _has_keychain():
        launch.expose(user_path("Library/Keychains"), "Library/Keychains")
        if not storage:
            # An entry is named after the folder, but the default one after none. Its lock is then under HOME.
            variables[_STORAGE] = ""
            user_path(".claude").mkdir(mode=0o700, exist_ok=True)
            launch.expose(user_path(".claude"), ".claude")
    if len(launch.logins) > 1:
        variables["ANTHROPIC_CONFIG_DIR"] = str(_profiles())
        variables |= {name: shell()[name] for name in ("ANTHROPIC_PROFILE",) if name in shell()}
    return variables


def _has_keychain() -> bool:
    return sys.platform == "darwin" and user_path("Library/Keychains").is_dir()


def _global_file() -> Path:
    return Path(shell().get(LOGIN.folder_variable) or user_path(""), ".claude.json").absolute()


def _profiles() -> Path:
    """Where a Console login with no key is kept."""
    default = Path(shell().get("XDG_CONFIG_HOME") or user_path(".config"), "anthropic")
    return Path(shell().get("ANTHROPIC_CONFIG_DIR") or default).absolute()
