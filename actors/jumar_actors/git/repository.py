"""What the worktrees of one repository share."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from jumar_actors.git import config, disk
from jumar_actors.git.objects import Objects
from jumar_actors.git.program import Git
from jumar_actors.git.refs import Refs

_BRANCHES_IN_USE = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs")


class Repository:
    def __init__(self, common_dir: Path, env: Mapping[str, str]) -> None:
        self.common_dir = common_dir
        self.git = Git(common_dir, {**env, "GIT_DIR": str(common_dir)})

    def exists(self) -> bool:
        return os.path.isdir(f"{self.common_dir}/objects") and os.path.exists(f"{self.common_dir}/HEAD")

    @cached_property
    def objects(self) -> Objects:
        object_format = config.of(self.git).local("extensions.objectformat") or "sha1"
        return Objects(self.common_dir / "objects", object_format, self.git)

    @cached_property
    def refs(self) -> Refs:
        return Refs(self.common_dir, self.objects, self.git)

    def close(self) -> None:
        if "objects" in vars(self):
            self.objects.close()

    def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or self.git.holds("merge-base", "--is-ancestor", commit, tip)

    def unlock_below(self, prefix: str) -> None:
        """Remove the locks that a dead writer left among refs that nobody else writes."""
        for folder, _, names in os.walk(self.common_dir / prefix):
            for name in names:
                if name.endswith(".lock"):
                    Path(folder, name).unlink(missing_ok=True)

    def user_of(self, branch: str) -> Path | None:
        """The worktree in which a branch is checked out, or is being rebased or bisected."""
        name = os.fsencode(branch)
        git_dirs = list(self.common_dir.glob("worktrees/*"))
        if not config.of(self.git).is_on("core.bare"):
            git_dirs.insert(0, self.common_dir)
        for git_dir in git_dirs:
            words = [word for file in _BRANCHES_IN_USE for word in (disk.read(git_dir / file) or b"").split()]
            if name in words or disk.read(git_dir / "BISECT_START") == name.removeprefix(b"refs/heads/") + b"\n":
                link = disk.read(git_dir / "gitdir")
                return (git_dir / os.fsdecode(link.removesuffix(b"\n")) if link else git_dir).parent
        return None

    def excludes(self, worktree: Path) -> bytes:
        """The ignore patterns that lie outside the tree, the strongest last."""
        files = (worktree / config.of(self.git).excludes_file, self.common_dir / "info/exclude")
        return b"".join((disk.read(file) or b"").removeprefix(b"\xef\xbb\xbf") + b"\n" for file in files)


def git_dir_of(worktree: Path, common_dir: Path) -> Path:
    """Found from the repository's side if the worktree's `.git` file is gone."""
    link = disk.read(worktree / ".git")
    if link and link.startswith(b"gitdir: "):
        return (worktree / os.fsdecode(link.removeprefix(b"gitdir: ").rstrip(b"\r\n"))).resolve()
    for git_dir in common_dir.glob("worktrees/*"):
        if disk.read(git_dir / "gitdir") == bytes(worktree / ".git") + b"\n":
            return git_dir
    return common_dir
