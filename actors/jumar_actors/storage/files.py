"""File locks, and file operations that are awkward to get right."""

import fcntl
import math
import os
import secrets
import shutil
import stat
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
from anyio.lowlevel import RunVar

LOCK_STRIPES = 64
MAX_OPEN_LOCKS = 16
"""From one folder. Waiting for a lock takes a file descriptor, so any more wait without one."""
_openings: RunVar[WeakValueDictionary[Path, anyio.Semaphore]] = RunVar("jumar lock files")


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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


class OwnerLock:
    """Proof that one Runner instance lives: a lock that the system drops when the process dies.

    A name is never used twice, so nobody waits for another's lock, and looking at one disturbs nothing.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self.name = f"{os.getpid()}-{secrets.token_hex(8)}"

    def begin(self) -> None:
        """Called before the name is written anywhere. An instance that only reads never needs it."""
        if self._descriptor is not None:
            return
        self._folder.mkdir(exist_ok=True)
        for other in self._folder.glob("*.lock"):
            if not self.is_alive(other.stem):
                other.unlink(missing_ok=True)
        # Locked before it gets its name, so that the sweep above never sees it free.
        unnamed = self._folder / f"{self.name}.new"
        descriptor = os.open(unnamed, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        unnamed.rename(unnamed.with_suffix(".lock"))
        self._descriptor = descriptor

    def end(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                (self._folder / f"{self.name}.lock").unlink()
            os.close(self._descriptor)
            self._descriptor = None

    def is_alive(self, name: str) -> bool:
        try:
            descriptor = os.open(self._folder / f"{name}.lock", os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return not try_lock(descriptor, fcntl.LOCK_SH)
        finally:
            os.close(descriptor)
