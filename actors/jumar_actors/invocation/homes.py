"""The scratch home and the environment that an agent's program runs in, so that nothing of the user's reaches it."""

import mmap
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.signing import digest

# These lead a program back to the user's own set-up, to another endpoint, or to code to load.
_DROPPED_PREFIXES = ("XDG_", "DSH_", "DEEPSEEK_", "OPENAI_", "CODEX_", "COPILOT_", "ANTHROPIC_", "CLAUDE", "OTEL_")
_DROPPED = ("NODE_OPTIONS", "NODE_PATH", "BASH_ENV", "ENV", "ZDOTDIR")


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


def clean_environment(environment: Environment, home: Path) -> dict[str, str]:
    inherited = environment.for_child().items()
    kept = {name: value for name, value in inherited if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES)}
    return {**kept, "HOME": str(home)}


def scrub(home: Path, secrets: Sequence[str]) -> None:
    """Blank the credentials that an agent saw and its program stored. Blocking; the program must be dead.

    Each is overwritten in place by as many bytes, so that a file with offsets in it stays readable.
    """
    needles = [os.fsencode(secret) for secret in secrets]
    for parent, _, names in os.walk(home) if needles else ():
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError, PermissionError):
                status = path.lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size:
                    _blank(path, needles)


def _blank(path: Path, needles: list[bytes]) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if all(data.find(needle) < 0 for needle in needles):
            return
    path.chmod(path.stat().st_mode | stat.S_IWUSR)
    with path.open("r+b") as writable, mmap.mmap(writable.fileno(), 0) as data:
        for needle in needles:
            place = 0
            while (place := data.find(needle, place)) >= 0:
                data[place : place + len(needle)] = b"*" * len(needle)
                place += len(needle)
