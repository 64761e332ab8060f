"""What a new worktree needs beyond its checkout, and the linked worktrees that Jumar 0.1 made."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.git.program import Git, records
from jumar_actors.git.repository import Repository


class LinkedWorktree:
    """Its entry in the repository, in the layout that gitrepository-layout(5) gives."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._repository = repository
        self._draft = repository.common_dir / f"{name}.draft"
        self.git_dir = repository.common_dir / "worktrees" / name

    def exists(self) -> bool:
        return self.git_dir.exists() or self._draft.exists()

    def move_submodules(self, to: Path) -> None:
        """Tie each that was filled to the copy of its git directory, which `to` has."""
        git = self._repository.git
        for config in self.git_dir.glob("modules/**/config"):
            if config.is_file() and (named := git.maybe("config", "--file", str(config), "core.worktree")):
                folder, copy = (config.parent / named).resolve(), to / config.relative_to(self.git_dir)
                git.run("config", "--file", str(copy), "core.worktree", str(folder))
                disk.sync([copy, copy.parent])
                if (folder / ".git").is_file():
                    disk.write(folder / ".git", b"gitdir: " + bytes(copy.parent) + b"\n")

    def unregister(self) -> None:
        if not self.exists():
            return
        with suppress(FileNotFoundError):
            shutil.rmtree(self._draft)
        with suppress(FileNotFoundError):
            self.git_dir.rename(self._draft)
            shutil.rmtree(self._draft)
        disk.sync([self.git_dir.parent, self._repository.common_dir])


def fetch_files(repository: Repository, commit: str) -> None:
    """Have a partial clone fetch a commit's files, as a checkout there would. A diff asks for them all at once."""
    if any(repository.common_dir.glob("objects/pack/*.promisor")):
        nothing = repository.git.line("hash-object", "-t", "tree", "--stdin")
        repository.git.run("diff-tree", "-r", "--shortstat", "--no-ext-diff", "--no-textconv", nothing, commit)


def fill_large_files(git: Git, git_dir: Path) -> None:
    """Where Git LFS is told to check out pointers, put in the content that the user has fetched."""
    if not (git_dir / "lfs").exists():
        return  # the LFS filter makes this folder, so it never ran
    if git.env.get("GIT_LFS_SKIP_SMUDGE") or "--skip" in (git.maybe("config", "--get-regexp", r"^filter\.lfs\.") or ""):
        git.run("lfs", "checkout")


def ignored_files(git: Git, *folders: str) -> list[str]:
    """A repository among them is named as a whole."""
    found = records(git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *folders))
    return [os.fsdecode(path.removesuffix(b"/")) for path in found]


def copy_ignored(git: Git, into: Path, wanted: Callable[[str], bool], *folders: str) -> None:
    """Never over a file that is there, and never through a link."""
    into = into.resolve()
    for name in filter(wanted, ignored_files(git, *folders)):
        source, target = git.folder / name, into / name
        if os.path.lexists(target) or target.parent.resolve() != target.parent:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
