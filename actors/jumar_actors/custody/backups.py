"""Keeps what is about to be undone. It outlives retirement. Blocking.

The repository gets a commit, filtered as `git add` would. A file that cannot go in whole and safely is copied to the
`kept` folder in the home.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from jumar_actors.custody import scope
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.git import disk
from jumar_actors.git.filters import filters_of
from jumar_actors.git.objects import FileEntry, TreeChange
from jumar_actors.git.raw import Scan
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.errors import Refused

BY_HAND = "This may hold work done by hand."


class Backup:
    """A commit on top of `head`. A later round, or a second try after a crash, adds to what the same key kept."""

    def __init__(self, paths: WorkspacePaths, key: str, why: str, head: str, *, by_hand: bool = False) -> None:
        self._paths = paths
        self._store = paths.store
        self._repository = paths.repository
        self._why = f"{why}\n\n{BY_HAND}" if by_hand else why
        self._head = head
        self.name = paths.kept_ref(key)
        self.folder = paths.kept_folder / self.name.rpartition("/")[2]

    @property
    def ref(self) -> str | None:
        """None while nothing is kept."""
        return self.name if self._repository.refs.read(self.name) else None

    def add_files(self, scan: Scan, tree: str, submodules: Sequence[bytes], ignored: Collection[bytes] = ()) -> None:
        """`tree` is what the scan started at, as git would commit it. The files must still be on disk."""
        objects = self._store.objects
        raw = {change.path: change.new for change in scan.changes}
        earlier = self._store.refs.read(self.name)
        files = objects.overlay(objects.tree_of(earlier), raw) if earlier else scan.tree
        self._store.hold(entry.id for entry in raw.values() if entry)
        # If the git program made the scan, it has not synced the trees.
        objects.will_need(objects.overlay(scan.tree, {change.path: change.old for change in scan.changes}), files)
        self._store.refs.pin(self.name, objects.commit(files, [], self._why))  # for a salvage
        changes = [change for change in scan.changes if change.path not in ignored]
        entries, lossy = self._convert(tree, changes, submodules)
        copy_files(self._paths, [path for path in raw if path not in entries or path in lossy], self.folder)
        earlier = self._repository.refs.read(self.name)
        self.add_tree(objects.overlay(objects.tree_of(earlier) if earlier else tree, entries))

    def add_tree(self, tree: str) -> None:
        earlier = self._repository.refs.read(self.name)
        if not earlier or tree != self._store.objects.tree_of(earlier):
            self._repository.refs.pin(self.name, self._store.commit(tree, [earlier or self._head], self._why))

    def add_commits(self, commits: Sequence[str]) -> None:
        """They become further parents."""
        objects, refs = self._repository.objects, self._repository.refs
        earlier = refs.read(self.name)
        if new := [commit for commit in commits if not (earlier and self._repository.contains(earlier, commit))]:
            objects.will_need_history(new, self._head)
            tree = objects.tree_of(earlier or new[0])
            refs.pin(self.name, objects.commit(tree, [earlier or self._head, *new], self._why))

    def drop(self) -> None:
        self._repository.refs.delete(self.name)
        remove_tree(self.folder)

    def _convert(
        self, tree: str, changes: list[TreeChange], submodules: Sequence[bytes]
    ) -> tuple[dict[bytes, FileEntry | None], set[bytes]]:
        """The files that are safe to store in the repository, and the paths that a filter may have shortened."""
        paths, index = self._paths, self._paths.private / "index"
        present = [change.path for change in changes if change.new and not scope.is_within(change.path, submodules)]
        filters, unsafe = filters_of(paths.adding_git(), index, present), set[bytes]()
        if any(os.path.basename(change.path) == b".gitattributes" for change in changes):
            # A rejected edit of the attributes must not let out what they would have encrypted.
            before = filters_of(paths.adding_git(), index, present, tree)
            unsafe = {path for path, name in before.items() if filters.get(path) != name}
        convert = Savepoints(paths).convert
        try:
            entries = convert(tree, [change for change in changes if change.path not in unsafe], submodules)
        except Refused:  # a filter that fails must not block a rollback
            entries = {}
        return entries, {path for path, name in filters.items() if name != b"lfs"}


def copy_files(paths: WorkspacePaths, names: Collection[bytes], folder: Path) -> None:
    for path in map(os.fsdecode, names):
        if (source := paths.root / path).is_file() or source.is_symlink():
            disk.copy(source, folder / path, paths.home)
