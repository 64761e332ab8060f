"""The git work for one Delivery's files. Blocking, and one call at a time.

Each method can be cut short anywhere and run again.
"""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from jumar_actors.custody import baseline, ignored, leaks, scope
from jumar_actors.custody.backups import Backup, copy_files
from jumar_actors.custody.confinement import are_leavings
from jumar_actors.custody.facts import BaselineRecord, HiddenSources
from jumar_actors.custody.heads import Heads, HeadsBefore
from jumar_actors.custody.ignored_copies import IgnoredCopies
from jumar_actors.custody.saving import Saving
from jumar_actors.git import disk, submodules
from jumar_actors.git.objects import FileEntry
from jumar_actors.git.program import failure
from jumar_actors.git.raw import RawFiles, Scan
from jumar_actors.language.rules import merges
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Observed, Restore, Restored, Save, Saved, Violation
from jumar_schemas.workspace import ARTIFACT_FOLDER, Savepoint, Scope

MAX_RESTORE_ROUNDS = 20
"""Each round can bring back an ignore file, and so show files that it had hidden."""


class WorktreeOps:
    def __init__(self, paths: WorkspacePaths) -> None:
        self.paths = paths
        self.record: BaselineRecord | None = None
        self.exempt: frozenset[bytes] = frozenset()
        """Paths that were ignored at a savepoint. While they exist they are neither saved nor deleted."""
        self.aside = paths.private / "aside"
        """Has ignored files of the worktree while a test must not see them."""
        self.hidden = HiddenSources()
        self.before: HeadsBefore | None = None
        self.notices: list[str] = []
        self._heads = Heads(paths)
        self._saving = Saving(paths, self._heads)
        self._raw: RawFiles | None = None
        self._turn: bytes | None = None
        self._left_by_agent: dict[str, Scan] = {}
        """By attempt: the scan that `find_hidden` made in the latest call."""
        self._just_left: dict[str, Scan] = {}
        """The same, of the call before this one. A Gate makes a call before it runs, so no program has run since."""
        self._patterns = [*paths.workspace.scratch, "__pycache__/", f"/{ARTIFACT_FOLDER}/"]
        if paths.home.is_relative_to(paths.root):
            self._patterns.append("/" + re.sub(r"([\\*?\[ ])", r"\\\1", str(paths.home.relative_to(paths.root))) + "/")
        self._scratch = scope.matcher(self._patterns)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wraps each call. Caches and stale locks are dropped if another process ran since, or the last call failed."""
        paths, turn = self.paths, f"{self.paths.private}/turn"
        self._just_left, self._left_by_agent = self._left_by_agent, {}
        try:
            if (last := disk.read(turn)) != self._turn or last is None:
                if last is not None:
                    paths.reap()
                paths.repository.unlock_below(paths.refs)
                paths.make_private_folder()
                paths.store.unlock_below("refs")
                self._raw, self._just_left, self._turn = None, {}, secrets.token_bytes(8)
                Path(turn).write_bytes(self._turn)
            yield
        except BaseException:
            self._turn = None
            raise
        finally:
            paths.close()

    def baseline(self) -> BaselineRecord:
        paths, base = self.paths, self.paths.workspace.first_commit
        if not paths.has_worktree():
            self._rebuild(base)
        self._repair_link(base)
        excludes = paths.repository.excludes(paths.root) + os.fsencode("\n".join(self._patterns)) + b"\n"
        self._raw = RawFiles(paths.store, paths.root, excludes, paths.mark)
        savepoint, scan, folders = baseline.take(paths, self._heads, self._raw, self.is_scratch, self.notices)
        self.exempt = frozenset(scan.ignored | scan.left | scan.repositories | self._ignored_sources(scan, wide=True))
        return BaselineRecord(savepoint, excludes, folders)

    def begin(self, attempt: str) -> None:
        paths = self.paths
        if paths.own and paths.own.exists():
            paths.own.follow()
        if not paths.own:
            IgnoredCopies(paths).take([path for path in self.exempt if not self.is_scratch(path)])
        if not paths.own or self._submodules:
            self._heads.forget_all_but(self.before)
            self.before = self._heads.note(
                attempt, [path for path in self._submodules if path + b".git" in self.exempt]
            )

    def diff(self, savepoint: Savepoint, allowed: Scope, is_mid_attempt: bool) -> Observed:
        if not self.paths.has_worktree():
            return Observed(None, violation=scope.GONE)
        scan = self.scan(savepoint)
        if is_mid_attempt:
            self.hidden = replace(self.hidden, new=self.hidden.new | self.new_sources(scan, wide=True))
        if not scan.changes:
            may_come_back = self.exempt if is_mid_attempt else frozenset()  # a rollback puts deleted ones back
            self._exempt_ignored(scan)
            self.exempt |= may_come_back
        changed = [change.path for change in scan.changes]
        moved = self._heads.own.moved_from(self.before.own) if self.before and self.before.own else None
        return Observed(scan.tree, scope.printable(changed), self._violation(changed, allowed), moved)

    def find_hidden(self, attempt: str, savepoint: Savepoint) -> tuple[str, ...]:
        if not self.paths.has_worktree():
            return ()
        self.hidden = replace(self.hidden, counted=frozenset())
        new = self.new_sources(scan := self.scan(savepoint))
        self._left_by_agent = {} if new else {attempt: scan}
        visit = address.parent(attempt)
        told = {key: paths for key, paths in self.hidden.told.items() if address.parent(key) == visit}
        untold = sorted(new.difference(*(paths for key, paths in told.items() if key != attempt)))
        # In place the user may have written them, so they are never rolled back, and committed only if added by force.
        counted = new if self.paths.own else frozenset()
        self.hidden = HiddenSources(told | {attempt: tuple(untold)} if untold else told, counted, self.hidden.new | new)
        return scope.printable(untold)

    def drop_leavings(self, attempt: str, savepoint: Savepoint) -> None:
        if not self.paths.has_worktree() or self._heads.committed_by_hand(self.before):
            return
        backup = Backup(self.paths, f"leavings {attempt}", f"Left by {attempt}", savepoint.head, by_hand=True)
        for _ in range(MAX_RESTORE_ROUNDS):
            if not are_leavings((scan := self.scan(savepoint)).changes):
                break
            if not self.paths.own:  # in place they may be the user's
                backup.add_files(scan, savepoint.tree, self._submodules)
                self.notices.append(f"New files of a read-only step were removed. They are kept at {backup.ref}")
            self._files().roll_back(scan)

    def undo_build(self, files: str, savepoint: Savepoint) -> None:
        """Go back to the tree `files`. A build that ran again may have rewritten a lock file, for one."""
        if self.scan(savepoint).tree != files:
            scan = self.scan(replace(savepoint, id=self.paths.store.objects.commit(files, [], "Before a build")))
            backup = Backup(self.paths, f"build {scan.tree}", "Changed by a build", savepoint.head, by_hand=True)
            backup.add_files(scan, savepoint.tree, self._submodules)
            self._files().roll_back(scan)
            names = scope.listing([change.path for change in scan.changes])
            self.notices.append(
                f"A build that ran again changed files that git does not ignore: {names}. They were put back. "
                f"Its changes are kept at {backup.ref}"
            )

    def save(self, order: Save, savepoint: Savepoint) -> Saved | Violation:
        paths, authority = self.paths, order.capability.authority
        if not paths.has_worktree():
            return Violation(scope.GONE)
        scan = self._just_left.get(authority.attempt) or self.scan(savepoint)
        changed = [change.path for change in scan.changes]
        if order.expect not in (None, scan.tree):
            since = scope.listing([each.path for each in paths.store.objects.changes(order.expect or "", scan.tree)])
            return Violation(f"These files changed while the Gates ran, and a Gate must change nothing: {since}.")
        if order.kind != "edits":
            judged = [path for path in changed if order.kind == "step" or not scope.is_within(path, self._submodules)]
            if why := self._violation(judged, authority.scope):
                return Violation(why)
            if violation := self._saving.violation(order, savepoint, scan, self.before):
                return violation
        allowed = (("**",),) if order.kind == "edits" else authority.scope
        draft = self._saving.draft(savepoint, scan, self._submodules, self.before, allowed)
        left_open = draft.merge.conflicts if draft.merge and order.must_resolve else ()
        if why := merges.left_open(left_open, allowed, in_place=not paths.own):
            return Violation(why, "unfinished_merge")
        if draft.links and paths.own:
            self._move_submodules(draft.links)
            scan = self.scan(savepoint)
        if scan.changes:
            self._files().sync(scan)
        self._saving.sync_unsaved(scan)
        saved = self._saving.finish(savepoint, draft, scan.tree, order.message, order.commits_earlier)
        if saved.merge and saved.merge.conflicts and saved.merge != savepoint.merge and allowed:
            left = scope.listing(saved.merge.conflicts)
            self.notices.append(f"Nothing is committed until a step resolves the conflicts in: {left}")
        if order.kind == "step":
            self._move_repositories_aside(scan)
        else:
            self.exempt |= scan.repositories
        backup = Backup(paths, f"save {authority.attempt}", f"Made with git during {authority.attempt}", saved.head)
        self._tell_of_unignored(scan)
        if order.kind != "setup":
            self._copy_and_tell(self.new_sources(scan), paths.dropped_folder)
        if authority.scope:
            self._copy_and_tell(self.new_sources(scan, wide=True) - self.new_sources(scan), backup.folder)
        self.hidden = HiddenSources()
        self._exempt_ignored(scan)
        if paths.own:
            paths.own.accept()
        self._put_heads_back(backup, saved, self.before if order.kind == "step" else None)
        self._check_ignored_copies(put_back=False)
        if backup.ref:
            self.notices.append(
                "The step's own git commands moved HEAD or the index. Its files were judged as any others, and the "
                f"commits that it made are kept at {backup.ref}"
            )
        return Saved(saved, scope.printable(changed))

    def restore(self, order: Restore) -> Restored:
        paths, savepoint, key = self.paths, order.savepoint, f"restore {order.key}"
        backup = Backup(paths, key, order.why, savepoint.head, by_hand=order.cause != "rejected")
        # Noted on disk, since a second try finds the worktree there and must still say that it is new.
        note = paths.private / "rebuilt"
        if was_gone := not paths.has_worktree():
            disk.write(note, key.encode())
            self._rebuild(savepoint.head)
        rebuilt = disk.read(note) == key.encode()
        self._repair_link(savepoint.head)
        if paths.own:
            paths.own.roll_back_settings()
        elif order.cause != "ordered":
            savepoint = self._adopt_commits(savepoint)
        for _ in range(MAX_RESTORE_ROUNDS):
            scan = self.scan(savepoint)
            if was_gone:
                self.exempt |= scan.repositories
            self._move_repositories_aside(scan)
            if not scan.changes and paths.own and order.cause == "rejected":
                # Or a later step could pass on an ignored source file that the result will lack.
                self.hidden = replace(self.hidden, counted=self.new_sources(scan))
                scan = self._files().widen(scan, set(self.hidden.counted))
            if not scan.changes:
                break
            if not was_gone:
                if order.cause == "rejected" and leaks.blank(paths, savepoint, scan):
                    scan = self._files().widen(self.scan(savepoint), set(self.hidden.counted))
                backup.add_files(scan, savepoint.tree, self._submodules, self.hidden.counted)
            self._files().roll_back(scan)
        else:
            raise failure(f"These files keep changing: {scope.listing([change.path for change in scan.changes])}")
        for folder in (paths.root / os.fsdecode(path) for path in self._submodules if rebuilt):
            if not (folder / ".git").exists():  # `setup` cannot clone into a folder that has files
                remove_tree(folder)
        tips = paths.own.tips(accepted_too=False) if paths.own else ()
        self._put_heads_back(
            backup, savepoint, None if rebuilt else self.before, tips, ordered=order.cause == "ordered"
        )
        if paths.own:
            paths.own.roll_back()
        self._check_ignored_copies(put_back=True)
        self._tell_of_copies(backup)
        self.hidden = replace(self.hidden, counted=frozenset())
        return Restored(backup.ref, rebuilt, None if savepoint == order.savepoint else savepoint)

    def keep_leftovers(self, savepoint: Savepoint | None) -> str | None:
        """Keep whatever the worktree has beyond the savepoint, and roll nothing back."""
        paths = self.paths
        if paths.has_worktree() and not self.record and not paths.workspace.in_place:
            self.record = self.baseline()
        if self.record is None:
            return None
        savepoint = savepoint or self.record.baseline
        backup = Backup(paths, "end", f"Left in the worktree at the end of {paths.delivery}", savepoint.head)
        made = Backup(paths, "made", f"Made with git during {paths.delivery}, and not published", savepoint.head)
        if savepoint.merge and savepoint.merge.conflicts:
            made.add_tree(savepoint.tree)
        if paths.has_worktree():
            scan = self.scan(savepoint)
            if paths.own and leaks.blank(paths, savepoint, scan):
                scan = self.scan(savepoint)
            if scan.changes:
                backup.add_files(scan, savepoint.tree, self._submodules, self.hidden.counted)
                self._tell_of_copies(backup)
            self._check_ignored_copies(put_back=False)
            if paths.own:
                self._tell_of_unignored(scan)
                self._copy_and_tell(self.new_sources(scan), backup.folder)
                self.hidden = replace(self.hidden, new=frozenset())
                self._exempt_ignored(scan)
                self._move_repositories_aside(scan)
                backup.add_commits(self._heads.displaced(savepoint, None, paths.own.tips(accepted_too=False)))
                made.add_commits(self._heads.displaced(savepoint, None, paths.own.tips(accepted_too=True)))
        return backup.ref or made.ref

    @property
    def _submodules(self) -> tuple[bytes, ...]:
        return self.record.submodules if self.record else ()

    def _files(self) -> RawFiles:
        assert self.record
        paths = self.paths
        self._raw = self._raw or RawFiles(paths.store, paths.root, self.record.excludes, paths.mark)
        return self._raw

    def scan(self, savepoint: Savepoint) -> Scan:
        def is_outside_custody(path: bytes) -> bool:
            return scope.is_within(path, self.exempt) or self.is_scratch(path)

        self._repair_link(savepoint.head)
        self._files().start_at(savepoint.id)
        scan = self._files().scan(is_outside_custody)
        # What `git add --force` or a merge has made a tracked file.
        staged = self._heads.staged(savepoint, self.before) if scan.ignored else {}
        added = {path for path, each in staged.items() if each.status == b"A" and scope.is_within(path, scan.ignored)}
        added = {path for path in added if path in self.hidden.new or not is_outside_custody(path)}
        return self._files().widen(scan, added | self.hidden.counted)

    def _violation(self, changed: Sequence[bytes], allowed: Scope) -> str | None:
        theirs = self._heads.committed_by_hand(self.before)
        return scope.violation([path for path in changed if path not in theirs], allowed, self._submodules)

    def _adopt_commits(self, savepoint: Savepoint) -> Savepoint:
        """In place: the savepoint with what a person has committed since, which a rollback must leave."""
        if not (theirs := self._heads.committed_by_hand(self.before)):
            return savepoint
        scan = self.scan(savepoint)
        changes = [change for change in scan.changes if change.path in theirs]
        files = self.paths.store.objects.overlay(savepoint.files, {change.path: change.new for change in changes})
        part = scan._replace(tree=files, changes=changes)
        draft = self._saving.draft(savepoint, part, self._submodules, None, ())
        return self._saving.finish(savepoint, draft, files, "Edits made by hand", False)

    def _move_submodules(self, links: dict[bytes, FileEntry | None]) -> None:
        for path, entry in links.items():
            name = os.fsdecode(path)
            if entry and (inner := submodules.git_in(self.paths.root / name, self._heads.own.git)):
                submodules.move(inner, entry.id, Path(self.paths.workspace.repo, name))
        self.before = None  # or the submodules would be moved back

    def sync_unsaved(self, scan: Scan) -> None:
        self._saving.sync_unsaved(scan)

    def is_scratch(self, path: bytes) -> bool:
        """Git is given these patterns too, but there a `!` in a .gitignore would win."""
        return self._scratch(path)

    def _ignored_sources(self, scan: Scan, *, wide: bool) -> set[bytes]:
        names = [
            path for path in scan.ignored if not (self.is_scratch(path) or scope.is_within(path, self._submodules))
        ]
        found = ignored.sources(self.paths.root, names)
        if wide:
            found |= ignored.possible_sources(self.paths.root, names)
        found -= self.paths.store.objects.find(scan.tree, found).keys()
        return {path for path in found if not self.is_scratch(path)}

    def new_sources(self, scan: Scan, *, wide: bool = False) -> frozenset[bytes]:
        return frozenset(self._ignored_sources(scan, wide=wide) - self.exempt)

    def _exempt_ignored(self, scan: Scan) -> None:
        """Source files are named one by one, so that a new one in an old folder is seen."""
        tops = [bytes(folder) + b"/" for folder in (self.paths.root, self.aside)]
        now = (scan.ignored | self._ignored_sources(scan, wide=True)) - self.hidden.new
        left = (path for path in self.exempt - now if any(os.path.lexists(top + path) for top in tops))
        self.exempt = frozenset(now.union(left))

    def _tell_of_unignored(self, scan: Scan) -> None:
        left = sorted(path for path in scan.left if not self.is_scratch(path))
        if left and any(change.path.endswith(b".gitignore") for change in scan.changes):
            self.notices.append(f"No longer ignored, but not saved, as they were ignored before: {scope.listing(left)}")

    def _copy_and_tell(self, sources: frozenset[bytes], folder: Path) -> None:
        if sources:
            copy_files(self.paths, sources, folder)
            names = scope.listing(sorted(sources))
            self.notices.append(f"Git ignores these new files, so the result lacks them: {names}. See {folder}")

    def _tell_of_copies(self, backup: Backup) -> None:
        if backup.folder.exists():
            self.notices.append(f"Exact copies of ignored, filtered or submodule files are kept in {backup.folder}")

    def _check_ignored_copies(self, *, put_back: bool) -> None:
        if not self.paths.own:
            lost, folder = IgnoredCopies(self.paths).settle(put_back=put_back)
            if lost:
                self.notices.append(
                    f"Ignored files were changed or deleted: {scope.listing(lost)}. Copies are in {folder}"
                )

    def _put_heads_back(
        self,
        backup: Backup,
        savepoint: Savepoint,
        before: HeadsBefore | None,
        tips: Sequence[str] = (),
        *,
        ordered: bool = False,
    ) -> None:
        if stays := not ordered and self._heads.is_moved_by_hand(before):
            self.notices.append("HEAD was moved by hand during the step, so it stays where it is.")
        else:
            backup.add_commits(self._heads.displaced(savepoint, before, tips))
        for command in self._heads.deleted_branches(before):
            self.notices.append(f"A branch was deleted during the step. Get it back with: {command}")
        for submodule in self._submodules:
            folder = self.paths.root / os.fsdecode(submodule)
            if not os.path.lexists(folder) and folder.resolve() == folder:
                folder.mkdir(parents=True)  # git takes a missing one for deleted
        self._heads.put_back(savepoint, before, backup.name, but_head=stays)
        self.before = None

    def _rebuild(self, commit: str) -> None:
        if self.paths.workspace.in_place:
            raise failure(f"The worktree {self.paths.root} is gone. Put it back, then try again.")
        self.paths.make_worktree(commit)

    def _repair_link(self, commit: str) -> None:
        self._tell_of_move(self.paths.repair_link(commit))

    def _move_repositories_aside(self, scan: Scan) -> None:
        for path in sorted(scan.repositories - self.exempt):
            self._tell_of_move(self.paths.move_aside(path))

    def _tell_of_move(self, place: Path | None) -> None:
        if place:
            self.notices.append(f"A repository was made inside the worktree. Its .git was moved to {place}")
