"""What this kernel's Landlock can do, and the rules that say a policy to it.

Landlock only allows, and a rule for a folder covers all below it. So to close one path in an open folder, that gets
no rule, and each of its other entries gets one. What is made in that folder later is then closed too.
"""

import functools
import os
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar_schemas.errors import Refused

LAUNCHER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")))
OLDEST = 2
"""Version 1 forbids every move of a file to another folder, which breaks cargo, npm and uv."""
WITH_TRUNCATE, WITH_SIGNALS, WITH_SOCKETS = 3, 6, 9

_WRITE_FILE, _READ_FILE, _TRUNCATE, _CONNECT = 1 << 1, 1 << 2, 1 << 14, 1 << 16
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))
"""To remove, make or move an entry of any kind."""
_SCOPE_SIGNAL = 1 << 1


class Access(NamedTuple):
    """Real paths. The nearest one above a file decides, and of two that are equal, the one that allows."""

    allowed: Collection[str]
    denied: Collection[str]


@functools.cache
def version() -> int:
    """0 if there is no Landlock."""
    if sys.platform == "linux":
        from jumar_actors.system.sandbox import launcher

        with suppress(OSError):
            return launcher.landlock_version()
    return 0


def problem() -> str | None:
    if version() >= OLDEST:
        return None
    if sys.platform != "linux":
        return "it runs only on Linux"
    if version():
        return "it needs Linux 5.19 or later. The Landlock of this kernel would break builds"
    return "it needs Landlock, which this kernel lacks or has turned off, or which a container blocks"


@functools.cache
def has_mounts() -> bool:
    return not subprocess.run(LAUNCHER, check=False).returncode


def gaps() -> Iterator[str]:
    """What the sandbox cannot prevent on this machine."""
    for needed, linux, what in (
        (WITH_TRUNCATE, "6.2", "empty a file of yours with truncate(2)"),
        (WITH_SIGNALS, "6.12", "kill your other processes"),
        (WITH_SOCKETS, "7.1", "reach Docker or ssh-agent by naming its socket"),
    ):
        if version() < needed:
            yield f"Before Linux {linux}, an agent can still {what}."
    if not has_mounts():
        yield "With no mount namespace here, a change outside a step's scope is caught only after the attempt."


def require(way_on: str) -> None:
    if why := problem():
        raise Refused("sandbox_unavailable", f"Jumar's sandbox cannot run here: {why}. {way_on}")


def ruleset(read: Access, write: Access, connect: Access) -> tuple[int, int, dict[str, int]]:
    """The rights that are restricted, the scopes, and the rights that each path has."""
    write_file = _WRITE_FILE | (_TRUNCATE if version() >= WITH_TRUNCATE else 0)
    sockets = _CONNECT if version() >= WITH_SOCKETS else 0
    rules: dict[str, int] = {}
    for access, of_file, of_folder in (
        (read, _READ_FILE, _READ_FILE),
        (write, write_file, write_file | _CHANGE_FOLDER),
        *([(connect, sockets, sockets)] if sockets else []),
    ):
        for path, is_folder in _open_parts(access):
            rules[path] = rules.get(path, 0) | (of_folder if is_folder else of_file)
    return _READ_FILE | write_file | _CHANGE_FOLDER | sockets, _SCOPE_SIGNAL if version() >= WITH_SIGNALS else 0, rules


def to_work_in(rights: int) -> int:
    """Those of these rights that reading and changing a folder takes."""
    return rights & ~_CONNECT


@functools.lru_cache(maxsize=1024)
def with_folders(path: str) -> frozenset[str]:
    """The path, and each folder above it."""
    folder = path.rpartition("/")[0] or "/"
    return frozenset([path]) if path == "/" else with_folders(folder) | {path}


def _open_parts(access: Access) -> Iterator[tuple[str, bool]]:
    denied = set(access.denied).difference(access.allowed)
    above = set[str]().union(*map(with_folders, denied))

    def parts(paths: Iterable[tuple[str, bool]]) -> Iterator[tuple[str, bool]]:
        for path, is_folder in paths:
            if path in denied:
                continue
            if path not in above:
                yield path, is_folder
                continue
            with suppress(OSError), os.scandir(path) as entries:
                # A link needs no rule: what it leads to has one or not.
                yield from parts([(each.path, each.is_dir()) for each in entries if not each.is_symlink()])

    return parts((path, os.path.isdir(path)) for path in access.allowed)
