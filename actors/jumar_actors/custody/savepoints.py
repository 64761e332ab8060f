"""Makes savepoints. Blocking.

A savepoint's id is a commit of its raw files: its head if that has the same, or else one that only the home has. The
repository gets its head and its tree, both filtered. One ref there pins those of every savepoint, and a file there
says which attempt began last.
"""

import functools
import json
import os
from collections.abc import Sequence
from contextlib import suppress

from jumar_actors.custody import scope
from jumar_actors.git import disk
from jumar_actors.git.filters import as_committed
from jumar_actors.git.objects import FileEntry, TreeChange
from jumar_actors.git.program import failure
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import Merge, Savepoint

THE_END = "its end"


class Savepoints:
    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._store = paths.store
        self._repository = paths.repository

    def convert(
        self, tree: str, changes: Sequence[TreeChange], submodules: Sequence[bytes], *, modes: bool = True
    ) -> dict[bytes, FileEntry | None]:
        """The changes as `git add` would take them. With `modes`, a `chmod` counts even where core.fileMode is off."""
        own = [change for change in changes if not scope.is_within(change.path, submodules)]
        entries = as_committed(self._paths.adding_git(), self._store.objects, self._paths.private / "index", tree, own)
        for path, old, new in own if modes else ():
            if (entry := entries.get(path)) and new and (not old or old.mode != new.mode):
                entries[path] = FileEntry(new.mode, entry.id)
        return entries

    def pin(self, head: str, tree: str, files: str, since: str, merge: Merge | None = None) -> Savepoint:
        """`since` is a tree that is stored already, so only what `files` adds to it is copied."""
        paths, store, refs = self._paths, self._store, self._repository.refs
        if not merge and files == tree == store.objects.tree_of(head):
            self._extend([head], f"Saved by {paths.delivery}")
            return Savepoint(head, head, tree, files)
        store.hold(store.objects.added(since, files))
        name = store.objects.commit(files, [], f"Savepoint of {paths.delivery}\n\n{head} {tree} {merge or ''}")
        store.objects.sync()
        wanted = [head, *(merge.parents if merge else ())]
        if tree != store.objects.tree_of(head):
            before = filter(None, [refs.read(paths.saved_ref)])
            wanted.append(store.commit(tree, [*wanted, *before], "Saved, and not yet committed"))
            refs.pin(paths.saved_ref, wanted[-1])
        self._extend(wanted, f"Saved by {paths.delivery}")
        return Savepoint(name, head, tree, files, merge)

    def keep(self, commit: str) -> None:
        """Until retirement."""
        self._extend([commit], f"Saved by {self._paths.delivery}")

    def note_attempt(self, attempt: str) -> None:
        if self._repository.refs.read(self._paths.savepoints_ref):
            disk.append_line(self._paths.attempts_file, json.dumps(attempt).encode())

    def last_attempt(self) -> str | None:
        """The last one that the repository records. A home that was restored from a backup may not know it."""
        for line in reversed((disk.read(self._paths.attempts_file) or b"").splitlines()):
            with suppress(ValueError):  # a loss of power tore it, so that attempt did not begin
                return str(json.loads(line))
        return None

    def put_back(self, savepoints: Sequence[Savepoint]) -> None:
        """Give a repository that lacks our ref, such as a new clone, what the savepoints need."""
        paths, store = self._paths, self._store
        wanted, filtered = [], set[tuple[bytes, str]]()
        for each in savepoints:
            parents = [each.head, *(each.merge.parents if each.merge else ())]
            if not store.git.maybe("cat-file", "-t", each.id) or store.bring(store, parents) != parents:
                raise failure(f"{paths.workspace.repo} no longer has the commit {each.head}")
            wanted.append(store.commit(each.tree, parents, "Saved, and not yet committed"))
            changed = store.objects.changes(store.objects.tree_of(paths.workspace.base), each.tree)
            raw = store.objects.find(each.files, (change.path for change in changed))
            filtered |= {(path, raw[path].id) for path, _, new in changed if new and raw.get(path, new).id != new.id}
        for path, blob in filtered if paths.has_worktree() else ():
            # Git LFS keeps a file's content beside the objects, as it filters it.
            paths.adding_git().run(
                "hash-object", f"--path={os.fsdecode(path)}", "--stdin", stdin=store.objects.content(blob)
            )
        if self._has_ended(savepoints):
            disk.append_line(paths.attempts_file, json.dumps(THE_END).encode())
        self._extend(wanted, f"Put back by {paths.delivery}")

    def _has_ended(self, savepoints: Sequence[Savepoint]) -> bool:
        """Whether the repository has the Delivery's result. After a prune, only branches show that."""
        paths, workspace = self._paths, self._paths.workspace
        first_ref = functools.partial(self._repository.git.maybe, "for-each-ref", "--count=1")
        own = {each.head for each in savepoints} - {workspace.base, workspace.start and workspace.start.head}
        return bool(
            first_ref(f"{paths.refs}/result/", f"refs/heads/jumar/{paths.delivery}")
            or (own and first_ref(*(f"--contains={head}" for head in own), "refs/heads", "refs/remotes"))
        )

    def _extend(self, commits: Sequence[str], message: str) -> None:
        objects, refs, ref = self._repository.objects, self._repository.refs, self._paths.savepoints_ref
        earlier = [*filter(None, [refs.read(ref)])]
        if len(commits) == 1 and {*earlier} <= {commits[0], *self._store.objects.parents_of(commits[0])}:
            refs.pin(ref, commits[0])
        else:
            refs.pin(ref, objects.commit(objects.tree_of(commits[-1]), [*earlier, *commits], message))
