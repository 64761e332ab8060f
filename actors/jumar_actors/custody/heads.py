"""Undoes what an agent did to HEAD, a branch or the index. Blocking.

A fresh worktree is ours, and follows the savepoint. A person's goes back to how the attempt found it, and so does each
of their submodules.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jumar_actors.custody.site import Site
from jumar_actors.git.head import Head, Position
from jumar_actors.git.repository import Repository, git_dir_of
from jumar_schemas.base import Frozen
from jumar_schemas.workspace import Savepoint


class Found(Frozen, frozen=True):
    tag: str
    """Names the copies of the indexes."""
    positions: tuple[tuple[bytes, Position], ...]
    """By folder; the worktree's own is first."""


class Heads:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._copies = site.private / "found"
        self.own = Head(site.repository, site.git_dir, site.root)

    def note(self, attempt: str, submodules: Sequence[bytes]) -> Found:
        self._copies.mkdir(exist_ok=True)
        tag = hashlib.sha256(attempt.encode()).hexdigest()[:12]
        positions = [(b"", self.own.note(self._copy(tag, 0)))]
        for folder in submodules:
            if repository := self._submodule(folder):
                positions.append((folder, self._head(repository, folder).note(self._copy(tag, len(positions)))))
        return Found(tag, tuple(positions))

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
        if found is None:
            return []
        commits = self.own.commits_since(found.positions[0][1])
        if self.own.is_restaged(self._copy(found.tag, 0)):
            tree = self.own.staged_tree(site.private / "index")
            if tree and tree != savepoint.tree and tree not in map(repository.objects.tree_of, commits):
                repository.objects.will_need(savepoint.tree, tree)
                commits.append(repository.objects.commit(tree, [savepoint.head], "What was staged"))
        return commits

    def put_back(self, savepoint: Savepoint, found: Found | None, kept_ref: str) -> None:
        if not self._site.workspace.in_place:
            self.own.detach(savepoint.head, savepoint.tree)
        elif found:
            for head, position, copy in self._noted(found, kept_ref):
                head.put_back(position, copy, restaged=head.is_restaged(copy))

    def forget_all_but(self, found: Found | None) -> None:
        for copy in self._copies.glob("*"):
            if not found or copy.stem != found.tag:
                copy.unlink()

    def _noted(self, found: Found, kept_ref: str) -> Iterator[tuple[Head, Position, Path]]:
        for number, (folder, position) in enumerate(found.positions):
            if not folder:
                yield self.own, position, self._copy(found.tag, number)
            elif repository := self._submodule(folder):
                head = self._head(repository, folder)
                for commit in head.commits_since(position):
                    repository.refs.pin(f"{kept_ref}-{commit[:12]}", commit)
                yield head, position, self._copy(found.tag, number)

    def _submodule(self, folder: bytes) -> Repository | None:
        root = self._site.root / os.fsdecode(folder)
        repository = Repository(git_dir_of(root, root / ".git"), self._site.repository.git.env)
        return repository if root.resolve() == root and repository.exists() else None

    def _head(self, repository: Repository, folder: bytes) -> Head:
        return Head(repository, repository.common_dir, self._site.root / os.fsdecode(folder))

    def _copy(self, tag: str, number: int) -> Path:
        return self._copies / f"{tag}.{number}"
