"""Syncs files whose changes nobody has listed, such as those that git ignores. Blocking."""

import ctypes
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.kernel import stamps

MAX_ONE_BY_ONE = 500
"""With more files and folders, one sync of their whole file system is faster than looking at each."""


class SyncedTrees:
    def __init__(self, worktree: Path) -> None:
        self._worktree = worktree
        self._before = 0
        """What last changed before this time has been synced."""

    def sync(self, tops: Iterable[Path]) -> None:
        began, paths, due = stamps.settled_before(), [*map(str, tops)], set[str]()
        for path in paths:  # it grows as the loop goes
            if len(paths) > MAX_ONE_BY_ONE:
                sync_file_system(self._worktree)
                break
            with suppress(OSError):
                if not stamps.is_settled(status := os.lstat(path), self._before):
                    due.add(os.path.dirname(path))
                    due.update([path] if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) else [])
                if stat.S_ISDIR(status.st_mode):
                    paths += (f"{path}/{name}" for name in os.listdir(path))
        else:
            disk.sync(due)
        self._before = began


def sync_file_system(folder: Path) -> None:
    if sys.platform != "linux":
        return os.sync()
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # Its errors are those of any file on that disk, so they say nothing of ours.
        ctypes.CDLL(None).syncfs(descriptor)
    finally:
        os.close(descriptor)
