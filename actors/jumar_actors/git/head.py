"""A worktree's HEAD, branch and index, which an agent may move with git commands of its own."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar_actors.git import disk, index
from jumar_actors.git.objects import FileEntry, index_info
from jumar_actors.git.program import joined, printable, records
from jumar_actors.git.repository import Repository
from jumar_actors.git.trees import Entries
from jumar_schemas.base import Frozen
from jumar_schemas.workspace import STEP_COMMITTER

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


class HeadPosition(Frozen, frozen=True):
    head: bytes
    """The text of the HEAD file."""
    commit: str | None
    index_modified_ns: int | None
    """None if there was no index. By this time git knows which entries it cannot trust."""
    unfinished: tuple[str, ...]
    logged: int | None = None
    """The length of HEAD's log."""


class Staged(NamedTuple):
    """How the index differs from a tree at one path."""

    status: bytes
    """The letter of `git diff --name-status`."""
    new: FileEntry


class Head:
    def __init__(self, repository: Repository, git_dir: Path, worktree: Path, trees: Repository | None = None) -> None:
        """`trees` has those that `staged` and `detach` are given, if they are read there anyway."""
        self._repository = repository
        self._trees = trees
        self._parsed: index.PlainIndex | None = None
        self._synced_head: object = None
        """The stamp of the HEAD file, when we last wrote it."""
        self._file = git_dir / "HEAD"
        self._index = git_dir / "index"
        self._log = git_dir / "logs/HEAD"
        self._detached: tuple[str, object] | None = None
        """The tree that we last put in the index, and that file's stamp."""
        self.git_dir = git_dir
        self.git = repository.git.at(git_dir, worktree)

    def commit(self) -> str | None:
        head = disk.read(self._file) or b""
        branch = _branch(head)
        return self._repository.refs.read(branch) if branch else head.decode(errors="replace").strip() or None

    def merge_heads(self) -> list[str]:
        return [word.decode() for word in (disk.read(self.git_dir / "MERGE_HEAD") or b"").split() if word.isalnum()]

    def unfinished(self) -> dict[str, str]:
        """What commands that stopped halfway have left, and the name of each command."""
        return {name: command for name, command in _UNFINISHED.items() if os.access(f"{self.git_dir}/{name}", os.F_OK)}

    def staged(self, tree: str, index_copy: Path | None) -> dict[bytes, Staged]:
        """How the index differs from the tree. Git is not run if the index is as we set it, or as it was copied."""
        if self._detached == (tree, self._index_stamp()) or (index_copy and self._is_copy(index_copy)):
            return {}
        if (small := self._small_index(tree)) and small[0].files == small[1]:
            return {}
        _, output, _ = self.git.finish(("diff-index", "--cached", "-z", "--ignore-submodules=none", tree))
        fields, found = records(output), {}
        for head, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, name, status = head.split()
            found[path] = Staged(status, FileEntry(int(mode, 8), name.decode()))
        return found

    def reopen_merge(self, parents: Sequence[str], stages: Sequence[bytes]) -> None:
        """After `detach`. The stages are records of `ls-files --unmerged`."""
        if parents:
            disk.write(self.git_dir / "MERGE_HEAD", "".join(f"{parent}\n" for parent in parents).encode())
            disk.write(
                self.git_dir / "MERGE_MSG", f"Merge {' and '.join(parent[:12] for parent in parents)}\n".encode()
            )
        if stages:
            no_id = b"0" * len(stages[0].split()[1])
            cleared = {b"0 %b\t%b" % (no_id, record.partition(b"\t")[2]) for record in stages}
            self.git.run("update-index", "-z", "--index-info", stdin=joined([*cleared, *stages]))
        self.git.finish(("update-index", "-q", "--unmerged", "--refresh"))  # or `git merge --abort` would refuse

    def make_durable(self, since: HeadPosition) -> None:
        """For commits that stay. By default, `git commit` syncs nothing."""
        self._repository.objects.will_need_history(self.commits_since(since), since.commit)
        self._repository.objects.sync()
        for branch in filter(None, {_branch(since.head), _branch(disk.read(self._file) or b"")}):
            self._repository.refs.sync(branch)
        disk.sync([self._file, self._index, self.git_dir])

    def detach(self, commit: str, tree: str) -> None:
        """For a worktree of our own in which nothing runs. No branch moves."""
        head = f"{commit}\n".encode()
        if disk.read(self._file) != head:
            self._write_head(head)
        for lock in ("index.lock", "HEAD.lock"):
            (self.git_dir / lock).unlink(missing_ok=True)
        if self._detached != (tree, self._index_stamp()):
            is_set = self._write_index(tree) or self._patch_index(tree) or self._index_holds(tree)
            if not is_set and self.git.maybe("read-tree", "--reset", tree) is None:
                self._index.unlink(missing_ok=True)
                self.git.run("read-tree", tree)
            self._detached = (tree, self._index_stamp())
        self._quit(but=())

    def note(self, index_copy: Path) -> HeadPosition:
        modified = None
        with suppress(FileNotFoundError), self._index.open("rb") as index:
            modified = os.fstat(index.fileno()).st_mtime_ns
            with index_copy.open("wb") as copy:
                shutil.copyfileobj(index, copy)
            disk.sync([index_copy, index_copy.parent])
        logged = len(disk.read(self._log) or b"")
        return HeadPosition(self._file.read_bytes(), self.commit(), modified, tuple(self.unfinished()), logged)

    def is_moved_by_hand(self, position: HeadPosition) -> bool:
        """Unless HEAD's log shows that only a step moved it, a person may have."""
        if position.logged is None or not self.moved_from(position):
            return False
        lines = (disk.read(self._log) or b"")[position.logged :].splitlines()
        names = {line.split(b" ", 2)[-1].partition(b" <")[0] for line in lines}
        return names != {STEP_COMMITTER.encode()}

    def commits_since(self, position: HeadPosition) -> list[str]:
        """The commits that `put_back` would take HEAD or its branch away from."""
        branch = _branch(position.head)
        tips = (self.commit(), self._repository.refs.read(branch) if branch else None)
        return [tip for tip in dict.fromkeys(tips) if tip and tip != position.commit]

    def moved_from(self, position: HeadPosition) -> str | None:
        """Where HEAD is now, if it or the branch that it was on has moved."""
        head = disk.read(self._file) or b""
        if head == position.head and not self.commits_since(position):
            return None
        name = printable(os.fsencode(_branch(head) or "no branch")).removeprefix("refs/heads/")
        return f"{(self.commit() or 'no commit')[:12]} on {name}"

    def is_restaged(self, index_copy: Path) -> bool:
        """A mere `git status` rewrites the index too, but leaves its entries as they were."""
        if self._is_copy(index_copy):
            return False
        listing = ("ls-files", "--stage", "-v", "-z")
        return self.git.maybe(*listing) != self.git.with_index(index_copy).maybe(*listing)

    def staged_tree(self, scratch: Path) -> str | None:
        """None while there are conflicts."""
        scratch.with_name(f"{scratch.name}.lock").unlink(missing_ok=True)
        scratch.write_bytes(disk.read(self._index) or b"")
        return self.git.with_index(scratch).maybe("write-tree")

    def put_back(self, position: HeadPosition, index_copy: Path) -> None:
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

    def _is_copy(self, index_copy: Path) -> bool:
        return disk.read(self._index) == disk.read(index_copy)

    def _write_head(self, head: bytes) -> None:
        if self._synced_head and self._synced_head == _stamp(self._file):
            # One short write within a sector is all or nothing too, and leaves no folder to sync.
            with open(os.open(self._file, os.O_WRONLY | os.O_NOFOLLOW), "wb", buffering=0) as file:
                file.write(head)
                os.fsync(file.fileno())
        else:
            disk.write(self._file, head)
        self._synced_head = _stamp(self._file)

    def _small_index(self, tree: str) -> tuple[index.PlainIndex, Entries] | None:
        """The index, and the tree's files. None if either is work for git."""
        if not self._trees or (files := self._trees.objects.files(tree)) is None:
            return None
        data = disk.read(self._index) or b""
        if not self._parsed or self._parsed.data != data:
            self._parsed = index.parsed(data, self._trees.objects.format)
        return (self._parsed, files) if self._parsed else None

    def _write_index(self, tree: str) -> bool:
        if not self._trees or not (small := self._small_index(tree)):
            return False
        if small[0].files == small[1]:
            return True
        if not (new := index.holding(*small, self._trees.objects.format)):
            return False
        # With the old date, git goes on doubting each file that was written in the same second as the index.
        modified, draft = self._index.stat().st_mtime_ns, self.git_dir / "index.lock"
        with draft.open("xb") as file:
            file.write(new.data)
        os.utime(draft, ns=(modified, modified))
        draft.replace(self._index)
        self._parsed = new
        return True

    def _index_holds(self, tree: str) -> bool:
        return bool(self._trees and index.holds(disk.read(self._index) or b"", tree, self._trees.objects.format))

    def _patch_index(self, tree: str) -> bool:
        """Spares reading every tree, if nobody has touched the index since we did and files were only edited."""
        if self._detached is None or self._detached[1] != self._index_stamp():
            return False
        changes = (self._trees or self._repository).objects.changes(self._detached[0], tree)
        edits = [(path, new) for path, old, new in changes if old and new]
        if len(edits) < len(changes):
            return False
        return not self.git.finish(("update-index", "-z", "--index-info"), index_info(edits))[0]

    def _quit(self, but: tuple[str, ...]) -> None:
        for name, command in _UNFINISHED.items():
            if name not in but and os.access(f"{self.git_dir}/{name}", os.F_OK):
                # `am` wants an identity even to quit.
                self.git.with_settings("user.name=Jumar", "user.email=jumar@localhost").run(command, "--quit")

    def _index_stamp(self) -> tuple[int, ...] | None:
        return _stamp(self._index)


def _stamp(file: Path) -> tuple[int, ...] | None:
    with suppress(FileNotFoundError):
        status = file.lstat()
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
    return None


def _branch(head: bytes) -> str | None:
    return os.fsdecode(head.removeprefix(b"ref:").strip()) if head.startswith(b"ref:") else None
