"""Linked worktrees of our own.

Their entry in the repository is written here, in the layout that gitrepository-layout(5) gives, and renamed into
place. `git worktree add` builds it in the open, so that calls at once trip over each other and a kill leaves half.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.git.program import Git, failure, records
from jumar_actors.git.repository import Repository


class LinkedWorktree:
    """Locked against `git worktree prune`, and detached."""

    def __init__(self, repository: Repository, name: str, folder: Path) -> None:
        self._repository = repository
        self._folder = folder
        self._draft = repository.common_dir / f"{name}.draft"
        self.git_dir = repository.common_dir / "worktrees" / name
        self._link = b"gitdir: " + bytes(self.git_dir) + b"\n"

    def register(self, commit: str, reason: str) -> None:
        """Make the entry, unless it is there."""
        if (self.git_dir / "commondir").exists():
            return
        self.unregister()
        self._draft.mkdir()
        files = {"HEAD": commit, "commondir": "../..", "gitdir": str(self._folder / ".git"), "locked": reason}
        for name, text in files.items():
            (self._draft / name).write_bytes(os.fsencode(text) + b"\n")
        disk.sync([*self._draft.iterdir(), self._draft])
        for _ in disk.patiently():
            with suppress(FileNotFoundError):  # git removes this folder whenever it finds it empty
                self.git_dir.parent.mkdir(exist_ok=True)
                self._draft.rename(self.git_dir)
                disk.sync([self.git_dir.parent, self._repository.common_dir])
                return
        raise failure(f"Cannot make {self.git_dir}. Try again.")

    def check_out(self, commit: str, into: Path) -> None:
        """Fill a new folder, which the caller renames to the worktree's."""
        into.mkdir(parents=True)
        (into / ".git").write_bytes(self._link)
        self._repository.git.at(self.git_dir, into).run("read-tree", "--reset", "-u", commit)

    def unregister(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._draft)
        with suppress(FileNotFoundError):
            self.git_dir.rename(self._draft)
            shutil.rmtree(self._draft)
        disk.sync([self.git_dir.parent, self._repository.common_dir])


def ignored_files(git: Git) -> list[str]:
    """A repository among them is named as a whole."""
    found = records(git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard"))
    return [os.fsdecode(path.removesuffix(b"/")) for path in found]


def copy_ignored(git: Git, into: Path, wanted: Callable[[str], bool]) -> None:
    """Never over a file that is there, and never through a link."""
    into = into.resolve()
    for name in filter(wanted, ignored_files(git)):
        source, target = git.folder / name, into / name
        if os.path.lexists(target) or target.parent.resolve() != target.parent:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
