"""Objects and refs of our own, beside a repository whose objects they borrow. Nothing ever runs `git gc` here."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.git.objects import Objects
from jumar_actors.git.repository import Repository


class PrivateStore(Repository):
    """Its `git` has the lender's settings and refs, and writes its objects here."""

    def __init__(self, folder: Path, lender: Repository) -> None:
        self.common_dir = folder
        self.lender = lender
        self.git = replace(lender.git, env={**lender.git.env, "GIT_OBJECT_DIRECTORY": str(folder / "objects")})

    @cached_property
    def objects(self) -> Objects:
        return Objects(self.common_dir / "objects", self.lender.objects.format, self.git)

    def make(self) -> None:
        alternates = self.common_dir / "objects/info/alternates"
        if not disk.read(alternates):
            for folder in ("objects/info", "objects/pack", "refs"):
                (self.common_dir / folder).mkdir(parents=True, exist_ok=True)
            disk.sync(disk.with_folders([alternates.parent.parent], self.common_dir.parent))
            disk.write(alternates, bytes(self.lender.common_dir / "objects") + b"\n")

    def commit(self, tree: str, parents: Sequence[str], message: str, *, for_branch: bool = False) -> str:
        """Make a commit, and copy it and its tree to the user's repository, which must have its parents."""
        names = self.objects.added(self.objects.tree_of(parents[0]), tree)
        self.hold(names)  # so that it can be given again, to a new clone
        commit = self.objects.commit(tree, parents, message, for_branch=for_branch)
        self.hand_over([*names, commit])
        return commit

    def hand_over(self, names: Collection[str]) -> None:
        """Give the lender these objects. They are on disk by the time that one of its refs is next set."""
        self.lender.objects.take(self.objects, names)
        self.objects.need_not_sync(names)

    def hold(self, names: Iterable[str]) -> None:
        """Stop borrowing these objects."""
        self.objects.take(self.lender.objects, names)

    def bring(self, other: Repository, commits: Sequence[str]) -> list[str]:
        """Hand over commits that another borrower has. Gives those of them whose history is whole."""
        quoted = json.dumps(str(other.common_dir / "objects"), ensure_ascii=False)  # or a colon would split it
        sees_both = replace(self.git, env={**self.git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted})
        whole = []
        for commit in commits:
            listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-promisor")
            if (listed := sees_both.maybe(*listing, commit, "--not", "--all")) is not None:
                whole.append(commit)
                names = listed.split()[::-1]
                self.objects.take(other.objects, names)
                self.objects.sync()  # by default, `git commit` syncs nothing
                self.hand_over(names)
        if whole and other is not self:
            self._bring_large_files(other)
        return whole

    def _bring_large_files(self, other: Repository) -> None:
        """Git LFS keeps the content of a commit's files beside its objects."""
        theirs = other.common_dir / "lfs/objects"
        for file in theirs.glob("*/*/*"):
            if not (target := self.lender.common_dir / "lfs/objects" / file.relative_to(theirs)).exists():
                disk.copy(file, target, self.lender.common_dir)
