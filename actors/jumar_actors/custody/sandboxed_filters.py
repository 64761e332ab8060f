"""Drops the git filters that a sandboxed program defined, since Custody would run them outside. Blocking."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from jumar_actors.custody import scope
from jumar_actors.git import disk, settings
from jumar_actors.git.filters import filters_of
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Refused

_LFS = re.compile(rb"filter\.lfs\.\w+=(true|git-lfs (filter-process( --skip)?|(clean|smudge( --skip)?) -- %f))")
_ADVICE = "A filter runs outside the sandbox, so define it in your repository or in `setup`."


class _Noted(Frozen, frozen=True):
    allowed: dict[bytes, bytes]
    dropped: frozenset[bytes] = frozenset()
    """The names of filters."""


def note(paths: WorkspacePaths) -> None:
    """Before a sandboxed program starts. It holds until `forget`."""
    if paths.own and not _read(paths):
        Path(_file(paths)).write_bytes(msgspec.msgpack.encode(_Noted(_defined(paths))))
        paths.synced.sync([_file(paths)], if_changed=[paths.private])


def forget(paths: WorkspacePaths) -> None:
    with suppress(FileNotFoundError):
        os.truncate(_file(paths), 0)  # it stays, so that the next note has no folder to sync


def drop(paths: WorkspacePaths, notices: list[str]) -> None:
    if not (paths.own and (noted := _read(paths)) and paths.own.exists()):
        return
    new = _defined(paths).items() - noted.allowed.items()
    new -= settings.filters(paths.users.git).items() if new else set()
    if names := {
        key.partition(b".")[2].rpartition(b".")[0] for key, value in new if not _LFS.fullmatch(key + b"=" + value)
    }:
        disk.write(Path(_file(paths)), msgspec.msgpack.encode(_Noted(noted.allowed, noted.dropped | names)))
        paths.own.roll_back_settings()
        notices.append(
            f"A step's git settings were undone, as they had a filter: {scope.listing(sorted(names))}. {_ADVICE}"
        )


def violation(paths: WorkspacePaths, changed: Sequence[bytes]) -> str | None:
    """A file that was to be encrypted must not be committed in the clear."""
    if not ((noted := _read(paths)) and noted.dropped):
        return None
    used = filters_of(paths.adding_git(), paths.private / "index", changed)
    if files := [path for path, name in used.items() if name in noted.dropped]:
        return f"These files need a git filter that was defined in the sandbox: {scope.listing(files)}. {_ADVICE}"
    return None


def _defined(paths: WorkspacePaths) -> dict[bytes, bytes]:
    assert paths.own
    try:
        return settings.filters(paths.own.repository.git)
    except Refused:  # a step broke the settings, and git runs nothing with those
        return {}


def _read(paths: WorkspacePaths) -> _Noted | None:
    if data := disk.read(_file(paths)):
        with suppress(msgspec.DecodeError):  # a loss of power tore it, so its program did not start
            return msgspec.msgpack.decode(data, type=_Noted)
    return None


def _file(paths: WorkspacePaths) -> str:
    return f"{paths.private}/filters"
