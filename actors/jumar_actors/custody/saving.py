"""Checks a scan, and turns it into the next savepoint, with a commit if one is due. Blocking."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from jumar_actors.custody import conflicts, leaks, merges, new_packages, sandboxed_filters
from jumar_actors.custody.heads import Heads, HeadsBefore
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.git import stashes, synced_trees
from jumar_actors.git.objects import FileEntry
from jumar_actors.git.raw import Scan
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.host_custody import Save, Violation
from jumar_schemas.workspace import Merge, Savepoint, Scope


class PendingSave(NamedTuple):
    """A savepoint that is not yet made."""

    tree: str
    merge: Merge | None
    links: dict[bytes, FileEntry | None]
    """The submodules that a merge moved."""


class Saving:
    def __init__(self, paths: WorkspacePaths, heads: Heads) -> None:
        self._paths = paths
        self._heads = heads
        self._savepoints = Savepoints(paths)
        self._unsaved = synced_trees.SyncedTrees(paths.root)

    def violation(self, order: Save, savepoint: Savepoint, scan: Scan, before: HeadsBefore | None) -> Violation | None:
        """Why changes that are within their scope still cannot be saved."""
        paths, changed = self._paths, [change.path for change in scan.changes]
        if why := leaks.violation(paths, savepoint, scan) or sandboxed_filters.violation(paths, changed):
            return Violation(why)
        if command := self._heads.stopped_halfway(before):
            return Violation(f"`git {command}` was left half done. Finish or abort it within the step.")
        if changed and before and stashes.missing(paths.repository, before.stashed):
            return Violation("A stash of the user's was taken off the list. Pop only a stash that this step made.")
        if order.kind == "step":
            why = new_packages.violation(paths, savepoint.files, scan)
        return Violation(why, "ignored_files") if why else None

    def sync_unsaved(self, scan: Scan) -> None:
        """No later step may find an install or a build torn by a loss of power."""
        paths, names = self._paths, scan.ignored | scan.left
        if paths.own:
            self._unsaved.sync([paths.environments, *(paths.root / os.fsdecode(name) for name in names)])
        elif names:  # one may be a database of this process, which would lose its locks if it were opened and closed
            synced_trees.sync_file_system(paths.root)

    def draft(
        self,
        savepoint: Savepoint,
        scan: Scan,
        submodules: Sequence[bytes],
        before: HeadsBefore | None,
        scope: Scope,
    ) -> PendingSave:
        """With an empty `scope`, no merge is begun or resolved."""
        objects, may_merge = self._paths.store.objects, bool(scope)
        entries = self._savepoints.convert(savepoint.tree, scan.changes, submodules)
        parents = self._heads.merged(savepoint, before) if may_merge else []
        staged = self._heads.staged(savepoint, before) if may_merge else {}
        taken = {path: each.new for path, each in staged.items() if each.status != b"U"}
        links = merges.moved_submodules(objects, savepoint.tree, taken, submodules) if parents else {}
        for parent in parents:  # a scan misses a file that they track in a folder which was ignored all along
            added = [path for path in taken.keys() - entries.keys() - links.keys() if staged[path].status == b"A"]
            entries |= {path: taken[path] for path in objects.find(objects.tree_of(parent), added)}
        if savepoint.tree == savepoint.files and not links and entries == {c.path: c.new for c in scan.changes}:
            tree = scan.tree
        else:
            tree = objects.overlay(savepoint.tree, entries | links) if entries or links else savepoint.tree
        if not may_merge:
            return PendingSave(tree, savepoint.merge, {})
        git = self._heads.own.git
        stages = merges.unmerged(git) if len(taken) < len(staged) else {}
        changed = entries if parents or savepoint.merge or self._heads.has_moved(savepoint, before) else {}
        if not (stages or parents or changed or savepoint.merge):
            return PendingSave(tree, None, links)
        merge = conflicts.still_open(
            self._paths, git, savepoint, tree, parents=parents, stages=stages, changed=changed, scope=scope
        )
        return PendingSave(tree, merge, links)

    def finish(
        self, savepoint: Savepoint, draft: PendingSave, files: str, message: str | None, earlier: bool
    ) -> Savepoint:
        """With `earlier`, what earlier steps saved is committed even if nothing has changed since."""
        store, head, tree, merge = self._paths.store, savepoint.head, draft.tree, draft.merge
        upstream, subject = savepoint.upstream, merge and merge.subject
        if merge and subject and message is not None:
            # A step's own `commit` text wins, and waits for the conflicts if it must.
            merge, message = (
                (replace(merge, subject=message), message) if earlier else (merge, f"{subject}\n\n{message}")
            )
        is_new = earlier or subject or (tree, merge) != (savepoint.tree, savepoint.merge)
        is_due = (merge or tree != store.objects.tree_of(head)) and not (merge and merge.conflicts)
        if message is not None and is_new and is_due:
            parents = merge.parents if merge else ()
            tip = self._heads.own.commit()
            if tip and parents == (tip,) and tree == store.objects.tree_of(tip) and store.contains(tip, head):
                head = tip  # a fast-forward
            else:
                head = store.commit(tree, [head, *parents], message, for_branch=True)
            upstream, merge = (merge and merge.upstream) or upstream, None
        if (head, tree, files, merge) == (savepoint.head, savepoint.tree, savepoint.files, savepoint.merge):
            return savepoint
        return replace(self._savepoints.pin(head, tree, files, savepoint.files, merge), upstream=upstream)
