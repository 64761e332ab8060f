"""A model of a disk that loses power, as harsh as POSIX allows.

A file keeps the bytes that it had when it was last synced, and a folder the names. The syncs of SQLite and of the git
program cannot be seen from here. The model takes a store's commit and a loose object's bytes to be synced, and
`syncs.py` checks both with strace.
"""

import contextlib
import itertools
import os
import pickle
import re
import shutil
import stat
import threading

AREAS = ("git", "files", "home")
"""The repository's .git, the files that steps work on, and what else is in Jumar's home."""
FATES = ("kept", "torn", "lost")
"""Of what was not synced: all survives; names survive and bytes do not; nothing does."""
COMBINATIONS = [dict(zip(AREAS, fates, strict=True)) for fates in itertools.product(FATES, repeat=len(AREAS))]

_STORE = re.compile(r"home/\w+\.db(-\w+)?")
_OBJECT = re.compile(r"(repo/\.git|home/.+/((workspace\.)?git|held))/objects/\w\w/\w{38}")


def seed_for(**fates):
    """That of a trial in which these areas meet these fates, and the others keep everything."""
    return COMBINATIONS.index(dict.fromkeys(AREAS, "kept") | fates)


class Platter:
    """Follows this process's syncs. What is there when it is made counts as synced."""

    def __init__(self, folder):
        self._folder = folder
        self._disk = folder / "disk"
        self._synced = {}
        self._held = {}
        self._lock = threading.Lock()
        for parent, _, files in os.walk(self._disk):
            for path in (parent, *(f"{parent}/{name}" for name in files)):
                self._note(self._held[self._hold(path)])
        sync = os.fsync

        def syncing(descriptor):
            sync(descriptor)
            with self._lock:
                self._note(descriptor if isinstance(descriptor, int) else descriptor.fileno())

        os.fsync = syncing

    def save(self):
        """Two pictures of the disk, each from a path to (mode, bytes, inode): one for `lost` and one for `torn`."""
        with self._lock:
            lost = dict(self._reachable(self._disk.stat().st_ino, ""))
            torn = {}
            for path in self._disk.rglob("*"):
                try:
                    inode = self._hold(path)
                except FileNotFoundError:
                    continue
                name = str(path.relative_to(self._disk))
                torn[name] = self._entry(name, inode)
        (self._folder / "platter").write_bytes(pickle.dumps({"lost": lost, "torn": torn}))

    def _hold(self, path, folder=None):
        """An open file keeps its inode's number from being given out again."""
        descriptor = os.open(path, os.O_RDONLY, dir_fd=folder)
        inode = os.fstat(descriptor).st_ino
        # Never closed, since that would drop this process's locks on a store.
        self._held.setdefault(inode, descriptor)
        if self._held[inode] != descriptor and ".db" not in os.path.basename(path):
            os.close(descriptor)
        return inode

    def _note(self, descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            if descriptor in self._held.values() or status.st_ino in self._inodes():
                names = self._synced[status.st_ino] = {}
                for name in os.listdir(descriptor):
                    try:
                        names[name] = self._hold(name, descriptor)
                    except FileNotFoundError:
                        continue
        else:
            if status.st_ino not in self._held:  # it may be open for writing only
                self._hold(self._inodes()[status.st_ino])
            self._synced[status.st_ino] = self._bytes(status.st_ino)

    def _inodes(self):
        """Isolated workspaces work side by side, so another thread may rename a folder during the walk."""
        while True:
            with contextlib.suppress(FileNotFoundError):
                return self._walk()

    def _walk(self):
        found, queue = {self._disk.stat().st_ino: self._disk}, [self._disk]
        while queue:
            with os.scandir(queue.pop()) as entries:
                for entry in entries:
                    found[entry.inode()] = entry.path
                    queue += [entry.path] * entry.is_dir()
        return found

    def _bytes(self, inode):
        return os.pread(self._held[inode], 1 << 24, 0)

    def _entry(self, name, inode):
        mode = os.fstat(self._held[inode]).st_mode
        if stat.S_ISDIR(mode):
            return mode, None, inode
        return mode, self._bytes(inode) if _OBJECT.fullmatch(name) else self._synced.get(inode, b""), inode

    def _reachable(self, folder, prefix):
        for name, inode in self._synced.get(folder, {}).items():
            yield prefix + name, (entry := self._entry(prefix + name, inode))
            if entry[1] is None:
                yield from self._reachable(inode, f"{prefix}{name}/")


def lose(folder, fates):
    """Make the disk what it is after the power has come back. Nothing may be running."""
    disk, pictures = folder / "disk", pickle.loads((folder / "platter").read_bytes())
    if fates["home"] == "lost" and "home" not in pictures["lost"]:
        shutil.rmtree(disk / "home", ignore_errors=True)
        fates = fates | {"files": "lost"}
    for path in sorted(disk.rglob("*"), reverse=True):
        if fates.get(_area(str(path.relative_to(disk))), "kept") != "kept":
            path.rmdir() if path.is_dir() else path.unlink()
    for fate, picture in pictures.items():
        made = {}
        for name, (mode, data, inode) in sorted(picture.items()):
            if fates.get(_area(name)) == fate and (disk / name).parent.is_dir():
                if data is None:
                    (disk / name).mkdir()
                elif made.setdefault(inode, name) != name:
                    (disk / name).hardlink_to(disk / made[inode])
                else:
                    (disk / name).write_bytes(data)
                (disk / name).chmod(stat.S_IMODE(mode))


def _area(name):
    if name in ("repo", "home") or _STORE.fullmatch(name):
        return None
    if name == "repo/.git" or name.startswith("repo/.git/"):
        return "git"
    return "files" if name.startswith(("repo/", "home/worktrees")) else "home"
