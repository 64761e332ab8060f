"""Trees and commits. Packs are read with dulwich's object store alone, which no unknown repository extension upsets."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dulwich.object_format import get_object_format
from dulwich.object_store import BaseObjectStore, DiskObjectStore
from dulwich.objects import ObjectID

from jumar_actors.git import config, disk, loose, trees
from jumar_actors.git.program import Git, failure
from jumar_actors.git.trees import GITLINK as GITLINK
from jumar_actors.git.trees import Entries
from jumar_actors.git.trees import FileEntry as FileEntry
from jumar_actors.git.trees import TreeChange as TreeChange
from jumar_schemas.errors import Refused

MAX_LISTED = 2000
"""The most files of a tree that are worked on one by one. For more, it is faster to start git."""
MAX_REMEMBERED = 10_000
"""Entries of trees, commits and names, each."""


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
        self._path = str(folder)
        self._store = _ObjectStore(folder, object_format=get_object_format(object_format))
        self._unsynced: set[str] = set()
        self._written: set[str] = set()
        """Those whose bytes are known to be synced, so that only their names may not be."""
        self._folders = disk.SyncedFolders()
        self._drafts: dict[str, str] | None = None
        self._commits: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._trees: dict[str, Entries] = {}
        self._remembered = 0
        self._unusual: set[str] = set()
        self._files: tuple[str, Entries | None] = ("", None)

    def close(self) -> None:
        """Lets go of open packs. The store can still be used."""
        self._store.close()

    def tree_of(self, commit: str) -> str:
        return self._commit(commit)[0]

    def parents_of(self, commit: str) -> tuple[str, ...]:
        return self._commit(commit)[1]

    def content(self, name: str) -> bytes:
        if (data := loose.read(self._loose(name))) is not None:
            return data
        try:
            return self._store.get_raw(_id(name))[1]
        except KeyError as error:
            raise failure(f"The object {error} is missing from {self.folder}. Check it with: git fsck") from error

    def has(self, name: str) -> bool:
        return os.access(self._loose(name), os.F_OK) or _id(name) in self._store

    def owns(self, name: str) -> bool:
        """Whether it has the object without borrowing it."""
        return os.access(self._loose(name), os.F_OK) or self._store.contains_packed(_id(name))

    def added(self, old: str, new: str) -> list[str]:
        """The objects that the tree `new` needs beyond those of `old`, each before the tree that holds it."""
        return [after.id for _, _, after in self._differences(old, new) if after and after.mode != GITLINK][::-1]

    def take(self, source: "Objects", names: Iterable[str]) -> None:
        """Copy these objects here, by a hard link where possible."""
        packed = []
        for name in names:
            if not self._freshen(name):
                self._written.discard(name)
                if loose.link(source._loose(name), self._loose(name)):  # noqa: SLF001
                    self._written.update({name} & source._written)  # noqa: SLF001
                elif not self.owns(name):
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
        found = {}
        for path in paths:
            entry: FileEntry | None = FileEntry(stat.S_IFDIR, tree)
            for name in path.split(b"/"):
                entry = self.children(folder).get(name) if (folder := _folder(entry)) else None
            if entry and _leaf(entry):
                found[path] = entry
        return found

    def entries(self, tree: str) -> list[tuple[bytes, FileEntry]]:
        return sorted(self.children(tree).items())

    def children(self, tree: str) -> Entries:
        if (entries := self._trees.get(tree)) is None:
            entries = trees.parsed(data := self.content(tree), self.format)
            if not trees.is_usual(entries, data):
                self._unusual.add(tree)
            self._remember(tree, entries)
        return entries

    def files(self, tree: str) -> Entries | None:
        """All of them, by path. None if they are too many, or git would make another tree of them."""
        if self._files[0] != tree:
            self._files = tree, self._list_files(tree)
        return self._files[1]

    def overlay(self, tree: str, entries: Mapping[bytes, FileEntry | None]) -> str:
        """The tree with these paths set, or removed where None."""
        with self.together():
            return self._add_tree(self._overlay(tree, entries))

    @contextmanager
    def together(self) -> Iterator[dict[str, str]]:
        """What is added within this is synced all at once, and can be read only afterwards."""
        if self._drafts is not None:
            yield self._drafts
            return
        drafts: dict[str, str] = {}
        self._drafts = drafts
        try:
            yield drafts
        finally:
            self._drafts = None
            loose.finish({self._loose(name): draft for name, draft in drafts.items()})
            self._written.update(drafts)

    def add_blob(self, name: str, parts: Iterable[bytes]) -> None:
        """The parts are read only if it is new. Raises OSError if they make another object."""
        if not self._freshen(name):
            self._write(name, loose.checked(parts, name, self.format))

    def empty_tree(self) -> str:
        return self._add_tree({})

    def commit(self, tree: str, parents: Sequence[str], message: str, *, for_branch: bool = False) -> str:
        """One that is `for_branch` is signed if git is set to sign."""
        parents = tuple(dict.fromkeys(parents))
        # Git takes a commit with a NUL in it for a broken one.
        text = (message.replace("\0", "").strip() or "(no message)").encode(errors="replace") + b"\n"
        if for_branch and self._signs:
            return self._add_signed(tree, parents, text)
        east = time.localtime().tm_gmtoff // 60
        when = b"%d %b%02d%02d" % (time.time(), b"-" if east < 0 else b"+", *divmod(abs(east), 60))
        author, committer = self._identities
        lines = [b"tree " + tree.encode(), *(b"parent " + parent.encode() for parent in parents)]
        lines += [b"author %b %b" % (author, when), b"committer %b %b" % (committer, when), b"", text]
        name = self._add(b"commit", b"\n".join(lines))
        self._commits[name] = tree, parents
        return name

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
        due = set[str]()
        for name in self._unsynced:
            if not os.access(file := self._loose(name), os.F_OK):
                due.add(f"{self._path}/pack")
                continue
            due.add(f"{self._path}/{name[:2]}")
            if name not in self._written:
                due.add(file)
        self._folders.sync(due, if_changed=[self._path])
        self._unsynced.clear()
        self._written.clear()

    def _differences(
        self, old: str | None, new: str | None, start: bytes = b""
    ) -> Iterator[tuple[bytes, FileEntry | None, FileEntry | None]]:
        """Each folder comes before what is in it."""
        if old == new:
            return
        if not start:
            yield b"", FileEntry(stat.S_IFDIR, old or ""), FileEntry(stat.S_IFDIR, new or "")
        before, after = (self.children(tree) if tree else {} for tree in (old, new))
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            yield start + name, before.get(name), after.get(name)
            yield from self._differences(_folder(before.get(name)), _folder(after.get(name)), start + name + b"/")

    def _overlay(self, base: str | None, entries: Mapping[bytes, FileEntry | None]) -> Entries:
        tree = dict(self.children(base)) if base else {}
        below: dict[bytes, dict[bytes, FileEntry | None]] = {}
        for path, entry in entries.items():
            name, _, rest = path.partition(b"/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                tree[name] = entry
            else:
                tree.pop(name, None)
        for name, inner in below.items():
            folder = _folder(tree.get(name))
            if subtree := self._overlay(folder, inner):
                tree[name] = FileEntry(stat.S_IFDIR, self._add_tree(subtree))
            elif folder:
                del tree[name]
        return tree

    def _list_files(self, top: str) -> Entries | None:
        found: dict[bytes, FileEntry] = {}
        folders = [(b"", top)]
        for start, tree in folders:  # it grows as the loop goes
            entries = self.children(tree)
            if tree in self._unusual or (start and not entries) or len(found) + len(entries) > MAX_LISTED:
                return None
            for name, entry in entries.items():
                if entry.mode == stat.S_IFDIR:
                    folders.append((start + name + b"/", entry.id))
                else:
                    found[start + name] = entry
        return found

    def _commit(self, name: str) -> tuple[str, tuple[str, ...]]:
        if name not in self._commits:
            lines = self.content(name).partition(b"\nauthor ")[0].decode("latin-1").split("\n")
            assert lines[0].startswith("tree ")
            self._commits[name] = lines[0][5:], tuple(line[7:] for line in lines if line.startswith("parent "))
        return self._commits[name]

    def _remember(self, tree: str, entries: Entries) -> None:
        if self._remembered > MAX_REMEMBERED:
            self._trees, self._commits, self._written, self._remembered = {}, {}, set(), 0
        self._trees[tree] = entries
        self._remembered += len(entries) + 1

    def _add_tree(self, entries: Entries) -> str:
        name = self._add(b"tree", trees.as_bytes(entries))
        self._remember(name, entries)
        return name

    def _add(self, kind: bytes, data: bytes) -> str:
        parts = (loose.header(kind, len(data)), data)
        name = loose.name_of(parts, self.format)
        if not self._freshen(name):
            try:
                self._write(name, parts)
            except (FileNotFoundError, PermissionError):  # gc took the folder, or it is another user's
                self._git.run("hash-object", "-w", "-t", kind.decode(), "--stdin", stdin=data)
        self._unsynced.add(name)
        return name

    def _write(self, name: str, parts: Iterable[bytes]) -> None:
        with self.together() as drafts:
            if name not in drafts:
                drafts[name] = loose.draft(self._loose(name), loose.compressed(parts))

    def _freshen(self, name: str) -> bool:
        """Whether it is there. It gets a new date, so that gc does not take one that is old and not yet named."""
        try:
            os.utime(self._loose(name))
        except OSError:
            return False
        return True

    def _add_signed(self, tree: str, parents: Sequence[str], message: bytes) -> str:
        env = dict(self._git.env)
        for who, identity in zip(("AUTHOR", "COMMITTER"), self._identities, strict=True):
            name, _, address = os.fsdecode(identity).removesuffix(">").rpartition(" <")
            env |= {f"GIT_{who}_NAME": name, f"GIT_{who}_EMAIL": address}
        git = replace(self._git, env=env).with_settings("i18n.commitEncoding=UTF-8")
        options = (part for parent in parents for part in ("-p", parent))
        try:
            name = git.line("commit-tree", "-S", *options, tree, stdin=message)
        except Refused as error:
            del self._signs
            raise failure(
                f"commit.gpgsign is set, and signing failed. Unlock the key, or unset that. {error}"
            ) from None
        self._unsynced.add(name)
        return name

    def _loose(self, name: str) -> str:
        return f"{self._path}/{name[:2]}/{name[2:]}"

    @cached_property
    def _signs(self) -> bool:
        return config.of(self._git).is_on("commit.gpgsign")

    @cached_property
    def _identities(self) -> tuple[bytes, bytes]:
        return config.of(self._git).identities(self._git)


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


def _id(name: str) -> ObjectID:
    return ObjectID(name.encode())


def _folder(entry: FileEntry | None) -> str | None:
    return entry.id if entry and stat.S_ISDIR(entry.mode) else None


def _leaf(entry: FileEntry | None) -> FileEntry | None:
    return None if entry is None or stat.S_ISDIR(entry.mode) else entry
