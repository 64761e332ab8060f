"""A worktree's HEAD, branch and index, which an agent may move with git commands of its own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.git.objects import index_info
from jumar_actors.git.program import printable
from jumar_actors.git.repository import Repository
from jumar_schemas.base import Frozen

_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "sequencer": "cherry-pick",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "MERGE_HEAD": "merge",
}
"""What a command that stopped halfway leaves, and the command whose `--quit` forgets it."""


class Position(Frozen, frozen=True):
    head: bytes
    """The text of the HEAD file."""
    commit: str | None
    index_modified_ns: int | None
    """None if there was no index. By this time git knows which entries it cannot trust."""
    unfinished: tuple[str, ...]


class Head:
    def __init__(self, repository: Repository, git_dir: Path, worktree: Path) -> None:
        self._repository = repository
        self._file = git_dir / "HEAD"
        self._index = git_dir / "index"
        self._detached: tuple[str, object] | None = None
        """The tree that we last put in the index, and that file's stamp."""
        self.git_dir = git_dir
        self.git = repository.git.at(git_dir, worktree)

    def commit(self) -> str | None:
        head = disk.read(self._file) or b""
        branch = _branch(head)
        return self._repository.refs.read(branch) if branch else head.decode(errors="replace").strip() or None

    def detach(self, commit: str, tree: str) -> None:
        """For a worktree of our own in which nothing runs. No branch moves."""
        head = f"{commit}\n".encode()
        if disk.read(self._file) != head:
            disk.write(self._file, head)
        for lock in ("index.lock", "HEAD.lock"):
            (self.git_dir / lock).unlink(missing_ok=True)
        if self._detached != (tree, self._index_stamp()):
            if not self._patch_index(tree) and self.git.maybe("read-tree", "--reset", tree) is None:
                self._index.unlink(missing_ok=True)
                self.git.run("read-tree", tree)
            self._detached = (tree, self._index_stamp())
        self._quit(but=())

    def note(self, index_copy: Path) -> Position:
        modified = None
        with suppress(FileNotFoundError), self._index.open("rb") as index:
            modified = os.fstat(index.fileno()).st_mtime_ns
            with index_copy.open("wb") as copy:
                shutil.copyfileobj(index, copy)
            disk.sync([index_copy, index_copy.parent])
        unfinished = tuple(name for name in _UNFINISHED if (self.git_dir / name).exists())
        return Position(self._file.read_bytes(), self.commit(), modified, unfinished)

    def commits_since(self, position: Position) -> list[str]:
        """The commits that `put_back` would take HEAD or its branch away from."""
        branch = _branch(position.head)
        tips = (self.commit(), self._repository.refs.read(branch) if branch else None)
        return [tip for tip in dict.fromkeys(tips) if tip and tip != position.commit]

    def moved_from(self, position: Position) -> str | None:
        """Where HEAD is now, if it or the branch that it was on has moved."""
        head = disk.read(self._file) or b""
        if head == position.head and not self.commits_since(position):
            return None
        name = printable(os.fsencode(_branch(head) or "no branch")).removeprefix("refs/heads/")
        return f"{(self.commit() or 'no commit')[:12]} on {name}"

    def is_restaged(self, index_copy: Path) -> bool:
        """A mere `git status` rewrites the index too, but leaves its entries as they were."""
        if disk.read(self._index) == disk.read(index_copy):
            return False
        listing = ("ls-files", "--stage", "-v", "-z")
        return self.git.maybe(*listing) != self.git.with_index(index_copy).maybe(*listing)

    def staged_tree(self, scratch: Path) -> str | None:
        """None while there are conflicts."""
        scratch.with_name(f"{scratch.name}.lock").unlink(missing_ok=True)
        scratch.write_bytes(disk.read(self._index) or b"")
        return self.git.with_index(scratch).maybe("write-tree")

    def put_back(self, position: Position, index_copy: Path) -> None:
        for file in (self._file, self._index):
            disk.clear_draft(file)
        refs, restaged = self._repository.refs, self.is_restaged(index_copy)
        if (branch := _branch(position.head)) and (tip := refs.read(branch)) != position.commit:
            if disk.read(file := self._repository.common_dir / branch) == b"":
                file.unlink()  # by default `git commit` syncs nothing, and a loss of power emptied it
                tip = refs.read(branch)
            if position.commit:
                refs.swap(branch, tip, position.commit, again=True)
            else:
                refs.delete(branch)
        if disk.read(self._file) != position.head:
            disk.replace_under_lock(self._file, position.head)
        if restaged and position.index_modified_ns is None:
            self._index.unlink(missing_ok=True)
        elif restaged:
            disk.replace_under_lock(self._index, index_copy.read_bytes(), position.index_modified_ns)
        self._quit(but=position.unfinished)

    def _patch_index(self, tree: str) -> bool:
        """Spares reading every tree, if nobody has touched the index since we did and files were only edited."""
        if self._detached is None or self._detached[1] != self._index_stamp():
            return False
        changes = self._repository.objects.changes(self._detached[0], tree)
        edits = [(path, new) for path, old, new in changes if old and new]
        if len(edits) < len(changes):
            return False
        return not self.git.finish(("update-index", "-z", "--index-info"), index_info(edits))[0]

    def _quit(self, but: tuple[str, ...]) -> None:
        for name, command in _UNFINISHED.items():
            if name not in but and (self.git_dir / name).exists():
                # `am` wants an identity even to quit.
                self.git.with_settings("user.name=Jumar", "user.email=jumar@localhost").run(command, "--quit")

    def _index_stamp(self) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = self._index.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None


def _branch(head: bytes) -> str | None:
    return os.fsdecode(head.removeprefix(b"ref:").strip()) if head.startswith(b"ref:") else None
