"""What child processes inherit, and what they must not."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# From `git rev-parse --local-env-vars`, and the namespace. Under a git hook they point into the user's repository.
GIT_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("ALTERNATE_OBJECT_DIRECTORIES", "CONFIG", "CONFIG_PARAMETERS", "CONFIG_COUNT", "OBJECT_DIRECTORY", "DIR"),
        *("WORK_TREE", "IMPLICIT_WORK_TREE", "GRAFT_FILE", "INDEX_FILE", "NO_REPLACE_OBJECTS", "REPLACE_REF_BASE"),
        *("PREFIX", "INTERNAL_SUPER_PREFIX", "SHALLOW_FILE", "COMMON_DIR", "NAMESPACE"),
    )
)
SHORTEST_SECRET = 8
"""A shorter value is a placeholder for a server that needs no key, and hiding it would mangle ordinary words."""
_SECRET_NAME = re.compile(
    r"(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|PASSPHRASE|PAT|HEADERS|BEARER_TOKEN_\w+)$", re.IGNORECASE
)
_SECRET_HEADER = re.compile(r"(?im)^[\w -]*(?:auth|key|token|secret|cookie|pass)[\w -]*:(?: *(?:bearer|basic) )?(.*)")
_NO_HOME = "/nonexistent"
_shell: ContextVar[Mapping[str, str] | None] = ContextVar("jumar shell", default=None)


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable))


def shell() -> Mapping[str, str]:
    """The variables of the Environment that is in use, or else the process's."""
    return os.environ if (variables := _shell.get()) is None else variables


def user_path(name: str = "") -> Path:
    """A path in the home folder of `shell()`. A Delivery that was given no HOME must not find the host's logins."""
    return Path(os.path.expanduser("~") if shell() is os.environ else shell().get("HOME") or _NO_HOME, name)


class Environment:
    """The caller's environment, with the variables that hold Provider credentials set apart."""

    def __init__(self, credentials: Iterable[str]) -> None:
        self._credentials = frozenset(credentials)
        self._secrets: list[str] | None = None

    def also_hiding(self, credentials: Iterable[str]) -> "Environment":
        """For one run or turn. It reads the secrets once, whereas the Runner's own reads them anew at each use."""
        narrower = Environment(self._credentials.union(credentials))
        narrower._secrets = narrower.secrets()
        return narrower

    def for_child(self) -> dict[str, str]:
        hidden = self._credentials | GIT_VARIABLES
        return {name: value for name, value in os.environ.items() if name not in hidden}

    def secrets(self) -> list[str]:
        if self._secrets is not None:
            return self._secrets
        found = [it for name in self._credentials if (text := os.environ.get(name)) for it in secrets_in(name, text)]
        return sorted([part for part in found if len(part) >= SHORTEST_SECRET], key=len, reverse=True)

    def redact(self, value: T) -> T:
        """A text or JSON value with every credential blanked."""
        secrets = self.secrets()
        return _redact(value, secrets) if secrets else value


def secrets_in(variable: str, value: str) -> Iterator[str]:
    yield value.strip()
    if variable.endswith("HEADERS"):
        # A server that refuses a header quotes its value alone.
        yield from map(str.strip, _SECRET_HEADER.findall(value))


def _redact(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[credential]")
    elif isinstance(value, list):
        return [_redact(item, secrets) for item in value]
    elif isinstance(value, dict):
        return {_redact(key, secrets): _redact(item, secrets) for key, item in value.items()}
    return value
