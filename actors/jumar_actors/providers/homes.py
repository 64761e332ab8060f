"""The scratch home and the environment that an agent's program runs in, so that nothing of the user's reaches it."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jumar_actors.kernel.signing import digest
from jumar_actors.providers.catalog import PREFIXES
from jumar_actors.system import secret_files
from jumar_actors.system.environment import Environment
from jumar_actors.system.secret_values import SHORTEST_SECRET

# These lead a program back to the user's own set-up, to another endpoint, or to code to load.
_DROPPED_PREFIXES = ("XDG_", "OTEL_", *PREFIXES)
_DROPPED = ("NODE_OPTIONS", "NODE_PATH", "BASH_ENV", "ENV", "ZDOTDIR")
_SECRET_NAME = re.compile("token|key|secret", re.IGNORECASE)


class Homes:
    """Names are hashed, since a session's may be long and hold any character."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()

    def of_delivery(self, delivery: str) -> Path:
        return self._folder / "sessions" / digest(delivery.encode())[:24]

    def of_session(self, delivery: str, session: str) -> Path:
        return self.of_delivery(delivery) / digest(session.encode())[:24]

    def cache(self, provider: str) -> Path:
        return self._folder / "cache" / provider


class LoginEnvironment(Environment):
    """Also hides the tokens in the user's login files. They are read anew each time, since a program renews them."""

    def __init__(self, inner: Environment, files: Sequence[Path], values: Iterable[str] = ()) -> None:
        vars(self).update(vars(inner))
        self._files = files
        self._seen = {value for value in values if len(value) >= SHORTEST_SECRET}

    def watch(self, files: Iterable[Path]) -> None:
        self._files = (*self._files, *files)

    def secrets(self) -> list[str]:
        for file in self._files:
            self._seen.update(token for token in _tokens(read_login(file)) if len(token) >= SHORTEST_SECRET)
        return sorted({*super().secrets(), *self._seen}, key=len, reverse=True)


def read_login(file: Path) -> dict[str, Any]:
    """Empty unless it holds a JSON object, which may have lines of comment."""
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(re.sub(r"(?m)^\s*//.*", "", file.read_text())), dict):
            return content
    return {}


def _tokens(value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, str) and is_secret:
        yield value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _tokens(item, is_secret or bool(_SECRET_NAME.search(name)))


def clean_environment(environment: Environment, home: Path) -> dict[str, str]:
    inherited = environment.for_agent().items()
    kept = {name: value for name, value in inherited if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)}
    return {**kept, "HOME": str(home)}


def steers_agent(variable: str) -> bool:
    """With such a variable a workflow could send the agent's key elsewhere, or load the user's own set-up."""
    return variable in ("HOME", "XDG_CONFIG_HOME") or variable.startswith(PREFIXES)


def scrub(home: Path, secrets: Sequence[str]) -> None:
    """Blank the credentials that an agent saw and its program stored. Blocking; the program must be dead."""
    for parent, _, names in os.walk(home) if secrets else ():
        for name in names:
            secret_files.overwrite(Path(parent, name), secrets)
