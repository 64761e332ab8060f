"""A worktree's files exactly as they lie on disk.

They are scanned and restored through a git folder of our own. It borrows the repository's objects and nothing else, so
no filter, setting or index flag, whether a person's or a step's, changes what is seen. A repository within the
worktree, a submodule too, counts as a plain folder. A small worktree is scanned by a `Walker`, for the same answer.
"""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jumar_actors.git import attributes, config, disk, index, loose
from jumar_actors.git.objects import MAX_LISTED, FileEntry, TreeChange, index_info
from jumar_actors.git.program import BIG_FILE, Git, joined, records
from jumar_actors.git.repository import Repository
from jumar_actors.git.store import PrivateStore
from jumar_actors.git.walk import MANY_FILES, Unusual, Walker
from jumar_schemas.errors import Refused

_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"
_FILE_SYSTEM_TRAITS = ("filemode", "symlinks", "ignorecase", "precomposeunicode", "sharedrepository")
_STATUS = ("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all")


class Scan(NamedTuple):
    tree: str
    changes: list[TreeChange]
    """From the tree that the scan started at."""
    ignored: set[bytes]
    """A folder's name ends in a slash."""
    left: set[bytes]
    """New paths that git does not ignore, but that the caller said to leave."""
    repositories: set[bytes]
    """Each `.git` below the top, but for those in folders that are ignored or left."""


class RawFiles:
    def __init__(self, store: PrivateStore, worktree: Path, excludes: bytes, mark: str) -> None:
        """Only one may use the store at a time. Of what an earlier one left, only the index's timestamps count."""
        self._objects = store.objects
        self._root = bytes(worktree.resolve()) + b"/"
        self._git_dir = store.common_dir
        self._worktree = worktree
        self._excludes = excludes
        self._env = {"PATH": store.git.env.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", mark: "1"}
        self._traits = traits = _traits(store.lender)
        self._walker = None
        if traits.get("filemode", "true") == traits.get("symlinks", "true") == "true":
            is_exact = traits.get("ignorecase", "false") == traits.get("precomposeunicode", "false") == "false"
            self._walker = Walker(self._objects, self._root, excludes, self._ignored, has_exact_names=is_exact)
        self._synced = disk.SyncedFolders()
        self._start = ""
        self._is_index_behind = True
        """Git has not yet been told of the latest `start_at`."""
        self._base = self._indexed = ""
        self._folders: set[bytes] | None = None
        self._deleted: list[bytes] = []
        self._was_widened = False
        self._only_edited = False
        """The latest scan found no path added or removed, so its tree has the base's folders."""

    def start_at(self, commit: str) -> None:
        """Have scans compare with this commit's tree. Call it before each scan."""
        self._start, self._is_index_behind = commit, True

    @cached_property
    def _git(self) -> Git:
        git_dir = self._git_dir
        (git_dir / "info").mkdir(exist_ok=True)
        (git_dir / "index.lock").unlink(missing_ok=True)
        (git_dir / "config").write_text(
            f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {self._objects.format}\n"
        )
        (git_dir / "HEAD").write_text(f"{self._start}\n")
        (git_dir / "info/attributes").write_text(_NO_CONVERSION)
        (git_dir / "info/exclude").write_bytes(self._excludes)
        settings = ("core.protectNTFS=false", *(f"core.{name}={value}" for name, value in self._traits.items()))
        return Git(self._worktree, self._env).at(git_dir, self._worktree).with_settings(*settings)

    def _catch_up(self, scan: Scan | None = None) -> None:
        """Have the index hold the start, and what a walk has found since."""
        if not self._is_index_behind:
            return
        self._is_index_behind, commit = False, self._start
        self._distrust_recent()
        tree = self._objects.tree_of(commit)
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        if tree != self._base:
            is_same_shape = tree == self._indexed and self._only_edited
            self._base, self._folders, self._deleted = tree, self._folders if is_same_shape else None, []
            self._only_edited = False
            self._reset_index()
        elif self._was_widened:
            self._reset_index()
        self._was_widened = False
        if scan and scan.tree != self._indexed:
            self._git.run("read-tree", "--reset", scan.tree)
            self._indexed = scan.tree
        if scan:  # or a rollback would write every file again
            self._git.finish(("update-index", "-q", "--refresh"))

    def track(self, entries: Mapping[bytes, FileEntry]) -> None:
        """Have the next scan take exactly these as the files that git tracks."""
        self._catch_up()
        (self._git_dir / "index").unlink(missing_ok=True)
        self._git.run("update-index", "-z", "--index-info", stdin=index_info(entries.items()))
        self._indexed = ""

    def scan(self, leave: Callable[[bytes], bool], *, first: bool = False) -> Scan:
        """Store what changed. A new path is left out if it is ignored, or if `leave` says so.

        After the `first` scan, a new `.gitignore` in a tracked folder counts even if it hides itself.
        """
        if self._walker and self._is_index_behind:
            with suppress(Unusual, OSError):
                return Scan(*self._walker.scan(self._objects.tree_of(self._start), leave, first=first), set())
        self._catch_up()
        differing, new, ignored, opened = self._status(leave)
        left = set(filter(leave, new))
        # A tracked file that an earlier scan found deleted is tracked again when it is back, even if it is ignored.
        touched = differing.union(new - left, filter(self._is_file, self._deleted))
        if not first:
            hidden = {path for path in ignored if _is_ignore_file(path) and not leave(path)}
            hidden = {path for path in hidden if os.path.dirname(path) in self._tracked_folders()}
            touched, ignored = touched | hidden, ignored - hidden
            if self._indexed != self._base and any(map(_is_ignore_file, touched)):
                # What an earlier scan took in may be ignored by now.
                self._reset_index()
                return self.scan(leave)
        if touched or not self._indexed:
            self._stage(touched)
        changes = self._objects.changes(self._base, self._indexed)
        self._deleted = [change.path for change in changes if not change.new]
        self._only_edited = all(change.old and change.new for change in changes)
        folders = opened.union(self._tracked_folders(), *(folders_of(c.path) for c in changes if not c.old))
        repositories = {folder + b"/.git" for folder in folders if folder and self._has_repository(folder)}
        return Scan(self._indexed, changes, ignored, left, repositories)

    def widen(self, scan: Scan, paths: set[bytes]) -> Scan:
        """The latest scan, with these files too, though they are ignored or left."""
        if not (paths := set(filter(self._is_file, paths)) - {change.path for change in scan.changes}):
            return scan
        self._catch_up(scan)
        self._was_widened, self._only_edited = True, False
        self._stage(paths)
        changes = self._objects.changes(self._base, self._indexed)
        return Scan(self._indexed, changes, scan.ignored - paths, scan.left - paths, scan.repositories)

    def roll_back(self, scan: Scan) -> None:
        """Undo what the latest scan found."""
        self._catch_up(scan)
        self._git.run("read-tree", "--reset", "-u", self._base)
        self._indexed, self._deleted = self._base, []
        self.sync(scan)

    def sync(self, scan: Scan) -> None:
        top = self._worktree
        files = {top / os.fsdecode(change.path) for change in scan.changes}
        self._synced.sync(files, if_changed=disk.with_folders(files, top) - files)

    def _ignored(self, paths: list[bytes]) -> set[bytes]:
        # The dot keeps a name that starts with a colon from being read as a pathspec's magic.
        asked = joined(b"./" + path for path in paths)
        code, output, _ = self._git.finish(("check-ignore", "--no-index", "-z", "--stdin"), asked)
        if code not in (0, 1):
            raise Unusual
        return {path[2:] for path in records(output)}

    def _status(self, leave: Callable[[bytes], bool]) -> tuple[set[bytes], set[bytes], set[bytes], set[bytes]]:
        opened: set[bytes] = set()
        while True:
            differing: set[bytes] = set()
            new: set[bytes] = set()
            ignored: set[bytes] = set()
            for record in records(self._git.run(*_STATUS)):
                if (state := record[1:2]) != b" ":
                    {b"?": new, b"!": ignored}.get(state, differing).add(record[3:])
            closed = {path[:-1] for path in new if path.endswith(b"/") and not leave(path)}
            closed = closed.union(filter(self._has_repository, differing)) - opened
            if not closed:
                return differing, new, ignored, opened
            # Git looks into another repository only if the index has a path there. This one is then found deleted.
            stand_in = FileEntry(0o100644, self._base)
            paths = ((folder + b"/.jumar-stand-in", stand_in) for folder in closed)
            self._git.run("update-index", "-z", "--index-info", stdin=index_info(paths))
            opened |= closed

    def _stage(self, paths: set[bytes]) -> None:
        present = set(filter(self._is_file, paths))
        if gone := paths - present:
            self._git.run("update-index", "-z", "--force-remove", "--stdin", stdin=joined(sorted(gone)))
        for file in (self._root + path for path in present):
            with suppress(OSError):  # git would put it in a pack, which cannot be handed on by a link
                if os.lstat(file).st_size > BIG_FILE:
                    name = loose.name_of(loose.blob_parts(file), self._objects.format)
                    self._objects.add_blob(name, loose.blob_parts(file))
        if present:
            git = self._git.with_settings("core.fsyncMethod=batch") if len(present) > MANY_FILES else self._git
            git.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=joined(sorted(present)))
        self._indexed = self._git.line("write-tree")

    def _distrust_recent(self) -> None:
        """Have git read again each file that got an older date, as from `cp -p`, in the second of the last scan.

        Git compares whole seconds, and doubts only a file whose modification time is that second. A second copy within
        it changes nothing else that git looks at. The entries are found by the layout in gitformat-index(5).
        """
        file = self._git_dir / "index"
        if not (data := disk.read(file)):
            return
        second = re.escape((file.stat().st_mtime_ns // 10**9 % 2**32).to_bytes(4))
        id_size = b"32" if self._objects.format == "sha256" else b"20"
        entry = rb"%b.{4}(?!%b).{16}\0\0(\x81\xa4|\x81\xed|\xa0\0).{12}(.{%b})..([^\0]+)" % (second, second, id_size)
        recent = [
            (path, FileEntry(int.from_bytes(mode), name.hex())) for mode, name, path in re.findall(entry, data, re.S)
        ]
        if recent:  # it fails on a torn index, which is then made anew
            self._git.finish(("update-index", "-z", "--index-info"), index_info(recent))

    def _reset_index(self) -> None:
        if not self._indexed and index.holds(
            disk.read(self._git_dir / "index") or b"", self._base, self._objects.format
        ):
            self._indexed = self._base
        if self._indexed != self._base:
            try:
                self._git.run("read-tree", "--reset", self._base)
            except Refused:  # a loss of power can leave the index torn
                (self._git_dir / "index").unlink(missing_ok=True)
                self._git.run("read-tree", self._base)
            self._indexed = self._base

    def _tracked_folders(self) -> set[bytes]:
        if self._folders is None:
            self._folders = {b"", *records(self._git.run("ls-tree", "-r", "-d", "-z", "--name-only", self._base))}
        return self._folders

    def _is_file(self, path: bytes) -> bool:
        try:
            mode = os.lstat(self._root + path).st_mode
        except OSError:
            return False
        return (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) and self._is_direct(os.path.dirname(path))

    def _has_repository(self, folder: bytes) -> bool:
        return os.access(self._root + folder + b"/.git", os.F_OK) and self._is_direct(folder)

    def _is_direct(self, folder: bytes) -> bool:
        """Whether no link lies on the way to it."""
        return not any(os.path.islink(self._root + step) for step in folders_of(folder + b"/"))


def spare_first_reading(store: PrivateStore, git: Git) -> None:
    """After a large checkout by this git. If it changed no bytes, its index spares the first scan every file."""
    source, target = Path(git.env["GIT_DIR"], "index"), store.common_dir / "index"
    with source.open("rb") as file:
        version, count = file.read(8), int.from_bytes(file.read(4))
    if version == index.VERSION_2 and count > MAX_LISTED and attributes.checks_out_unchanged(git):
        shutil.copy2(source, target)


def folders_of(path: bytes) -> Iterable[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def _is_ignore_file(path: bytes) -> bool:
    return os.path.basename(path) == b".gitignore"


def _traits(repository: Repository) -> dict[str, str]:
    settings = config.of(repository.git)
    traits = {name: value for name in _FILE_SYSTEM_TRAITS if (value := settings.get(f"core.{name}"))}
    if traits.get("filemode", "true") != "true":
        # People also turn this off by choice, and a restore must not lose a mode for that.
        with tempfile.NamedTemporaryFile(dir=repository.common_dir, prefix="jumar-") as probe:
            keeps = not os.stat(probe.name).st_mode & stat.S_IXUSR and _keeps_modes(probe.name)
        traits["filemode"] = "true" if keeps else "false"
    return traits


def _keeps_modes(file: str) -> bool:
    try:
        os.chmod(file, stat.S_IRWXU)
    except OSError:
        return False
    return bool(os.stat(file).st_mode & stat.S_IXUSR)
