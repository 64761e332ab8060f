"""The git work for one Delivery's files. Blocking, and one call at a time.

Each method can be cut short anywhere and run again.
"""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pathspec
from msgspec.structs import replace

from jumar_actors.custody import baseline, ignored, scope
from jumar_actors.custody.facts import Hidden, Terms
from jumar_actors.custody.heads import Found, Heads
from jumar_actors.custody.kept import Kept, copy_files
from jumar_actors.custody.saving import Saving
from jumar_actors.custody.site import WorkspacePaths
from jumar_actors.custody.spares import Spares
from jumar_actors.git import disk, stashes, submodules
from jumar_actors.git.objects import FileEntry
from jumar_actors.git.program import failure
from jumar_actors.git.raw import RawFiles, Scan
from jumar_actors.storage.files import remove_tree
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Observed, Restore, Restored, Save, Saved, Violation
from jumar_schemas.workspace import ARTIFACT_FOLDER, Savepoint, Scope

MAX_RESTORE_ROUNDS = 20
"""Each round can bring back an ignore file, and so show files that it had hidden."""


class WorktreeOps:
    def __init__(self, site: WorkspacePaths) -> None:
        self.site = site
        self.terms: Terms | None = None
        self.exempt: frozenset[bytes] = frozenset()
        """Paths that were ignored at a savepoint. While they exist they are neither saved nor deleted."""
        self.hidden = Hidden()
        self.found: Found | None = None
        self.notices: list[str] = []
        self._repository = site.repository
        self._heads = Heads(site)
        self._saving = Saving(site, self._heads)
        self._raw: RawFiles | None = None
        self._turn: bytes | None = None
        self._patterns = [*site.workspace.scratch, "__pycache__/", f"/{ARTIFACT_FOLDER}/"]
        if site.home.is_relative_to(site.root):
            self._patterns.append("/" + re.sub(r"([\\*?\[ ])", r"\\\1", str(site.home.relative_to(site.root))) + "/")
        self._scratch = pathspec.GitIgnoreSpec.from_lines(self._patterns, backend="simple")

    @contextmanager
    def working(self) -> Iterator[None]:
        """What we remember is good only while no other owner has had a turn, and nothing has failed."""
        site, turn = self.site, self.site.private / "turn"
        try:
            if (last := disk.read(turn)) != self._turn or last is None:
                if last is not None:
                    site.reap()
                if self._repository.exists():
                    self._repository.refs.unlock_below(site.refs)
                site.make_private_folder()
                site.store.unlock()
                self._raw, self._turn = None, secrets.token_bytes(8)
                turn.write_bytes(self._turn)
            yield
        except BaseException:
            self._turn = None
            raise
        finally:
            site.close()

    def baseline(self) -> Terms:
        site, base = self.site, self.site.workspace.first_commit
        if not site.has_worktree():
            self._rebuild(base)
        self._mend_link(base)
        excludes = self._repository.excludes(site.root) + os.fsencode("\n".join(self._patterns)) + b"\n"
        self._raw = RawFiles(site.store, site.root, excludes, site.mark)
        savepoint, scan, folders = baseline.take(site, self._heads, self._raw, self._is_scratch, self.notices)
        self.exempt = frozenset(scan.ignored | scan.left | scan.repositories | self._ignored_sources(scan))
        return Terms(savepoint, excludes, folders)

    def begin(self, attempt: str) -> None:
        site = self.site
        if site.own and site.own.exists():
            site.own.follow()
        if not site.own:
            Spares(site).take(path for path in self.exempt if not self._is_scratch(path))
        if not site.own or self._submodules:
            self._heads.forget_all_but(self.found)
            self.found = self._heads.note(attempt, [path for path in self._submodules if path + b".git" in self.exempt])

    def diff(self, savepoint: Savepoint, allowed: Scope) -> Observed:
        if not self.site.has_worktree():
            return Observed(None, violation=scope.GONE)
        scan = self._scan(savepoint)
        if not scan.changes:
            self._exempt_ignored(scan)
        changed = [change.path for change in scan.changes]
        moved = self._heads.own.moved_from(self.found.own) if self.found and self.found.own else None
        return Observed(scan.tree, scope.printable(changed), self._violation(changed, allowed), moved)

    def find_hidden(self, attempt: str, savepoint: Savepoint) -> tuple[str, ...]:
        if not self.site.has_worktree():
            return ()
        self.hidden = replace(self.hidden, counted=frozenset())
        new = self._ignored_sources(self._scan(savepoint)) - self.exempt
        visit = address.parent(attempt)
        told = {key: paths for key, paths in self.hidden.told.items() if address.parent(key) == visit}
        untold = sorted(new.difference(*(paths for key, paths in told.items() if key != attempt)))
        self.hidden = Hidden(told | {attempt: tuple(untold)} if untold else told, frozenset(new))
        return scope.printable(untold)

    def save(self, order: Save, savepoint: Savepoint) -> Saved | Violation:
        site, authority = self.site, order.capability.authority
        if not site.has_worktree():
            return Violation(scope.GONE)
        scan = self._scan(savepoint)
        changed = [change.path for change in scan.changes]
        if order.expect not in (None, scan.tree):
            since = site.store.objects.changes(order.expect or "", scan.tree)
            return Violation(scope.changed_since_check([change.path for change in since]))
        if order.kind != "edits":
            judged = [path for path in changed if order.kind == "step" or not scope.is_within(path, self._submodules)]
            if why := self._violation(judged, authority.scope):
                return Violation(why)
            if command := self._heads.stopped_halfway(self.found):
                return Violation(f"`git {command}` was left half done. Finish or abort it within the step.")
            if changed and self.found and stashes.missing(self._repository, self.found.stashed):
                return Violation("A stash of the user's was taken off the list. Pop only a stash that this step made.")
        may_merge = bool(authority.scope) or order.kind == "edits"
        draft = self._saving.draft(savepoint, scan, self._submodules, self.found, may_merge=may_merge)
        if draft.links and site.own:
            self._move_submodules(draft.links)
            scan = self._scan(savepoint)
        if scan.changes:
            self._files().sync(scan)
        saved = self._saving.finish(savepoint, draft, scan.tree, order.message, order.commits_earlier)
        if saved.merge and saved.merge.conflicts and saved.merge != savepoint.merge:
            left = scope.listing(saved.merge.conflicts)
            self.notices.append(f"Nothing is committed until a step resolves the conflicts in: {left}")
        if order.kind == "step":
            self._move_repositories_aside(scan)
        else:
            self.exempt |= scan.repositories
        kept = Kept(site, f"save {authority.attempt}", f"Made with git during {authority.attempt}", saved.head)
        self._tell_of_ignored(scan, kept.folder if authority.scope else None)
        self._exempt_ignored(scan)
        if site.own:
            site.own.accept()
        self._put_heads_back(kept, saved, self.found if order.kind == "step" else None)
        self._settle_spares(put_back=False)
        self.hidden = Hidden()
        if kept.ref:
            self.notices.append(
                f"Git commands moved HEAD or the index, and that was undone. Their work is at {kept.ref}"
            )
        return Saved(saved, scope.printable(changed))

    def restore(self, order: Restore) -> Restored:
        site, savepoint, key = self.site, order.savepoint, f"restore {order.key}"
        kept = Kept(site, key, order.why, savepoint.head, by_hand=order.cause != "rejected")
        # Noted on disk, since a second try finds the worktree there and must still say that it is new.
        note = site.private / "rebuilt"
        if was_gone := not site.has_worktree():
            disk.write(note, key.encode())
            self._rebuild(savepoint.head)
        rebuilt = disk.read(note) == key.encode()
        self._mend_link(savepoint.head)
        if site.own:
            site.own.roll_back_settings()
        elif order.cause != "ordered":
            savepoint = self._adopt_commits(savepoint)
        for _ in range(MAX_RESTORE_ROUNDS):
            scan = self._scan(savepoint)
            if was_gone:
                self.exempt |= scan.repositories
            self._move_repositories_aside(scan)
            if not scan.changes:
                break
            if not was_gone:
                kept.add_files(scan, savepoint.tree, self._submodules, self.hidden.counted)
            self._files().roll_back(scan)
        else:
            raise failure(f"These files keep changing: {scope.listing([change.path for change in scan.changes])}")
        for folder in (site.root / os.fsdecode(path) for path in self._submodules if rebuilt):
            if not (folder / ".git").exists():  # `setup` cannot clone into a folder that has files
                remove_tree(folder)
        tips = site.own.tips(accepted_too=False) if site.own else ()
        self._put_heads_back(kept, savepoint, None if rebuilt else self.found, tips, ordered=order.cause == "ordered")
        if site.own:
            site.own.roll_back()
        self._settle_spares(put_back=True)
        self._tell_of_copies(kept)
        self.hidden = replace(self.hidden, counted=frozenset())
        return Restored(kept.ref, rebuilt, None if savepoint == order.savepoint else savepoint)

    def keep_leftovers(self, savepoint: Savepoint | None) -> str | None:
        """Keep whatever the worktree has beyond the savepoint, and roll nothing back."""
        site = self.site
        if site.has_worktree() and not self.terms and not site.workspace.in_place:
            self.terms = self.baseline()
        if self.terms is None:
            return None
        savepoint = savepoint or self.terms.baseline
        kept = Kept(site, "end", f"Left in the worktree at the end of {site.delivery}", savepoint.head)
        made = Kept(site, "made", f"Made with git during {site.delivery}, and not published", savepoint.head)
        if savepoint.merge and savepoint.merge.conflicts:
            made.add_tree(savepoint.tree)
        if site.has_worktree():
            scan = self._scan(savepoint)
            if scan.changes:
                kept.add_files(scan, savepoint.tree, self._submodules, self.hidden.counted)
                self._tell_of_copies(kept)
            self._settle_spares(put_back=False)
            if site.own:
                self._tell_of_ignored(scan, kept.folder)
                self._exempt_ignored(scan)
                self._move_repositories_aside(scan)
                kept.add_commits(self._heads.displaced(savepoint, None, site.own.tips(accepted_too=False)))
                made.add_commits(self._heads.displaced(savepoint, None, site.own.tips(accepted_too=True)))
        return kept.ref or made.ref

    @property
    def _submodules(self) -> tuple[bytes, ...]:
        return self.terms.submodules if self.terms else ()

    def _files(self) -> RawFiles:
        assert self.terms
        site = self.site
        self._raw = self._raw or RawFiles(site.store, site.root, self.terms.excludes, site.mark)
        return self._raw

    def _scan(self, savepoint: Savepoint) -> Scan:
        def leave(path: bytes) -> bool:
            return scope.is_within(path, self.exempt) or self._is_scratch(path)

        self._mend_link(savepoint.head)
        self._files().start_at(savepoint.id)
        scan = self._files().scan(leave)
        # What `git add --force` or a merge has made a tracked file.
        staged = self._heads.staged(savepoint, self.found) if scan.ignored else {}
        added = {path for path, each in staged.items() if each.status == b"A" and scope.is_within(path, scan.ignored)}
        return self._files().widen(scan, {path for path in added if not leave(path)} | self.hidden.counted)

    def _violation(self, changed: Sequence[bytes], allowed: Scope) -> str | None:
        theirs = self._heads.committed_by_hand(self.found)
        return scope.violation([path for path in changed if path not in theirs], allowed, self._submodules)

    def _adopt_commits(self, savepoint: Savepoint) -> Savepoint:
        """In place: the savepoint with what a person has committed since, which a rollback must leave."""
        if not (theirs := self._heads.committed_by_hand(self.found)):
            return savepoint
        scan = self._scan(savepoint)
        changes = [change for change in scan.changes if change.path in theirs]
        files = self.site.store.objects.overlay(savepoint.files, {change.path: change.new for change in changes})
        part = scan._replace(tree=files, changes=changes)
        draft = self._saving.draft(savepoint, part, self._submodules, None, may_merge=False)
        return self._saving.finish(savepoint, draft, files, "Edits made by hand", False)

    def _move_submodules(self, links: dict[bytes, FileEntry | None]) -> None:
        for path, entry in links.items():
            name = os.fsdecode(path)
            if entry and (inner := submodules.git_in(self.site.root / name, self._heads.own.git)):
                submodules.move(inner, entry.id, Path(self.site.workspace.repo, name))
        self.found = None  # or they would be moved back

    def _is_scratch(self, path: bytes) -> bool:
        """Git is given these patterns too, but there a `!` in a .gitignore would win."""
        return self._scratch.match_file(os.fsdecode(path).replace("\n", "\0"), separators=())

    def _ignored_sources(self, scan: Scan) -> set[bytes]:
        names = (path for path in scan.ignored if not self._is_scratch(path))
        found = ignored.sources(self.site.root, (path for path in names if not scope.is_within(path, self._submodules)))
        found -= self.site.store.objects.find(scan.tree, found).keys()
        return {path for path in found if not self._is_scratch(path)}

    def _exempt_ignored(self, scan: Scan) -> None:
        """Source files are named one by one, so that a new one in an old folder is seen."""
        root, now = bytes(self.site.root) + b"/", scan.ignored | self._ignored_sources(scan)
        self.exempt = frozenset(now.union(path for path in self.exempt - now if os.path.lexists(root + path)))

    def _tell_of_ignored(self, scan: Scan, copies: Path | None) -> None:
        left = sorted(path for path in scan.left if not self._is_scratch(path))
        if left and any(change.path.endswith(b".gitignore") for change in scan.changes):
            self.notices.append(f"No longer ignored, but not saved, as they were ignored before: {scope.listing(left)}")
        if copies and (new := sorted(self._ignored_sources(scan) - self.exempt)):
            copy_files(self.site, new, copies)
            self.notices.append(
                f"Git ignores these new files, so the result lacks them: {scope.listing(new)}. See {copies}"
            )

    def _tell_of_copies(self, kept: Kept) -> None:
        if kept.folder.exists():
            self.notices.append(f"Files that a commit cannot hold as they were are kept in {kept.folder}")

    def _settle_spares(self, *, put_back: bool) -> None:
        if not self.site.own:
            lost, folder = Spares(self.site).settle(put_back=put_back)
            if lost:
                self.notices.append(
                    f"Ignored files were changed or deleted: {scope.listing(lost)}. Copies are in {folder}"
                )

    def _put_heads_back(
        self, kept: Kept, savepoint: Savepoint, found: Found | None, tips: Sequence[str] = (), *, ordered: bool = False
    ) -> None:
        if stays := not ordered and self._heads.is_moved_by_hand(found):
            self.notices.append("HEAD was moved by hand during the step, so it stays where it is.")
        else:
            kept.add_commits(self._heads.displaced(savepoint, found, tips))
        for submodule in self._submodules:
            folder = self.site.root / os.fsdecode(submodule)
            if not os.path.lexists(folder) and folder.resolve() == folder:
                folder.mkdir(parents=True)  # git takes a missing one for deleted
        self._heads.put_back(savepoint, found, kept.name, but_head=stays)
        self.found = None

    def _rebuild(self, commit: str) -> None:
        if self.site.workspace.in_place:
            raise failure(f"The worktree {self.site.root} is gone. Put it back, then try again.")
        self.site.make_worktree(commit)

    def _mend_link(self, commit: str) -> None:
        self._tell_of_move(self.site.mend_link(commit))

    def _move_repositories_aside(self, scan: Scan) -> None:
        for path in sorted(scan.repositories - self.exempt):
            self._tell_of_move(self.site.move_aside(path))

    def _tell_of_move(self, place: Path | None) -> None:
        if place:
            self.notices.append(f"A repository was made inside the worktree. Its .git was moved to {place}")
