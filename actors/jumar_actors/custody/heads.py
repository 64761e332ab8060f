"""Undoes what an agent did to HEAD, a branch or the index. Blocking.

In a fresh worktree, they follow the savepoint. In the user's worktree, and in any submodule, they go back to how the
attempt found them, unless the user may have moved them.
"""

import hashlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from jumar_actors.custody import conflicts, leaks, merges
from jumar_actors.git import disk, refsets, stashes
from jumar_actors.git.head import Head, HeadPosition, Staged
from jumar_actors.git.program import printable
from jumar_actors.git.submodules import repository_in
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.base import Frozen
from jumar_schemas.workspace import Savepoint


class Submodule(Frozen, frozen=True):
    folder: bytes
    link: bytes | None
    """The text of its `.git` file; None if that is a folder."""
    position: HeadPosition


class HeadsBefore(Frozen, frozen=True):
    tag: str
    """Names the copies of the indexes."""
    own: HeadPosition | None
    """None in a fresh worktree."""
    submodules: tuple[Submodule, ...]
    stashed: tuple[stashes.Stash, ...] = ()
    branches: tuple[tuple[bytes, bytes], ...] = ()


class Heads:
    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._copies = paths.private / "found"
        self._followed: str | None = None
        self.own = Head(paths.own.repository if paths.own else paths.repository, paths.git_dir, paths.root, paths.store)

    def start_at(self, commit: str, tree: str) -> None:
        self.own.detach(commit, tree)
        self._followed = commit

    def note(self, attempt: str, submodules: Sequence[bytes]) -> HeadsBefore:
        self._copies.mkdir(exist_ok=True)
        disk.sync([self._copies.parent])
        tag = hashlib.sha256(attempt.encode()).hexdigest()[:12]
        own = self.own.note(self._copy(tag)) if self._paths.workspace.in_place else None
        filled: list[Submodule] = []
        for folder in submodules:
            root = self._paths.root / os.fsdecode(folder)
            if repository := repository_in(root, self._paths.users.git):
                position = Head(repository, repository.common_dir, root).note(self._copy(tag, len(filled)))
                filled.append(Submodule(folder, disk.read(root / ".git"), position))
        if not own:
            return HeadsBefore(tag, None, tuple(filled))
        return HeadsBefore(
            tag, own, tuple(filled), stashes.read(self._paths.repository), tuple(self._branches().items())
        )

    def deleted_branches(self, found: HeadsBefore | None) -> list[str]:
        """In place: for each, the command that makes it again. That is left to the user, who may have deleted it."""
        now = self._branches() if found and found.branches else {}
        gone = (each for each in (found.branches if found else ()) if each[0] not in now)
        return [shlex.join(["git", "branch", printable(name), printable(commit[:12])]) for name, commit in gone]

    def is_moved_by_hand(self, found: HeadsBefore | None) -> bool:
        return bool(found and found.own and self.own.is_moved_by_hand(found.own))

    def committed_by_hand(self, found: HeadsBefore | None) -> set[bytes]:
        """In place: the paths that a person has committed since the attempt began, and that nobody changed after."""
        if not (found and found.own and self.is_moved_by_hand(found) and (tip := self.own.commit())):
            return set()
        objects = self._paths.repository.objects
        before = objects.tree_of(found.own.commit) if found.own.commit else objects.empty_tree()
        edited = self.own.git.with_settings("diff.autoRefreshIndex=true").finish(
            ("--no-optional-locks", "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", tip, "--")
        )[1]
        return {change.path for change in objects.changes(before, objects.tree_of(tip))} - set(edited.split(b"\0"))

    def has_moved(self, savepoint: Savepoint, found: HeadsBefore | None) -> bool:
        return self.own.commit() != (found.own.commit if found and found.own else savepoint.head)

    def staged(self, savepoint: Savepoint, found: HeadsBefore | None) -> dict[bytes, Staged]:
        if self._paths.own:
            return self.own.staged(savepoint.tree, None)
        return self.own.staged(savepoint.tree, self._copy(found.tag)) if found else {}

    def stopped_halfway(self, found: HeadsBefore | None) -> str | None:
        """A command that has commits left to apply."""
        before = found.own.unfinished if found and found.own else ()
        left = (command for name, command in self.own.unfinished().items() if name not in before and name.islower())
        return None if self.is_moved_by_hand(found) else next(left, None)

    def merged(self, savepoint: Savepoint, found: HeadsBefore | None) -> list[str]:
        """The further parents of the next commit. They are copied to the repository.

        One from a fresh worktree that holds a secret is left behind.
        """
        paths, merging = self._paths, self.own.merge_heads()
        tip = self.own.commit() if self.has_moved(savepoint, found) else None
        if paths.own:
            if not (tip or merging):
                return []
            found_parents = merges.parents(self.own.git, savepoint.head, tip, merging, paths.own.foreign_commits())
            return paths.store.bring(paths.own.repository, found_parents)
        earlier = savepoint.merge.parents if savepoint.merge else ()  # the user's git directory does not keep it open
        if not (found and found.own and (tip or merging)) or self.is_moved_by_hand(found):
            return list(earlier)
        heads = (found.own.head, disk.read(paths.git_dir / "HEAD") or b"")
        moved = {head.removeprefix(b"ref:").strip() for head in heads}
        refs = refsets.read(paths.repository.common_dir).items()
        shared = (b"refs/heads/", b"refs/remotes/", b"refs/tags/")
        foreign = [id.decode() for name, id in refs if name.startswith(shared) and name not in moved and id.isalnum()]
        return merges.parents(self.own.git, savepoint.head, tip, [*earlier, *merging], foreign)

    def displaced(self, savepoint: Savepoint, found: HeadsBefore | None, tips: Sequence[str] = ()) -> list[str]:
        """The commits that no ref would name after `put_back`. They are copied to the repository."""
        paths, repository = self._paths, self._paths.repository
        if paths.own:
            ours = (savepoint.head, self._followed)
            commits = [each for each in (self.own.commit(), *tips) if each and each not in ours]
            if not (commits := [each for each in commits if not leaks.is_in_commit(paths, savepoint, each)]):
                return []
            pinned = repository.refs.read(paths.savepoints_ref) or savepoint.head
            commits = paths.store.bring(paths.own.repository, list(dict.fromkeys(commits)))
            elsewhere = ("--not", pinned, "--branches", "--remotes")
            return [each for each in commits if repository.git.line("rev-list", "-1", each, *elsewhere)]
        if found is None or found.own is None:
            return []
        commits = self.own.commits_since(found.own)
        if self.own.is_restaged(self._copy(found.tag)):
            tree = self.own.staged_tree(paths.private / "index")
            if tree and tree != savepoint.tree and tree not in map(repository.objects.tree_of, commits):
                repository.objects.will_need(savepoint.tree, tree)
                commits.append(repository.objects.commit(tree, [savepoint.head], "What was staged"))
        if self.is_moved_by_hand(found):
            return commits
        return [each for each in commits if not leaks.is_in_commit(paths, savepoint, each)]

    def follow(self, savepoint: Savepoint) -> None:
        self.start_at(savepoint.head, savepoint.tree)
        if savepoint.merge:
            self.own.reopen_merge(savepoint.merge.parents, savepoint.merge.stages)

    def put_back(
        self, savepoint: Savepoint, found: HeadsBefore | None, kept_ref: str, *, but_head: bool = False
    ) -> None:
        if self._paths.own:
            self.follow(savepoint)
        elif found and found.own and but_head:
            self.own.make_durable(found.own)
        elif found and found.own:
            self.own.put_back(found.own, self._copy(found.tag))
        if savepoint.merge and not self._paths.own:
            (self._paths.private / conflicts.STAMP).touch()
        if found:
            stashes.put_back(self._paths.users, found.stashed)
            for number, submodule in enumerate(found.submodules):
                self._put_submodule_back(submodule, self._copy(found.tag, number), kept_ref)

    def forget_all_but(self, found: HeadsBefore | None) -> None:
        for copy in self._copies.glob("*"):
            if not found or copy.stem != found.tag:
                copy.unlink()

    def _put_submodule_back(self, submodule: Submodule, index_copy: Path, kept_ref: str) -> None:
        root = self._paths.root / os.fsdecode(submodule.folder)
        if submodule.link and root.resolve() == root and not os.path.lexists(root / ".git"):
            disk.write(root / ".git", submodule.link)
        if repository := repository_in(root, self._paths.users.git):
            head = Head(repository, repository.common_dir, root)
            if not self._paths.own and head.is_moved_by_hand(submodule.position):
                return
            for commit in head.commits_since(submodule.position):
                repository.objects.will_need_history([commit], submodule.position.commit)
                repository.refs.pin(f"{kept_ref}-{commit[:12]}", commit)
            head.put_back(submodule.position, index_copy)

    def _branches(self) -> dict[bytes, bytes]:
        refs = refsets.read(self._paths.repository.common_dir).items()
        return {name.removeprefix(b"refs/heads/"): commit for name, commit in refs if name.startswith(b"refs/heads/")}

    def _copy(self, tag: str, submodule: int | None = None) -> Path:
        return self._copies / f"{tag}.{'own' if submodule is None else submodule}"
