"""Sees which files of a worktree are written, even if they are put back before anyone compares them."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import anyio

# From inotify(7).
_MODIFY, _MOVED_FROM, _MOVED_TO, _DELETE, _IS_FOLDER = 0x2, 0x40, 0x80, 0x200, 0x40000000
_EVENT = struct.Struct("iIII")


class ChangeTimeWatcher:
    """By the time of each file's last change, which no program can set. It misses a file that came and went."""

    def __init__(self, root: Path, saved: Iterable[str]) -> None:
        self._root = root
        self._before = {path: self._stamp(path) for path in saved}

    async def wait_for_change(self) -> None:
        await anyio.sleep_forever()

    def take(self, *, last: bool) -> set[str]:
        return {path for path, stamp in self._before.items() if self._stamp(path) != stamp}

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
        parents = {os.path.dirname(path) for path in self._saved}
        folders = {
            "",
            *(f"{each}/" for path in parents for each in (PurePosixPath(path), *PurePosixPath(path).parents)),
        }
        self._saved |= (folders := folders - {"./"})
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


def watch(root: Path, saved: tuple[str, ...]) -> InotifyWatcher | ChangeTimeWatcher:
    """Blocking, as are `take` and `close`."""
    if sys.platform == "linux":
        with suppress(OSError):  # a user may have only so many watches
            return InotifyWatcher(root, saved)
    return ChangeTimeWatcher(root, saved)
