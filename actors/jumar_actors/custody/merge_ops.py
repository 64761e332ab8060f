"""Brings a merge into the worktree, and takes an unfinished one out of the user's. Blocking."""

import os
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from jumar_actors.custody import scope
from jumar_actors.custody.backups import Backup, copy_files
from jumar_actors.custody.merging import Merging
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git.objects import GITLINK, TreeChange, index_info
from jumar_actors.git.raw import folders_of
from jumar_schemas.channels.host_custody import MergeIn, Saved, Violation
from jumar_schemas.workspace import Savepoint


class MergeOps(WorktreeOps):
    def merge_in(self, order: MergeIn, savepoint: Savepoint) -> Saved | Violation:
        """If it is cut short, the files must be restored before another try."""
        assert self.record
        paths, objects, start = self.paths, self.paths.store.objects, self.paths.workspace.start
        if not paths.has_worktree():
            return Violation(scope.GONE)
        if edits := [change.path for change in self.scan(savepoint).changes]:
            return Violation(f"These files changed just before the merge: {scope.listing(edits)}.")
        first = (start.baseline if start else self.record.baseline).head
        plan = Merging(paths).plan(savepoint, order.sources, first, may_skip=order.may_fast_forward)
        backup = Backup(paths, f"merge {order.capability.authority.attempt}", "Before a merge", savepoint.head)
        changes = objects.changes(savepoint.tree, plan.tree)
        merged = {change.path for change in changes}
        if in_the_way := sorted(set(self._in_the_way(changes)) - {path for path, old, _ in changes if old}):
            copy_files(paths, in_the_way, backup.folder)
            names = scope.listing(in_the_way)
            self.notices.append(f"The merge replaced ignored files: {names}. Copies are in {backup.folder}")
        self._check_out(changes)
        links = {path: new for path, _, new in changes if new and new.mode == GITLINK}
        if links and paths.own:
            self._move_submodules(dict(links))
        scan = self._files().widen(self.scan(savepoint), merged)
        self._files().sync(scan)
        # Whatever else has changed meanwhile is left for the step's save to find.
        inner = [path + b"/" for path in links]
        raw = {path: new for path, _, new in scan.changes if path in merged or scope.is_within(path, inner)}
        files = objects.overlay(savepoint.files, raw)
        saved = savepoint
        if (plan.head, plan.tree, plan.merge) != (savepoint.head, savepoint.tree, savepoint.merge):
            saved = Savepoints(paths).pin(plan.head, plan.tree, files, savepoint.files, plan.merge)
            saved = replace(saved, upstream=plan.upstream)
        self._put_heads_back(backup, saved, self.before)
        return Saved(saved, scope.printable(sorted(merged)))

    def take_back_merge(self, savepoint: Savepoint) -> None:
        """In place, at the end, once the files are kept. The user's git knows of no merge, and would commit markers."""
        objects, merge = self.paths.store.objects, savepoint.merge
        if merge and merge.conflicts and merge.subject and not self.paths.own and self.paths.has_worktree():
            edited = {change.path for change in self.scan(savepoint).changes}
            changes = objects.changes(savepoint.tree, objects.tree_of(savepoint.head))
            self._check_out([change for change in changes if change.path not in edited])
            self.notices.append("The merge was not finished, so it was taken out of your worktree.")

    def _check_out(self, changes: Sequence[TreeChange]) -> None:
        """Through the user's filters, and an index that holds only these paths."""
        objects, index = self.paths.store.objects, self.paths.private / "index"
        for file in (index, index.with_suffix(".lock")):
            file.unlink(missing_ok=True)
        git = self.paths.adding_git().with_index(index)
        git.run("update-index", "-z", "--index-info", stdin=index_info((path, old) for path, old, _ in changes if old))
        wanted = objects.overlay(objects.empty_tree(), {path: new for path, _, new in changes if new})
        git.run("read-tree", "--reset", "-u", wanted)

    def _in_the_way(self, changes: Sequence[TreeChange]) -> Iterator[bytes]:
        """The files that lie where a new one, or a folder for it, must go."""
        root = bytes(self.paths.root) + b"/"
        for path, old, new in changes:
            if new and new.mode != GITLINK and (not old or old.mode == GITLINK):
                for name in (*list(folders_of(path))[::-1], path):
                    if os.path.isfile(root + name) or os.path.islink(root + name):
                        yield name
                        break
                else:
                    for folder, _, names in os.walk(root + path):
                        yield from (os.path.join(folder, name).removeprefix(root) for name in names)
