"""Sees which files of a worktree are written, even if they are put back before anyone compares them."""

import ctypes
import os
import struct
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import anyio

from jumar_actors.kernel.threads import in_thread

_SHORTEST_PAUSE, _PAUSE_FOR_A_FOLDER = 0.05, 0.0001
"""Seconds between two looks."""
_CLOCK_STEP_NS = 50_000_000
"""A folder that changed this recently may change again and keep its time."""

# From inotify(7).
_MODIFY, _MOVED_FROM, _MOVED_TO, _DELETE, _IS_FOLDER = 0x2, 0x40, 0x80, 0x200, 0x40000000
_EVENT = struct.Struct("iIII")


class ChangeTimeWatcher:
    """By the time of each file's last change, which no program can set, and by looking often for new files."""

    def __init__(self, root: Path, saved: Iterable[str]) -> None:
        self._root = root
        self._before = {path: self._stamp(path) for path in saved}
        self._folders = _folders_of(self._before)
        self._unsaved: dict[str, dict[str, int]] = {}
        """By folder: the inode of each path in it that is not saved."""
        self._listed: dict[str, tuple[int, int] | None] = {}
        self._gone: dict[str, int] = {}
        self._look()

    async def wait_for_change(self) -> None:
        while not await in_thread(self._look):
            await anyio.sleep(_SHORTEST_PAUSE + len(self._folders) * _PAUSE_FOR_A_FOLDER)

    def take(self, *, last: bool) -> set[str]:
        self._look()
        gone, self._gone = self._gone, {}
        renamed = {inode for paths in self._unsaved.values() for inode in paths.values()} if gone else set()
        written = {path for path, stamp in self._before.items() if self._stamp(path) != stamp}
        return written | {path for path, inode in gone.items() if inode not in renamed}

    def _look(self) -> bool:
        """Whether a path has come or gone."""
        has_changed, settled = False, time.time_ns() - _CLOCK_STEP_NS
        for folder in self._folders:
            if (stamp := self._stamp(folder)) and stamp != self._listed.get(folder):
                self._listed[folder] = stamp if stamp[1] < settled else None
                with suppress(OSError), os.scandir(self._root / folder) as entries:
                    now = {
                        folder + each.name + "/" * each.is_dir(follow_symlinks=False): each.inode() for each in entries
                    }
                    now = {path: now[path] for path in now if path not in self._before and path not in self._folders}
                    earlier, self._unsaved[folder] = self._unsaved.get(folder, {}), now
                    self._gone |= {path: earlier[path] for path in earlier.keys() - now.keys()}
                    has_changed |= earlier.keys() != now.keys()
        return has_changed

    def close(self) -> None:
        pass

    def _stamp(self, path: str) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.lstat(self._root / path)
            return status.st_ino, status.st_ctime_ns
        return None


class InotifyWatcher:
    """By Linux's inotify. Only the folders of saved files are watched, so a cache or a build costs nothing."""

    def __init__(self, root: Path, saved: Iterable[str]) -> None:
        self._saved = set(saved)
        self._folders: dict[int, str] = {}
        self._moving: dict[int, str] = {}
        """New files that were moved away. One that is only renamed is judged by its new name."""
        self._saved |= (folders := _folders_of(self._saved))
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "inotify_init1")
        for folder in filter(lambda folder: os.path.isdir(root / folder), folders):
            mask = _MODIFY | _MOVED_FROM | _MOVED_TO | _DELETE
            if (number := libc.inotify_add_watch(self._descriptor, bytes(root / folder), mask)) < 0:
                self.close()
                raise OSError(ctypes.get_errno(), "inotify_add_watch")
            self._folders[number] = folder

    async def wait_for_change(self) -> None:
        await anyio.wait_readable(self._descriptor)

    def take(self, *, last: bool) -> set[str]:
        """Since the call before: the saved paths that were written, and the other paths that were removed."""
        found = set()
        for path, mask, cookie in self._read():
            if path in self._saved or mask & _DELETE:
                found.add(path)
            elif mask & _MOVED_FROM:
                self._moving[cookie] = path
            if mask & _MOVED_TO:
                self._moving.pop(cookie, None)
        return found.union(self._moving.values()) if last else found

    def close(self) -> None:
        os.close(self._descriptor)

    def _read(self) -> Iterable[tuple[str, int, int]]:
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 1 << 16):
                place = 0
                while place < len(data):
                    number, mask, cookie, size = _EVENT.unpack_from(data, place)
                    place += _EVENT.size + size
                    if name := os.fsdecode(data[place - size : place].rstrip(b"\0")):
                        yield self._folders[number] + name + ("/" if mask & _IS_FOLDER else ""), mask, cookie


def _folders_of(saved: Iterable[str]) -> set[str]:
    parents = {PurePosixPath(path) for path in set(map(os.path.dirname, saved))}
    return {"", *(f"{each}/" for path in parents for each in (path, *path.parents))} - {"./"}


def watch(root: Path, saved: tuple[str, ...]) -> InotifyWatcher | ChangeTimeWatcher:
    """Blocking, as are `take` and `close`."""
    if sys.platform == "linux":
        with suppress(OSError):  # a user may have only so many watches
            return InotifyWatcher(root, saved)
    return ChangeTimeWatcher(root, saved)
