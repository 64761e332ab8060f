"""Scans a small worktree without starting git, and finds what git would.

Starting git three times costs more than looking at a few thousand files. Git is asked about a new name only if an
ignore pattern may match it, and the whole scan is left to git on meeting anything unusual.
"""

import operator
import os
import re
import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from jumar_actors.git import disk, loose, patterns
from jumar_actors.git.objects import MAX_LISTED, Objects
from jumar_actors.git.trees import FILE, PROGRAM, Entries, FileEntry, TreeChange
from jumar_actors.kernel import stamps

MANY_FILES = 200
"""From here on, git's one flush of the disk for all of them is faster than one for each."""

_Rules: TypeAlias = tuple[tuple[bytes, bytes], ...]
"""The folder and the text of each ignore file that bears on a folder."""
_REFUSED_BY_GIT = re.compile(rb"\.git|\.gitmod.*|gi\w*~\d.*", re.IGNORECASE | re.DOTALL)
_stamp = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")


class Unusual(Exception):
    """Git must do this scan."""


class Walked(NamedTuple):
    tree: str
    changes: list[TreeChange]
    ignored: set[bytes]
    left: set[bytes]


class Walker:
    def __init__(
        self,
        objects: Objects,
        root: bytes,
        excludes: bytes,
        ask: Callable[[list[bytes]], set[bytes]],
        *,
        has_exact_names: bool,
    ) -> None:
        """`root` ends in a slash. `ask` gives those of some paths that git ignores."""
        self._objects = objects
        self._root = root
        self._excludes = excludes
        self._ask = ask
        self._has_exact_names = has_exact_names
        self._hashed: dict[bytes, tuple[tuple[int, ...], FileEntry]] = {}
        """For each file, its status when it was read, and what it held."""
        self._answers: dict[tuple[bytes, _Rules], bool] = {}

    def scan(self, base: str, leave: Callable[[bytes], bool], *, first: bool) -> Walked:
        """As `RawFiles.scan`. Raises Unusual or OSError."""
        if (tracked := self._objects.files(base)) is None:
            raise Unusual
        settled = stamps.settled_before()
        found, same, ignored, folders = self._list(base)
        left = set(filter(leave, found.keys() - tracked.keys()))
        for path in () if first else ignored & {folder + b".gitignore" for folder in folders}:
            if not leave(path):
                ignored.remove(path)
                found[path] = os.lstat(self._root + path)
        for path in left:
            del found[path]
        deleted = tracked.keys() - same - found.keys()
        if (deleted or found.keys() - tracked.keys()) and not self._has_exact_names:
            raise Unusual
        now = {path: self._hash(path, status, settled) for path, status in found.items()}
        for path in self._hashed.keys() - same - now.keys():
            del self._hashed[path]
        differing = sorted(deleted.union(path for path, entry in now.items() if entry != tracked.get(path)))
        changes = [TreeChange(path, tracked.get(path), now.get(path)) for path in differing]
        with self._objects.together():
            self._store(changes)
            tree = self._objects.overlay(base, {change.path: change.new for change in changes}) if changes else base
        return Walked(tree, changes, ignored, left)

    def _list(self, base: str) -> tuple[dict[bytes, os.stat_result], set[bytes], set[bytes], set[bytes]]:
        """The files that may have changed or are new, those that have not, what is ignored, and the tracked folders."""
        found: dict[bytes, os.stat_result] = {}
        same, root, hashed = set[bytes](), self._root, self._hashed
        answers: dict[tuple[bytes, _Rules], bool] = {}
        ignored, tracked_folders, seen = set[bytes](), set[bytes](), 0
        queue: list[tuple[bytes, str | None, _Rules]] = [(b"", base, ((b"", self._excludes),))]
        while queue:
            untracked: list[tuple[bytes, _Rules]] = []
            for folder, tree, outer in queue:  # it grows as the loop goes
                known: Entries = self._objects.children(tree) if tree else {}
                tracked_folders.update([folder] if tree else [])
                names = os.listdir(self._root + folder)
                if (seen := seen + len(names)) > 2 * MAX_LISTED:
                    raise Unusual
                rules = (*outer, (folder, self._ignore_file(folder))) if b".gitignore" in names else outer
                for name in names:
                    if name == b".git" and not folder:
                        continue
                    status, entry = os.lstat(root + (path := folder + name)), known.get(name)
                    if hashed.get(path) == (_stamp(status), entry):
                        same.add(path)
                        continue
                    kind = stat.S_IFMT(status.st_mode)
                    if entry is None:
                        if _REFUSED_BY_GIT.fullmatch(name):
                            raise Unusual
                        if kind in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
                            untracked.append((path + b"/" * (kind == stat.S_IFDIR), rules))
                    elif kind != stat.S_IFMT(entry.mode):
                        raise Unusual
                    elif kind == stat.S_IFDIR:
                        queue.append((path + b"/", entry.id, rules))
                    else:
                        found[path] = status
            answers |= (latest := self._are_ignored(untracked))
            queue = []
            for (path, rules), is_ignored in latest.items():
                if is_ignored:
                    ignored.add(path)
                elif path.endswith(b"/"):
                    queue.append((path, None, rules))
                else:
                    found[path] = os.lstat(self._root + path)
        self._answers = answers
        return found, same, ignored, tracked_folders

    def _are_ignored(self, untracked: list[tuple[bytes, _Rules]]) -> dict[tuple[bytes, _Rules], bool]:
        doubtful = [each[0].removesuffix(b"/") for each in untracked if each not in self._answers and _may_hide(*each)]
        ignored = self._ask(doubtful) if doubtful else set()
        return {each: self._answers.get(each, each[0].removesuffix(b"/") in ignored) for each in untracked}

    def _ignore_file(self, folder: bytes) -> bytes:
        """A link or a folder raises OSError."""
        return b"".join(disk.pieces(self._root + folder + b".gitignore"))

    def _hash(self, path: bytes, status: os.stat_result, settled: int) -> FileEntry:
        stamp = _stamp(status)
        if (known := self._hashed.get(path)) and known[0] == stamp:
            return known[1]
        mode = stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else PROGRAM if status.st_mode & stat.S_IXUSR else FILE
        entry = FileEntry(mode, loose.name_of(self._parts(path, mode), self._objects.format))
        # A file that was written just now can be written again with no change of its status.
        self._hashed[path] = (stamp if stamps.is_settled(status, settled) else (), entry)
        return entry

    def _parts(self, path: bytes, mode: int) -> Iterable[bytes]:
        if mode != stat.S_IFLNK:
            return loose.blob_parts(self._root + path)
        target = os.readlink(self._root + path)
        return loose.header(b"blob", len(target)), target

    def _store(self, changes: list[TreeChange]) -> None:
        written = [(path, new) for path, old, new in changes if new and not (old and old.id == new.id)]
        if len(written) > MANY_FILES:
            raise Unusual
        for path, entry in written:
            self._objects.add_blob(entry.id, self._parts(path, entry.mode))


def _may_hide(path: bytes, rules: _Rules) -> bool:
    """Whether a pattern may match it, or a folder that it lies in."""
    for folder, text in rules:
        inner, ignoring = path.removesuffix(b"/").removeprefix(folder), patterns.ignoring(text)
        while inner:
            if ignoring.may_match(inner):
                return True
            inner = inner.rpartition(b"/")[0]
    return False
