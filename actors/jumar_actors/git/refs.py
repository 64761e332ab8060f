"""Refs, written with dulwich: `git update-ref` can lose an update while `pack-refs` runs."""

import os
import re
from contextlib import suppress
from pathlib import Path

from dulwich.file import FileLocked
from dulwich.objects import ObjectID
from dulwich.refs import DiskRefsContainer, Ref

from jumar_actors.git import disk, refsets
from jumar_actors.git.objects import Objects
from jumar_actors.git.program import Git, failure

_ID = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")


class Refs:
    def __init__(self, common_dir: Path, objects: Objects, git: Git) -> None:
        self._common_dir = common_dir
        self._objects = objects
        self._git = git
        self._folders = disk.SyncedFolders()
        self._disk = DiskRefsContainer(common_dir)

    def read(self, name: str) -> str | None:
        if _ID.fullmatch(loose := disk.read(f"{self._common_dir}/{name}") or b""):
            return loose[:-1].decode()
        try:
            return self._disk[_ref(name)].decode()
        except KeyError:
            return None

    def swap(self, name: str, old: str | None, new: str, *, again: bool = False) -> bool:
        """Set the ref if it is at `old` (None: if there is none). Its objects reach the disk first, then the ref.

        `again` says that an earlier try may have died holding the ref's lock.
        """
        self._objects.sync()
        lock = self._common_dir / f"{name}.lock"
        for _ in disk.retries():
            with suppress(FileLocked, FileNotFoundError):  # `pack-refs` takes locks, and removes empty folders
                return self._swap(name, old, new)
        if again and disk.read(lock) in (b"", f"{new}\n".encode()):
            lock.unlink()
            return self.swap(name, old, new)
        raise disk.locked(lock)

    def pin(self, name: str, commit: str) -> None:
        """Set a ref that nobody else writes."""
        if not self.swap(name, self.read(name), commit):
            raise failure(f"Something else moved {name} in {self._common_dir}. Try again.")

    def delete(self, name: str) -> None:
        if self.read(name):
            self._git.run("update-ref", "--no-deref", "-d", name)
        self.sync(name)
        disk.sync([self._common_dir])  # for packed-refs

    def sync(self, name: str) -> None:
        disk.sync(disk.with_folders([self._common_dir / name], self._common_dir / "refs"))

    def clash(self, name: str) -> str | None:
        """A ref that rules this name out, since one would be a folder of the other."""
        above = (str(parent) for parent in Path(name).parents[:-2])
        below = refsets.below(self._common_dir, os.fsencode(name))
        return os.fsdecode(below[0]) if below else next((parent for parent in above if self.read(parent)), None)

    def _swap(self, name: str, old: str | None, new: str) -> bool:
        path = self._common_dir / name
        if path.is_dir():
            for folder, _, _ in os.walk(path, topdown=False):  # empty ones, left by refs that were deleted
                os.rmdir(folder)
        if old is None:
            done = self._disk.add_if_new(_ref(name), ObjectID(new.encode()))
        else:
            done = self._disk.set_if_equals(_ref(name), ObjectID(old.encode()), ObjectID(new.encode()))
        if done:  # dulwich has synced the file
            self._folders.sync(
                [path.parent], disk.with_folders([path.parent], self._common_dir / "refs") - {path.parent}
            )
        return done


def _ref(name: str) -> Ref:
    return Ref(os.fsencode(name))
