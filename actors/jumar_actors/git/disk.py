"""Writing files so that they outlast a loss of power, and so that git's own locks are respected."""

import os
import secrets
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from jumar_actors.git.program import failure
from jumar_actors.kernel import stamps
from jumar_schemas.errors import Refused

T = TypeVar("T")

DRAFT_PREFIX = ".jumar-"
"""Of the file that a `copy` leaves if it is cut short."""
LOCK_PATIENCE = 2.0
"""Seconds. Git holds a lock for a moment; one that lasts longer was most likely left by a process that died."""
PIECE = 1 << 16
MAX_HELPERS = 3
_helpers_in_use = threading.Lock()
_QUICK = 0.001
"""Seconds. While syncs take less, threads would cost more than they save."""


def side_by_side(work: Callable[[T], object], items: Iterable[T]) -> None:
    """For work that waits for the disk, which takes several requests at once. It raises the first error at its end."""
    queue, errors, helpers = deque(items), list[BaseException](), list[threading.Thread]()

    def drain() -> None:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException as error:  # noqa: BLE001 - raised below, in the caller's thread
                errors.append(error)

    # With many callers the disk is busy anyway, and more threads would only cost time.
    is_only_caller = len(queue) > 1 and _helpers_in_use.acquire(blocking=False)
    try:
        for _ in range(min(MAX_HELPERS, len(queue) - 1) if is_only_caller else 0):
            (helper := threading.Thread(target=drain, name="jumar disk")).start()
            helpers.append(helper)
        drain()
    finally:
        for helper in helpers:
            helper.join()
        if is_only_caller:
            _helpers_in_use.release()
    if errors:
        raise errors[0]


def sync(paths: Iterable[Path | str]) -> None:
    """Files and folders alike, in no order. What is gone, is a link or cannot be opened is skipped."""
    sync_each(_sync, paths)


def sync_each(sync_one: Callable[[T], object], paths: Iterable[T]) -> None:
    left, until = deque(paths), time.monotonic() + _QUICK
    while left and time.monotonic() < until:
        sync_one(left.popleft())
    if left:
        side_by_side(sync_one, left)


def _sync(path: Path | str) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class SyncedFolders:
    """Spares the sync of a folder that it has synced before, and in which no name has changed since."""

    def __init__(self) -> None:
        self._changed_ns: dict[Path | str, int] = {}

    def sync(self, paths: Iterable[Path | str], if_changed: Iterable[Path | str]) -> None:
        before, due, settled = stamps.settled_before(), list(paths), dict[Path | str, int]()
        for folder in if_changed:
            with suppress(OSError):
                status = os.stat(folder)
                if self._changed_ns.get(folder) != status.st_ctime_ns:
                    due.append(folder)
                    settled |= {folder: status.st_ctime_ns} if stamps.is_settled(status, before) else {}
        sync(due)
        self._changed_ns |= settled


def with_folders(paths: Iterable[Path], top: Path) -> set[Path]:
    """The paths, and each folder from theirs up to `top`."""
    found = {top}
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.parent
    return found


def read(path: Path | str | bytes) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def pieces(path: Path | str | bytes) -> Iterator[bytes]:
    """A file of any size. It follows no link, and waits for no pipe."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        while piece := os.read(descriptor, PIECE):
            yield piece
    finally:
        os.close(descriptor)


def write(path: Path, data: bytes) -> None:
    """All or nothing, for a file that has one writer."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(data)
    sync([draft])
    draft.replace(path)
    sync([path.parent])


def append_line(path: Path, line: bytes) -> None:
    """For a file that has one writer. An earlier line that was cut short stays a line of its own."""
    with path.open("ab", buffering=0) as file:
        is_new = not file.tell()
        file.write(b"\n" + line)
        os.fsync(file.fileno())
    if is_new:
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
