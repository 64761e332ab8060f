"""Trees and commits, through dulwich's object store alone, which no unknown repository extension upsets."""

import os
import secrets
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from dulwich.diff_tree import tree_changes
from dulwich.errors import NotTreeError
from dulwich.object_format import get_object_format
from dulwich.object_store import DiskObjectStore, tree_lookup_path
from dulwich.objects import Commit, ObjectID, ShaFile, SubmoduleEncountered, Tree, TreeEntry

from jumar_actors.git import disk
from jumar_actors.git.program import Git, failure

GITLINK = 0o160000
DEFAULT_IDENTITY = b"Jumar <jumar@localhost>"


class Entry(NamedTuple):
    mode: int
    id: str


class Change(NamedTuple):
    path: bytes
    old: Entry | None
    new: Entry | None


class Objects:
    def __init__(self, folder: Path, object_format: str, git: Git) -> None:
        self.folder = folder
        self.format = object_format
        self._git = git
        self._format = get_object_format(object_format)
        self._store = DiskObjectStore(folder, object_format=self._format)
        self._unsynced: set[str] = set()

    def close(self) -> None:
        """Lets go of open packs. The store can still be used."""
        self._store.close()

    def tree_of(self, commit: str) -> str:
        with self._reading():
            found = self._store[_id(commit)]
        assert isinstance(found, Commit)
        return str(found.tree, "ascii")

    def content(self, blob: str) -> bytes:
        with self._reading():
            return self._store[_id(blob)].as_raw_string()

    def changes(self, old: str, new: str) -> list[Change]:
        """The files, links and gitlinks that differ."""
        found = (Change(path, _leaf(before), _leaf(after)) for path, before, after in self._differences(old, new))
        return sorted(change for change in found if change.old or change.new)

    def find(self, tree: str, paths: Iterable[bytes]) -> dict[bytes, Entry]:
        """Those of the paths that are in the tree, and are no folder."""
        load = cache(self._store.__getitem__)
        found = {}
        for path in paths:
            with suppress(KeyError, NotTreeError, SubmoduleEncountered):
                mode, name = tree_lookup_path(load, _id(tree), path)
                if not stat.S_ISDIR(mode):
                    found[path] = Entry(mode, name.decode())
        return found

    def overlay(self, tree: str, entries: Mapping[bytes, Entry | None]) -> str:
        """The tree with these paths set, or removed where None."""
        with self._reading():
            return self._add(self._overlay(tree, entries))

    def empty_tree(self) -> str:
        return self._add(self._new_tree())

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        commit = Commit()
        commit.tree = _id(tree)
        commit.parents = [_id(parent) for parent in dict.fromkeys(parents)]
        commit.author, commit.committer = self._identities
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = time.localtime().tm_gmtoff // 60 * 60
        # Git takes a commit with a NUL in it for a broken one.
        commit.message = (message.replace("\0", "").strip() or "(no message)").encode(errors="replace") + b"\n"
        return self._add(commit)

    def will_need(self, old: str, new: str) -> None:
        """Have the next `sync` cover what `new` adds to `old`. Whoever wrote those objects may not have synced them."""
        self._unsynced.update(after.id for _, _, after in self._differences(old, new) if after)

    def will_need_history(self, commits: Sequence[str], known: str | None) -> None:
        """The same for all that these commits add to a known one. By default, `git commit` syncs nothing."""
        listed = self._git.maybe(
            "rev-list", "--objects", "--no-object-names", *commits, *([f"^{known}"] if known else [])
        )
        self._unsynced.update((listed or "").split())

    def sync(self) -> None:
        files = [self.folder / name[:2] / name[2:] for name in self._unsynced]
        disk.sync(disk.with_folders((file if file.exists() else self.folder / "pack" for file in files), self.folder))
        self._unsynced.clear()

    def _differences(self, old: str, new: str) -> Iterator[tuple[bytes, Entry | None, Entry | None]]:
        if old != new:
            with self._reading():
                for change in tree_changes(self._store, _id(old), _id(new), include_trees=True, change_type_same=True):
                    either = change.new or change.old
                    assert either
                    yield either.path, _entry(change.old), _entry(change.new)

    def _overlay(self, base: str | None, entries: Mapping[bytes, Entry | None]) -> Tree:
        tree = self._new_tree()
        if base:
            found = self._store[_id(base)]
            assert isinstance(found, Tree)
            for name, mode, object_id in found.iteritems():
                tree.add(name, mode, object_id)
        below: dict[bytes, dict[bytes, Entry | None]] = {}
        for path, entry in entries.items():
            name, _, rest = path.partition(b"/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                tree.add(name, entry.mode, _id(entry.id))
            elif name in tree:
                del tree[name]
        for name, inner in below.items():
            is_folder = name in tree and stat.S_ISDIR(tree[name][0])
            subtree = self._overlay(tree[name][1].decode() if is_folder else None, inner)
            if len(subtree):
                tree.add(name, stat.S_IFDIR, _id(self._add(subtree)))
            elif is_folder:
                del tree[name]
        return tree

    def _new_tree(self) -> Tree:
        tree = Tree()
        tree.object_format = self._format
        return tree

    def _add(self, new: ShaFile) -> str:
        name = new.get_id(self._format).decode()  # `new.id` is SHA-1 in any repository
        path = self.folder / name[:2] / name[2:]
        try:
            os.utime(path)  # so that gc does not take one that is old and not yet named
        except OSError:
            try:
                _write_loose(path, new.as_legacy_object())
            except (FileNotFoundError, PermissionError):  # gc took the folder, or it is another user's
                self._git.run("hash-object", "-w", "-t", new.type_name.decode(), "--stdin", stdin=new.as_raw_string())
        self._unsynced.add(name)
        return name

    @cached_property
    def _identities(self) -> tuple[bytes, bytes]:
        author, committer = (self._git.maybe("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER"))
        return _identity(author or committer), _identity(committer or author)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            raise failure(f"The object {error} is missing from {self.folder}. Check it with: git fsck") from error


def _write_loose(path: Path, data: bytes) -> None:
    """Drafted under git's own name, which fsck passes over and gc clears away. Dulwich's lock would stay for good."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"tmp_obj_{secrets.token_hex(6)}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def index_info(entries: Iterable[tuple[bytes, Entry]]) -> bytes:
    """The input of `update-index -z --index-info`."""
    return b"".join(b"%o %s\t%s\0" % (entry.mode, entry.id.encode(), path) for path, entry in entries)


def staged(git: Git) -> dict[bytes, Entry]:
    """What an index holds."""
    entries = {}
    for record in git.run("ls-files", "--stage", "-z").split(b"\0")[:-1]:
        head, _, path = record.partition(b"\t")
        mode, name, _ = head.split()
        entries[path] = Entry(int(mode, 8), name.decode())
    return entries


def _identity(stamped: str | None) -> bytes:
    return stamped.rsplit(" ", 2)[0].encode(errors="surrogateescape") if stamped else DEFAULT_IDENTITY


def _id(name: str) -> ObjectID:
    return ObjectID(name.encode())


def _entry(entry: TreeEntry | None) -> Entry | None:
    return Entry(entry.mode, entry.sha.decode()) if entry else None


def _leaf(entry: Entry | None) -> Entry | None:
    return None if entry is None or stat.S_ISDIR(entry.mode) else entry
