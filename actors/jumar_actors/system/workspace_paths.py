"""Where one Delivery's files and refs are, and the making and removing of its worktree. Blocking.

Admission and Custody both make the worktree with this, so that one which is made again is the same.
"""

import hashlib
import os
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from jumar_actors.git import config, disk, submodules
from jumar_actors.git.held import HeldBack
from jumar_actors.git.hold import WorktreeHold, WorktreeHolder
from jumar_actors.git.private import PrivateGit
from jumar_actors.git.program import Git
from jumar_actors.git.raw import spare_first_reading
from jumar_actors.git.repository import Repository, git_dir_of
from jumar_actors.git.store import PrivateStore
from jumar_actors.git.worktrees import LinkedWorktree, copy_ignored, fetch_files, fill_large_files
from jumar_actors.language import globs
from jumar_actors.storage.files import remove_for_good, remove_tree
from jumar_actors.system import reaper
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Manifest, environments_folder
from jumar_schemas.errors import Refused
from jumar_schemas.wording import how_to

CLONES = "clones"


class WorkspacePaths:
    def __init__(self, home: Path, manifest: Manifest, environment: Environment) -> None:
        assert manifest.workspace
        self.workspace = workspace = manifest.workspace
        self.delivery = manifest.delivery
        self.home = home.resolve()
        self.root = Path(workspace.worktree)
        self._tag = hashlib.sha256(f"{manifest.delivery} {manifest.nonce}".encode()).hexdigest()[:12]
        self._name = f"{manifest.delivery}-{self._tag}"
        self.private = self.home / "custody" / self._name
        self.mark = f"JUMAR_GIT_{self._tag}"
        self.refs = f"refs/jumar/{manifest.delivery}"
        self.kept_refs = f"{self.refs}/kept/{self._tag[:6]}"
        self.kept_folder = self.home / "kept" / self._name
        self.dropped_folder = self.kept_folder / "dropped"
        """Copies of the git-ignored source files that accepted steps left."""
        self.savepoints_ref = f"{self.refs}/savepoints-{self._tag}"
        self.saved_ref = f"{self.refs}/saved-{self._tag}"
        """Outlives retirement, for forks and diffs: what `commit: false` saved, and all that a fork inherits."""

        self.isolated_folder = self.home / "isolated" / self._name
        """Has a folder for each isolated workspace that is open."""
        self.all_isolated_refs = f"{self.refs}/isolated/{self._tag[:6]}"
        self.isolated_refs = f"{self.all_isolated_refs}/{workspace.id}"
        self.environments = Path(environments_folder(str(self.home), manifest))
        if workspace.isolation:
            self.private = self.root.parent / "custody"
            self.mark += f"_{workspace.id}"
            self.kept_refs, self.saved_ref = f"{self.isolated_refs}/kept-", f"{self.isolated_refs}/saved"
            self.savepoints_ref += f"-{workspace.id}"
            self.kept_folder /= workspace.id
            self.dropped_folder = self.kept_folder / "dropped"

        self.is_from_cache = Path(workspace.repo).parent == self.home / CLONES
        """The repository is a worker's copy of a remote, and has no file checked out."""

        common_dir = Path(workspace.common_dir)
        self._users_git_dir = git_dir_of(Path(workspace.repo), common_dir)
        self.environment = environment.of(manifest)
        inherited = self.environment.for_child()
        self.users = Repository(common_dir, {**inherited, self.mark: "1"})
        self.repository = self.users
        """Where commits and refs go: the user's, or for an isolated workspace one that holds them back."""
        self.held: list[HeldBack] = []
        for name in workspace.isolation:
            self.repository = HeldBack(self.isolated_folder / name / "held", self.repository)
            self.held.append(self.repository)
        self.attempts_file = self.repository.common_dir / f"jumar-attempts-{self._tag}"
        self.hold = WorktreeHold(common_dir, self.root)
        self.holder = WorktreeHolder(manifest.delivery, bytes(self.home), bytes(self.private))
        self._linked = LinkedWorktree(self.users, f"jumar-{self._tag}{workspace.id}")
        self._unfinished = self.root.with_name(f".{self.root.name}.unfinished")
        self.store = PrivateStore(self.private / "git", self.repository)
        """Has the raw files. Steps never see it."""
        own = PrivateGit(
            self.private / "workspace.git", self.users, Path(workspace.repo), self._users_git_dir, self.repository
        )
        self.own = None if workspace.in_place else own
        self.git_dir = self.own.git_dir if self.own else self._users_git_dir
        self.synced = disk.SyncedFolders()

    def close(self) -> None:
        for each in (self.users, *self.held, self.store, self.own and self.own.repository):
            if each:
                each.close()

    def adding_git(self) -> Git:
        """Filters the worktree's files by the user's settings, and stores them in the home."""
        git_dir = self._users_git_dir if self._users_git_dir.exists() else self.users.common_dir
        return self.store.git.at(git_dir, self.root).with_settings(*(self.own.own_filters() if self.own else ()))

    def looking_git(self) -> Git:
        """Sees the worktree as a step does, even one of Jumar 0.1 that has not been resumed."""
        return self.users.git.at(self._linked.git_dir if self._is_linked() else self.git_dir, self.root)

    def kept_ref(self, key: str) -> str:
        """The name depends only on the key, so a second try after a crash finds what the first one kept."""
        return self.kept_refs + hashlib.sha256(f"{self._tag} {key}".encode()).hexdigest()[:10]

    def has_worktree(self) -> bool:
        return self.root.is_dir() and not self.root.is_symlink()

    def has_repository(self) -> bool:
        """One that lacks the base is another repository in the same place."""
        with closing(self.users) as repository:
            return repository.exists() and repository.objects.has(self.workspace.base)

    def require_repository(self) -> None:
        if not self.has_repository():
            raise Refused(
                "repository_missing",
                f"The repository of {self.delivery} is gone from {self.workspace.common_dir}, "
                f"or no longer has the commit {self.workspace.base[:12]}. "
                f"Put it back and resume, or give up with: {how_to('cancel', self.delivery)}",
            )

    def reap(self) -> None:
        """Git runs in a session of its own, so it outlives an owner that was killed."""
        reaper.reap([reaper.Trace(self.mark)])

    def make_private_folder(self) -> None:
        self.private.mkdir(parents=True, exist_ok=True, mode=0o700)
        for store in (*self.held[-1:], self.store):
            store.make()
        disk.sync(disk.with_folders([self.private.parent], self.home))

    def make_worktree(self, commit: str) -> None:
        """It is built under another name and then renamed, so a worktree that exists is complete."""
        if self._unfinished.exists():
            self.reap()
        self.remove_worktree()
        try:
            self._make_own(commit)
            self._unfinished.mkdir(parents=True)
            self.check_out(commit, self._unfinished)
            self._copy_ignored()
            self._unfinished.rename(self.root)
            disk.sync([self.root.parent, self.home])
        except BaseException:
            self.remove_worktree()
            raise

    def check_out(self, commit: str, folder: Path) -> None:
        assert self.own
        fetch_files(self.users, commit)
        (folder / ".git").write_bytes(self.own.link)
        for name in ("index", "index.lock"):
            (self.git_dir / name).unlink(missing_ok=True)
        if disk.read(self.git_dir / "HEAD") != (head := f"{commit}\n".encode()):
            disk.write(self.git_dir / "HEAD", head)
        git = self.users.git.at(self.git_dir, folder)
        git.run("read-tree", "--reset", "-u", commit)
        fill_large_files(git, self.git_dir)
        if folder == self._unfinished:
            spare_first_reading(self.store, git)
        if self.is_from_cache:
            submodules.clone(git, self.git_dir)
            self.own.accept()  # git has noted their URLs in the settings
        else:
            submodules.fill(git, self.git_dir, Path(self.workspace.repo))

    def remove_worktree(self) -> None:
        """It is renamed first, so a worktree that exists is complete."""
        remove_tree(self._unfinished)
        if os.path.lexists(self.root):
            self.root.rename(self._unfinished)
            _remove_quickly(self._unfinished)
        disk.sync([self.root.parent])
        self._linked.unregister()

    def remove_private_folder(self) -> None:
        _remove_quickly(self.store.common_dir / "objects")
        _remove_quickly(self.private / "workspace.git")
        remove_for_good(self.private)

    def repair_link(self, commit: str) -> Path | None:
        """Write the worktree's `.git` file again. If a repository had replaced it, gives where that was moved."""
        if self.own:
            self._make_own(commit)
        link, moved = self.root / ".git", None
        wanted = b"gitdir: " + bytes(self.git_dir) + b"\n"
        if self.workspace.in_place and (os.path.lexists(link) or self.git_dir == link):
            return None
        if link.is_symlink() or disk.read(link) != wanted:
            if link.is_dir() and not link.is_symlink():
                moved = self.move_aside(b".git")
            link.unlink(missing_ok=True)
            link.write_bytes(wanted)
        if self.own and self._linked.exists():
            disk.sync([link, self.root])
            self._linked.move_submodules(self.git_dir)
            self._linked.unregister()
        return moved

    def move_aside(self, path: bytes) -> Path:
        """Into the home, where it outlives retirement."""
        self.kept_folder.mkdir(parents=True, exist_ok=True)
        target = Path(tempfile.mkdtemp(prefix="", dir=self.kept_folder), os.fsdecode(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.root / os.fsdecode(path), target)
        return target

    def _is_linked(self) -> bool:
        return bool(self.own and not self.own.exists() and (self._linked.git_dir / "HEAD").exists())

    def _make_own(self, commit: str) -> None:
        assert self.own
        if not self.own.exists():
            self.make_private_folder()
            self.own.make(commit, self._linked.git_dir if self._is_linked() else None)

    def _copy_ignored(self) -> None:
        source, matches = Path(self.workspace.repo), globs.matcher(self.workspace.copy)
        git = self.users.git.at(self._users_git_dir, source)
        if self.workspace.copy:
            copy_ignored(
                git, self._unfinished, lambda name: matches(name) and not (source / name).is_relative_to(self.home)
            )
        # Husky's hooks are in a folder of the checkout that git ignores.
        hooks = source.is_dir() and config.of(git).get("core.hookspath")
        if hooks and not os.path.isabs(hooks) and source in (source / hooks).resolve().parents:
            copy_ignored(git, self._unfinished, bool, hooks)


def _remove_quickly(folder: Path) -> None:
    if not folder.is_symlink():
        with suppress(OSError):  # the next line tries harder
            disk.side_by_side(remove_tree, folder.iterdir())
    remove_tree(folder)
