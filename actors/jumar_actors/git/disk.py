"""Writing files so that they outlast a loss of power, and so that git's own locks are respected."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from jumar_actors.git.program import failure
from jumar_schemas.errors import Refused

DRAFT_PREFIX = ".jumar-"
"""Of the file that a `copy` leaves if it is cut short."""
LOCK_PATIENCE = 2.0
"""Seconds. Git holds a lock for a moment; one that lasts longer was most likely left by a process that died."""


def sync(paths: Iterable[Path]) -> None:
    """Files and folders alike. What is gone, is a link or cannot be opened is skipped."""
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            continue
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def with_folders(paths: Iterable[Path], top: Path) -> set[Path]:
    """The paths, and each folder from theirs up to `top`."""
    found = {top}
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.parent
    return found


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def write(path: Path, data: bytes) -> None:
    """All or nothing, for a file that has one writer."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(data)
    sync([draft])
    draft.replace(path)
    sync([path.parent])


def copy(source: Path, target: Path, top: Path) -> None:
    """All or nothing, with its mode and times. The folders from `top` down are made as needed."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(DRAFT_PREFIX + secrets.token_hex(6))
    shutil.copy2(source, draft, follow_symlinks=False)
    sync([draft])
    draft.replace(target)
    sync(with_folders([target.parent], top))


def retries() -> Iterator[None]:
    """Yields once for each try at something that another process may hold for a moment."""
    deadline = time.monotonic() + LOCK_PATIENCE
    yield
    while time.monotonic() < deadline:
        time.sleep(0.01)
        yield


def locked(lock: Path) -> Refused:
    return failure(f"{lock} is in the way. If no git command is running there, delete that file, then try again.")


def clear_draft(path: Path) -> tuple[Path, Path]:
    """Remove what a `replace_under_lock` that was cut short left. Gives the places of the draft and the lock."""
    draft, lock = path.with_name(f"{path.name}.jumar"), path.with_name(f"{path.name}.lock")
    with suppress(FileNotFoundError):
        if lock.samefile(draft):
            lock.unlink()
    draft.unlink(missing_ok=True)
    return draft, lock


def replace_under_lock(path: Path, data: bytes, modified_ns: int | None = None) -> None:
    """Replace a file as git does. The lock is a second name for our draft, by which we know one that we left."""
    draft, lock = clear_draft(path)
    draft.write_bytes(data)
    if modified_ns is not None:
        os.utime(draft, ns=(modified_ns, modified_ns))
    sync([draft])
    for _ in retries():
        with suppress(FileExistsError):
            _take(lock, draft)
            lock.replace(path)
            draft.unlink(missing_ok=True)
            sync([path.parent])
            return
    draft.unlink()
    raise locked(lock)


def _take(lock: Path, draft: Path) -> None:
    try:
        os.link(draft, lock)
    except OSError:  # taken, which the next line finds too, or a file system without hard links
        lock.touch(exist_ok=False)
        draft.replace(lock)
