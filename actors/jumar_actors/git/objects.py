"""Trees and commits, through dulwich's object store alone, which no unknown repository extension upsets."""

import os
import secrets
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from dulwich.diff_tree import tree_changes
from dulwich.errors import NotTreeError
from dulwich.object_format import get_object_format
from dulwich.object_store import BaseObjectStore, DiskObjectStore, tree_lookup_path
from dulwich.objects import Commit, ObjectID, ShaFile, SubmoduleEncountered, Tree, TreeEntry

from jumar_actors.git import disk
from jumar_actors.git.program import Git, failure
from jumar_schemas.errors import Refused

GITLINK = 0o160000
DEFAULT_IDENTITY = b"Jumar <jumar@localhost>"


class FileEntry(NamedTuple):
    mode: int
    id: str


class TreeChange(NamedTuple):
    path: bytes
    old: FileEntry | None
    new: FileEntry | None


class _ObjectStore(DiskObjectStore):
    _borrowed: list[BaseObjectStore] | None = None

    @property
    def alternates(self) -> list[BaseObjectStore]:
        """Dulwich's own takes each of them to be SHA-1."""
        if self._borrowed is None:
            lines = (disk.read(Path(self.path, "info/alternates")) or b"").splitlines()
            folders = (Path(self.path, os.fsdecode(line)) for line in lines if line and not line.startswith(b"#"))
            self._borrowed = [_ObjectStore(folder, object_format=self.object_format) for folder in folders]
        return self._borrowed

    def close(self) -> None:
        for store in self._borrowed or ():
            store.close()
        super().close()


class Objects:
    def __init__(self, folder: Path, object_format: str, git: Git) -> None:
        self.folder = folder
        self.format = object_format
        self._git = git
        self._format = get_object_format(object_format)
        self._store = _ObjectStore(folder, object_format=self._format)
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

    def has(self, name: str) -> bool:
        return _id(name) in self._store

    def owns(self, name: str) -> bool:
        """Whether it has the object without borrowing it."""
        return self._loose(name).exists() or self._store.contains_packed(_id(name))

    def added(self, old: str, new: str) -> list[str]:
        """The objects that the tree `new` needs beyond those of `old`, each before the tree that holds it."""
        return [after.id for _, _, after in self._differences(old, new) if after and after.mode != GITLINK][::-1]

    def take(self, source: "Objects", names: Iterable[str]) -> None:
        """Copy these objects here, by a hard link where possible."""
        packed = []
        for name in names:
            try:
                os.utime(self._loose(name))  # as in `_add`
            except OSError:
                if not _link(source._loose(name), self._loose(name)) and not self.owns(name):  # noqa: SLF001
                    packed.append(name)
            self._unsynced.add(name)
        if packed:
            pack = source._git.run("pack-objects", "-q", "--stdout", stdin="\n".join([*packed, ""]).encode())  # noqa: SLF001
            self._git.run("index-pack", "--stdin", stdin=pack)

    def changes(self, old: str, new: str) -> list[TreeChange]:
        """The files, links and gitlinks that differ."""
        found = (TreeChange(path, _leaf(before), _leaf(after)) for path, before, after in self._differences(old, new))
        return sorted(change for change in found if change.old or change.new)

    def find(self, tree: str, paths: Iterable[bytes]) -> dict[bytes, FileEntry]:
        """Those of the paths that are in the tree, and are no folder."""
        load = cache(self._store.__getitem__)
        found = {}
        for path in paths:
            with suppress(KeyError, NotTreeError, SubmoduleEncountered):
                mode, name = tree_lookup_path(load, _id(tree), path)
                if not stat.S_ISDIR(mode):
                    found[path] = FileEntry(mode, name.decode())
        return found

    def entries(self, tree: str) -> list[tuple[bytes, FileEntry]]:
        with self._reading():
            found = self._store[_id(tree)]
        assert isinstance(found, Tree)
        return [(name, FileEntry(mode, object_id.decode())) for name, mode, object_id in found.iteritems()]

    def overlay(self, tree: str, entries: Mapping[bytes, FileEntry | None]) -> str:
        """The tree with these paths set, or removed where None."""
        with self._reading():
            return self._add(self._overlay(tree, entries))

    def empty_tree(self) -> str:
        return self._add(self._new_tree())

    def commit(self, tree: str, parents: Sequence[str], message: str, *, for_branch: bool = False) -> str:
        """One that is `for_branch` is signed if git is set to sign."""
        commit = Commit()
        commit.tree = _id(tree)
        commit.parents = [_id(parent) for parent in dict.fromkeys(parents)]
        commit.author, commit.committer = self._identities
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = time.localtime().tm_gmtoff // 60 * 60
        # Git takes a commit with a NUL in it for a broken one.
        commit.message = (message.replace("\0", "").strip() or "(no message)").encode(errors="replace") + b"\n"
        return self._add_signed(commit) if for_branch and self._signs else self._add(commit)

    def will_need(self, old: str, new: str) -> None:
        """Have the next `sync` cover what `new` adds to `old`. Whoever wrote those objects may not have synced them."""
        self._unsynced.update(self.added(old, new))

    def will_need_history(self, commits: Sequence[str], known: str | None) -> None:
        """The same for all that these commits add to a known one. By default, `git commit` syncs nothing."""
        listed = self._git.maybe(
            "rev-list", "--objects", "--no-object-names", *commits, *([f"^{known}"] if known else [])
        )
        self._unsynced.update((listed or "").split())

    def need_not_sync(self, names: Iterable[str]) -> None:
        self._unsynced.difference_update(names)

    def sync(self) -> None:
        if not self._unsynced:
            return
        files = map(self._loose, self._unsynced)
        disk.sync(disk.with_folders((file if file.exists() else self.folder / "pack" for file in files), self.folder))
        self._unsynced.clear()

    def _differences(self, old: str, new: str) -> Iterator[tuple[bytes, FileEntry | None, FileEntry | None]]:
        if old != new:
            with self._reading():
                for change in tree_changes(self._store, _id(old), _id(new), include_trees=True, change_type_same=True):
                    either = change.new or change.old
                    assert either
                    yield either.path, _entry(change.old), _entry(change.new)

    def _overlay(self, base: str | None, entries: Mapping[bytes, FileEntry | None]) -> Tree:
        tree = self._new_tree()
        if base:
            found = self._store[_id(base)]
            assert isinstance(found, Tree)
            for name, mode, object_id in found.iteritems():
                tree.add(name, mode, object_id)
        below: dict[bytes, dict[bytes, FileEntry | None]] = {}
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
        path = self._loose(name)
        try:
            os.utime(path)  # so that gc does not take one that is old and not yet named
        except OSError:
            try:
                _write_loose(path, new.as_legacy_object())
            except (FileNotFoundError, PermissionError):  # gc took the folder, or it is another user's
                self._git.run("hash-object", "-w", "-t", new.type_name.decode(), "--stdin", stdin=new.as_raw_string())
        self._unsynced.add(name)
        return name

    def _add_signed(self, commit: Commit) -> str:
        env = dict(self._git.env)
        for who, identity in (("AUTHOR", commit.author), ("COMMITTER", commit.committer)):
            name, _, address = os.fsdecode(identity).removesuffix(">").rpartition(" <")
            env |= {f"GIT_{who}_NAME": name, f"GIT_{who}_EMAIL": address}
        git = replace(self._git, env=env).with_settings("i18n.commitEncoding=UTF-8")
        parents = (part for parent in commit.parents for part in ("-p", parent.decode()))
        try:
            name = git.line("commit-tree", "-S", *parents, commit.tree.decode(), stdin=commit.message)
        except Refused as error:
            del self._signs
            raise failure(
                f"commit.gpgsign is set, and signing failed. Unlock the key, or unset that. {error}"
            ) from None
        self._unsynced.add(name)
        return name

    def _loose(self, name: str) -> Path:
        return self.folder / name[:2] / name[2:]

    @cached_property
    def _signs(self) -> bool:
        return self._git.maybe("config", "--type=bool", "commit.gpgsign") == "true"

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


def _link(source: Path, target: Path) -> bool:
    """False if there is no such file, or the folder is another user's."""
    if not source.exists():
        return False
    try:
        target.parent.mkdir(exist_ok=True)
        try:
            os.link(source, target)
        except OSError:  # another file system, or one without hard links
            _write_loose(target, source.read_bytes())
    except (FileNotFoundError, PermissionError):
        return False
    return True


def _write_loose(path: Path, data: bytes) -> None:
    """Drafted under git's own name, which fsck skips and gc clears away. Dulwich's lock would stay for good."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"tmp_obj_{secrets.token_hex(6)}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def index_info(entries: Iterable[tuple[bytes, FileEntry]]) -> bytes:
    """The input of `update-index -z --index-info`."""
    return b"".join(b"%o %s\t%s\0" % (entry.mode, entry.id.encode(), path) for path, entry in entries)


def staged(git: Git) -> dict[bytes, FileEntry]:
    """What an index holds."""
    entries = {}
    for record in git.run("ls-files", "--stage", "-z").split(b"\0")[:-1]:
        head, _, path = record.partition(b"\t")
        mode, name, _ = head.split()
        entries[path] = FileEntry(int(mode, 8), name.decode())
    return entries


def _identity(stamped: str | None) -> bytes:
    return stamped.rsplit(" ", 2)[0].encode(errors="surrogateescape") if stamped else DEFAULT_IDENTITY


def _id(name: str) -> ObjectID:
    return ObjectID(name.encode())


def _entry(entry: TreeEntry | None) -> FileEntry | None:
    return FileEntry(entry.mode, entry.sha.decode()) if entry else None


def _leaf(entry: FileEntry | None) -> FileEntry | None:
    return None if entry is None or stat.S_ISDIR(entry.mode) else entry
