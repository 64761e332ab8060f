"""File locks, and file operations that are awkward to get right."""

import fcntl
import math
import os
import shutil
import stat
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from anyio.lowlevel import RunVar

from jumar_actors.kernel.syncing import sync_path

LOCK_STRIPES = 64
MAX_OPEN_LOCKS = 16
"""From one folder. Waiting for a lock takes a file descriptor, so any more wait without one."""
_openings: RunVar[WeakValueDictionary[Path, anyio.Semaphore]] = RunVar("jumar lock files")


def remove_tree(path: Path) -> None:
    """Remove whatever is there, read-only folders too, without following a link."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def remove_for_good(path: Path) -> None:
    """So that a loss of power cannot bring it back once its removal has been recorded."""
    remove_tree(path)
    with suppress(FileNotFoundError):
        sync_path(path.parent)


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


@asynccontextmanager
async def file_lock(folder: Path, name: str) -> AsyncIterator[None]:
    """Exclusion across processes. Names share a fixed set of files, so never hold two from one folder."""
    if (openings := _openings.get(None)) is None:
        _openings.set(openings := WeakValueDictionary())
    path = folder / f"{zlib.crc32(name.encode()) % LOCK_STRIPES}.lock"
    async with openings.setdefault(folder, anyio.Semaphore(MAX_OPEN_LOCKS, fast_acquire=True)):
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            while not try_lock(descriptor, fcntl.LOCK_EX):
                await anyio.sleep(0.01)
            yield
        finally:
            os.close(descriptor)


@asynccontextmanager
async def folder_lock(folder: Path, mode: int, patience: float = math.inf) -> AsyncIterator[None]:
    """Shared or exclusive, on the folder itself, so there is no lock file to delete. Raises TimeoutError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with anyio.fail_after(patience):
            while not try_lock(descriptor, mode):
                await anyio.sleep(0.01)
        yield
    finally:
        os.close(descriptor)
