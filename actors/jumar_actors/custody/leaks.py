"""Finds the environment's secrets in the files that an attempt changed. Blocking."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from jumar_actors.custody import scope
from jumar_actors.git import disk
from jumar_actors.git.raw import Scan
from jumar_actors.system.secret_values import blanked_bytes
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import Savepoint

_OBJECTS_AT_ONCE = 200


def violation(paths: WorkspacePaths, savepoint: Savepoint, scan: Scan) -> str | None:
    if scan.changes:
        paths.environment.read_files()
    if not (found := _find(paths, savepoint, scan)):
        return None
    variables = ", ".join(sorted(set(map(paths.environment.origin, found))))
    files = scope.listing(sorted({path for each in found.values() for path in each}))
    return (
        f"These files hold a secret from the environment ({variables}), so they cannot be saved: {files}. "
        "Have the code read the variable when it runs, or write the value only to a file that git ignores."
    )


def blank(paths: WorkspacePaths, savepoint: Savepoint, scan: Scan) -> bool:
    """For files that are about to be kept under a ref and then removed. True if any held a secret."""
    found = _find(paths, savepoint, scan)
    for path in {path for each in found.values() for path in each}:
        file = paths.root / os.fsdecode(path)
        if stat.S_ISREG(mode := file.lstat().st_mode):
            data = blanked_bytes(file.read_bytes(), sorted(found, key=len, reverse=True))
            file.unlink()  # it may be read-only, or a hard link to a file elsewhere
            file.write_bytes(data)
            file.chmod(stat.S_IMODE(mode))
    return bool(found)


def is_in_commit(paths: WorkspacePaths, savepoint: Savepoint, commit: str) -> bool:
    """Whether a commit that a step made, or a new one before it, holds a secret."""
    if not (secrets := _secrets(paths)):
        return False
    git, found = (paths.own.repository if paths.own else paths.repository).git, set[str]()
    listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-promisor")
    # A commit whose history is broken is not kept in any case.
    new = git.finish((*listing, commit, "--not", savepoint.head, "--remotes"))[1].split()
    for start in range(0, len(new), _OBJECTS_AT_ONCE):
        data = git.finish(("cat-file", "--batch"), b"\n".join(new[start : start + _OBJECTS_AT_ONCE]))[1]
        found |= {secret for secret in secrets if os.fsencode(secret) in data}
    return any(_is_new(paths, savepoint, secret) for secret in found)


def are_in_ignored(paths: WorkspacePaths, savepoint: Savepoint, files: Iterable[bytes]) -> bool:
    secrets = _secrets(paths)
    found = {secret for file in (files if secrets else ()) for secret in _held_in(paths.root, file, secrets)}
    return any(_is_new(paths, savepoint, secret) for secret in found)


def _secrets(paths: WorkspacePaths) -> list[str]:
    return [secret for secret in paths.environment.secrets() if "\n" not in secret]


def _is_new(paths: WorkspacePaths, savepoint: Savepoint, secret: str) -> bool:
    """A value that the repository held before, such as a test's password, is no secret."""
    search = ("grep", "--quiet", "--fixed-strings", "-f", "-", savepoint.files)
    return bool(paths.store.git.finish(search, os.fsencode(secret))[0])


def _find(paths: WorkspacePaths, savepoint: Savepoint, scan: Scan) -> dict[str, list[bytes]]:
    """The files, by secret."""
    secrets = _secrets(paths)
    found: dict[str, list[bytes]] = {}
    for change in scan.changes if secrets else ():
        if change.new:
            for secret in _held_in(paths.root, change.path, secrets):
                found.setdefault(secret, []).append(change.path)
    return {secret: files for secret, files in found.items() if _is_new(paths, savepoint, secret)}


def _held_in(root: Path, path: bytes, secrets: Sequence[str]) -> Iterator[str]:
    file = root / os.fsdecode(path)
    with suppress(FileNotFoundError):
        status = file.lstat()
        named = os.fsdecode(path) + (os.readlink(file) if stat.S_ISLNK(status.st_mode) else "")
        yield from (secret for secret in secrets if secret in named)
        if stat.S_ISREG(status.st_mode):
            wanted = {secret: os.fsencode(secret) for secret in secrets}
            data, overlap = b"", max(map(len, wanted.values()))
            for piece in disk.pieces(file):
                data = data[-overlap:] + piece
                yield from (found := [secret for secret, value in wanted.items() if value in data])
                wanted = {secret: value for secret, value in wanted.items() if secret not in found}
