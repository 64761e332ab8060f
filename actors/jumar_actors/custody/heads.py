"""Undoes what an agent did to HEAD, a branch or the index. Blocking.

A fresh worktree is ours, and follows the savepoint. A person's goes back to how the attempt found it, and so does
each submodule in either.
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from jumar_actors.custody.site import Site
from jumar_actors.git import disk
from jumar_actors.git.head import Head, Position
from jumar_actors.git.repository import Repository, git_dir_of
from jumar_schemas.base import Frozen
from jumar_schemas.workspace import Savepoint


class Submodule(Frozen, frozen=True):
    folder: bytes
    link: bytes | None
    """The text of its `.git` file; None if that is a folder."""
    position: Position


class Found(Frozen, frozen=True):
    tag: str
    """Names the copies of the indexes."""
    own: Position | None
    """None in a fresh worktree."""
    submodules: tuple[Submodule, ...]


class Heads:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._copies = site.private / "found"
        self.own = Head(site.repository, site.git_dir, site.root)

    def note(self, attempt: str, submodules: Sequence[bytes]) -> Found:
        self._copies.mkdir(exist_ok=True)
        disk.sync([self._copies.parent])
        tag = hashlib.sha256(attempt.encode()).hexdigest()[:12]
        own = self.own.note(self._copy(tag)) if self._site.workspace.in_place else None
        filled: list[Submodule] = []
        for folder in submodules:
            root = self._site.root / os.fsdecode(folder)
            if repository := self._repository_in(root):
                position = Head(repository, repository.common_dir, root).note(self._copy(tag, len(filled)))
                filled.append(Submodule(folder, disk.read(root / ".git"), position))
        return Found(tag, own, tuple(filled))

    def displaced(self, savepoint: Savepoint, found: Found | None) -> list[str]:
        """Commits of all that `put_back` would leave without a name."""
        site, repository = self._site, self._site.repository
        if not site.workspace.in_place:
            commit = self.own.commit()
            if commit in (None, savepoint.head) or not self.own.git.maybe(
                "rev-parse", "--verify", "-q", "HEAD^{commit}"
            ):
                return []
            return [commit] if commit and not repository.contains(savepoint.id, commit) else []
        if found is None or found.own is None:
            return []
        commits = self.own.commits_since(found.own)
        if self.own.is_restaged(self._copy(found.tag)):
            tree = self.own.staged_tree(site.private / "index")
            if tree and tree != savepoint.tree and tree not in map(repository.objects.tree_of, commits):
                repository.objects.will_need(savepoint.tree, tree)
                commits.append(repository.objects.commit(tree, [savepoint.head], "What was staged"))
        return commits

    def put_back(self, savepoint: Savepoint, found: Found | None, kept_ref: str) -> None:
        if not self._site.workspace.in_place:
            self.own.detach(savepoint.head, savepoint.tree)
        elif found and found.own:
            self.own.put_back(found.own, self._copy(found.tag))
        if found:
            for number, submodule in enumerate(found.submodules):
                self._put_submodule_back(submodule, self._copy(found.tag, number), kept_ref)

    def forget_all_but(self, found: Found | None) -> None:
        for copy in self._copies.glob("*"):
            if not found or copy.stem != found.tag:
                copy.unlink()

    def _put_submodule_back(self, submodule: Submodule, index_copy: Path, kept_ref: str) -> None:
        root = self._site.root / os.fsdecode(submodule.folder)
        if submodule.link and root.resolve() == root and not os.path.lexists(root / ".git"):
            disk.write(root / ".git", submodule.link)
        if repository := self._repository_in(root):
            head = Head(repository, repository.common_dir, root)
            for commit in head.commits_since(submodule.position):
                repository.objects.will_need_history([commit], submodule.position.commit)
                repository.refs.pin(f"{kept_ref}-{commit[:12]}", commit)
            head.put_back(submodule.position, index_copy)

    def _repository_in(self, root: Path) -> Repository | None:
        repository = Repository(git_dir_of(root, root / ".git"), self._site.repository.git.env)
        return repository if root.resolve() == root and repository.exists() else None

    def _copy(self, tag: str, submodule: int | None = None) -> Path:
        return self._copies / f"{tag}.{'own' if submodule is None else submodule}"
