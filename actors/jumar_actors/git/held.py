"""Commits and refs that are held back from a repository, so that its other borrowers do not see them yet."""

import os
from functools import cached_property
from pathlib import Path

from jumar_actors.git import refsets
from jumar_actors.git.refs import Refs
from jumar_actors.git.store import PrivateStore


class _LooseRefs(Refs):
    def delete(self, name: str) -> None:
        """Git would look for it among the lender's."""
        (self._common_dir / name).unlink(missing_ok=True)
        self.sync(name)


class HeldBack(PrivateStore):
    """Stands in for its lender: what would be written there is written here."""

    def exists(self) -> bool:
        return self.lender.exists()

    def excludes(self, worktree: Path) -> bytes:
        return self.lender.excludes(worktree)

    @cached_property
    def refs(self) -> Refs:
        return _LooseRefs(self.common_dir, self.objects, self.git)

    def release(self, prefix: str, known: str) -> None:
        """Give the lender the objects of every ref, and the refs below `prefix`. It has the commit `known`.

        It can be run again, even once a part of this folder is deleted.
        """
        refs = {os.fsdecode(name): value.decode() for name, value in refsets.read(self.common_dir).items()}
        due = {name: commit for name, commit in refs.items() if name.startswith(prefix)}
        if all(self.lender.refs.read(name) == commit for name, commit in due.items()):
            return
        listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-promisor")
        self.hand_over(self.git.line(*listing, *refs.values(), f"^{known}").split()[::-1])
        self._bring_large_files(self)
        self.lender.unlock_below(prefix)
        for name, commit in due.items():
            self.lender.refs.pin(name, commit)
