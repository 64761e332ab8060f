"""The git work of a `merge` step. Blocking.

The result is worked out among git's objects, where files are as they are committed. Only then are the files that differ
checked out, through the filters. The merge is left open: the next save that finds no conflict commits it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.git.filters import filters_of
from jumar_actors.git.objects import FileEntry
from jumar_actors.git.three_way import MergedTree, ThreeWay
from jumar_actors.git.worktrees import fetch_files
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.host_custody import MergeSource
from jumar_schemas.workspace import Merge, Savepoint

MAX_NAMED = 5


class MergePlan(NamedTuple):
    head: str
    tree: str
    merge: Merge | None
    upstream: str | None


class Merging:
    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._store = paths.store
        self._objects = paths.store.objects
        self._three_way = ThreeWay(paths.private / "merge.git", self._objects, paths.users, paths.root, paths.mark)

    def resolve(self, ref: str, head: str) -> tuple[str | None, str]:
        """The commit, which is then pinned in the repository; or None, and why."""
        paths, own = self._paths, self._paths.own
        if own:
            own.follow()  # the user may have fetched during the step before
        git, name = paths.looking_git(), ("rev-parse", "--verify", "-q", "--end-of-options")
        commit = git.maybe(*name, f"{ref}^{{commit}}")
        if not commit or not commit.isalnum():
            return None, f"git has no commit named {ref!r}. If it is in a remote, fetch it in an earlier step"
        if own and commit not in own.foreign_commits():
            # A step may have moved its own copy of one of the user's branches, past every check.
            branch = git.maybe("rev-parse", "--symbolic-full-name", *name[1:], ref) or ""
            commit = (branch.startswith("refs/heads/") and paths.users.refs.read(branch)) or commit
        if own and not self._store.bring(own.repository, [commit]):
            return None, f"part of the history of {ref} is missing. Fetch all of it: git fetch --unshallow"
        if not self._store.git.maybe("merge-base", head, commit):
            return None, f"{ref} has no history in common with this Delivery. In a shallow clone, fetch more of it"
        Savepoints(paths).keep(commit)
        return commit, ""

    def plan(self, savepoint: Savepoint, sources: Sequence[MergeSource], first: str, *, may_skip: bool) -> MergePlan:
        """`first` is the Delivery's first commit. `may_skip` allows a fast-forward."""
        store, objects, earlier = self._store, self._objects, savepoint.merge or Merge()
        head, tree, parents, names = savepoint.head, savepoint.tree, list(earlier.parents), []
        upstream = savepoint.measured_from
        stages = {path: earlier.stages_of(path) for path in earlier.conflicts}
        for name, commit, base, brought in map(astuple, sources):
            if commit == base or any(store.contains(each, commit) for each in (head, *parents)):
                continue
            if not (parents or stages) and tree != objects.tree_of(head):
                head = self._commit_saved(head, tree, base, name)
            ours = objects.commit(tree, [head, *parents, *filter(None, [base])], "Ours")
            merged = self._without_filtered_markers(self._merged(ours, commit, name), tree)
            stages |= self._moved(stages, tree, merged.tree) | merged.stages
            tree = merged.tree
            parents = [*(each for each in parents if not store.contains(commit, each)), commit]
            names.append(name)
            for ref in brought if base else [commit]:
                upstream = self._with_ref(upstream or first, head, ref, name)
        if not names:
            return MergePlan(head, tree, savepoint.merge, savepoint.upstream)
        conflicts = tuple(sorted(objects.find(tree, stages)))
        is_ahead = len(parents) == 1 and tree == objects.tree_of(parents[0]) and store.contains(parents[0], head)
        if may_skip and is_ahead and not conflicts:
            return MergePlan(parents[0], tree, None, upstream)
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        subject = f"{earlier.subject}," if earlier.subject else "Merge"
        left = tuple(record for path in conflicts for record in stages[path])
        merge = Merge(tuple(parents), conflicts, left, f"{subject} {', '.join(names[:MAX_NAMED])}{more}", upstream)
        return MergePlan(head, tree, merge, savepoint.upstream)

    def _commit_saved(self, head: str, tree: str, base: str | None, name: str) -> str:
        """What `commit: false` had saved. Inside the merge commit it would be hidden, and an abort would lose it."""
        if base and self._objects.tree_of(base) == tree and self._store.contains(base, head):
            return base
        return self._store.commit(tree, [head], f"Changes before the merge of {name}", for_branch=True)

    def _merged(self, ours: str, theirs: str, name: str) -> MergedTree:
        if any(self._paths.users.common_dir.glob("objects/pack/*.promisor")):
            for commit in (theirs, *self._store.git.line("merge-base", "--all", ours, theirs).split()):
                fetch_files(self._paths.users, commit)
        return self._three_way.merge(ours, theirs, name)

    def _without_filtered_markers(self, merged: MergedTree, ours: str) -> MergedTree:
        """Markers in an LFS pointer, or in encrypted text, would break the file. One side is left, as in a binary."""
        paths, sides = self._paths, {}
        for path in filters_of(paths.adding_git(), paths.private / "index", list(merged.stages), ours):
            if own := [fields for fields in map(bytes.split, merged.stages[path]) if fields[2] == b"2"]:
                sides[path] = FileEntry(int(own[0][0], 8), own[0][1].decode())
        present = {path: sides[path] for path in self._objects.find(merged.tree, sides)}
        return merged._replace(tree=self._objects.overlay(merged.tree, present)) if present else merged

    def _moved(self, stages: dict[bytes, list[bytes]], old: str, new: str) -> dict[bytes, list[bytes]]:
        """A later source may rename a file that has a conflict already."""
        if len(self._objects.find(new, stages)) == len(self._objects.find(old, stages)):
            return {}
        listing = ("diff-tree", "-r", "-z", "-M", "-l0", "--name-status", "--diff-filter=R", old, new)
        fields = self._store.git.run(*listing).split(b"\0")
        return {
            after: [record.removesuffix(before) + after for record in stages[before]]
            for before, after in zip(fields[1::3], fields[2::3], strict=True)
            if before in stages
        }

    def _with_ref(self, upstream: str, head: str, commit: str, name: str) -> str:
        """What the Delivery's own changes are measured from, once this ref is merged."""
        if not self._store.contains(upstream, self._store.git.line("merge-base", head, commit)):
            return upstream  # it builds on the Delivery's own commits, as a pull request's branch does
        if self._store.contains(commit, upstream):
            return commit
        if self._store.contains(upstream, commit):
            return upstream  # a sibling has brought it
        merged, objects = self._merged(upstream, commit, name), self._objects
        before = objects.find(objects.tree_of(upstream), merged.stages)
        tree = objects.overlay(merged.tree, {path: before.get(path) for path in merged.stages})
        made = self._store.commit(tree, [upstream, commit], f"The base of {self._paths.delivery}, with {name}")
        refs, ref = self._paths.repository.refs, self._paths.saved_ref  # it outlives retirement, as `diff` must
        refs.pin(ref, self._store.commit(tree, [made, *filter(None, [refs.read(ref)])], "Kept for the diff"))
        return made
