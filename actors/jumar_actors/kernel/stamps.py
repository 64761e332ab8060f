"""Answers that come from files, and are remembered for as long as those files stay the same. Blocking."""

import glob
import os
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_TICK_NS, _COARSE_TICK_NS = 20_000_000, 3_000_000_000
"""More than one step of a file's times: on most file systems, and on those that keep whole seconds."""


def settled_before() -> int:
    """Call it before reading files, and give the result to `is_settled`."""
    return time.time_ns() - _TICK_NS


def is_settled(status: os.stat_result, before: int) -> bool:
    """Whether the file last changed so long ago that the next change must give it another ctime."""
    return status.st_ctime_ns < before - (0 if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS)


class Stamps:
    """The files and folders that one answer depends on."""

    def __init__(self) -> None:
        self.can_last = True
        self._began = settled_before()
        self._seen: dict[str, tuple[int, ...] | None] = {}
        self._real_folders: dict[str, tuple[int, int] | None] = {}

    def note(self, path: str) -> None:
        """A file's content, or a folder's names. It need not exist."""
        if path not in self._seen and path != os.devnull:
            status = _status(path)
            self._seen[path] = _stamp(status)
            self.can_last &= status is None or is_settled(status, self._began)

    def note_name(self, path: str) -> None:
        """Whether there is such a path, and where it leads. One look at a folder serves for all the names in it."""
        if os.path.islink(path):
            self.note(path)
        folder = os.path.dirname(path)
        while folder not in self._seen and not os.path.lexists(folder):
            folder = os.path.dirname(folder)
        self.note(folder)

    def real_path(self, path: str) -> str:
        """A folder above it may be moved and leave a link, which changes no stamp of what lies below."""
        real = folder = os.path.realpath(path)
        while (folder := folder.rpartition("/")[0]) and folder not in self._real_folders:
            self._real_folders[folder] = _identity(folder)
        self.can_last &= real == os.path.realpath(path)  # or it was moved just now
        return real

    def glob(self, folder: str, pattern: str) -> list[str]:
        """The paths that match below a folder."""
        paths = [folder]
        for name in pattern.split("/"):
            for path in paths:
                self.note(path)
            paths = [found for path in paths for found in glob.glob(f"{glob.escape(path)}/{name}")]
        return paths

    def are_unchanged(self) -> bool:
        return all(_stamp(_status(path)) == stamp for path, stamp in self._seen.items()) and all(
            _identity(folder) == identity for folder, identity in self._real_folders.items()
        )


class Remembered(Generic[T]):
    def __init__(self, most: int) -> None:
        self._most = most
        self._answers: dict[Hashable, tuple[T, Stamps]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, find: Callable[[Stamps], T]) -> T:
        if (known := self._answers.get(key)) and known[1].are_unchanged():
            return known[0]
        answer = find(stamps := Stamps())
        with self._lock:
            self._answers.pop(key, None)
            if stamps.can_last:
                self._answers[key] = answer, stamps
            if len(self._answers) > self._most:
                del self._answers[next(iter(self._answers))]
        return answer


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _identity(path: str) -> tuple[int, int] | None:
    try:
        return (status := os.lstat(path)).st_ino, status.st_mode
    except OSError:
        return None


def _stamp(status: os.stat_result | None) -> tuple[int, ...] | None:
    return status and (status.st_dev, status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size)
