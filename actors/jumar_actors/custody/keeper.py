"""The git work for one Delivery's files. Blocking, and one call at a time.

A savepoint's id is a commit of its raw files. Its parents are its head, its tree where that is uncommitted, and the
savepoint made before it, so that one ref pins them all. Each method can be cut short anywhere and run again.
"""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pathspec

from jumar_actors.custody import scope
from jumar_actors.custody.facts import Terms
from jumar_actors.custody.heads import Found, Heads
from jumar_actors.custody.kept import Kept
from jumar_actors.custody.site import Site
from jumar_actors.git import disk
from jumar_actors.git.filters import as_committed
from jumar_actors.git.objects import GITLINK, Change, Entry, staged
from jumar_actors.git.program import failure
from jumar_actors.git.raw import RawFiles, Scan
from jumar_actors.kernel.files import remove_tree
from jumar_actors.language import globs
from jumar_schemas.channels.host_custody import Observed, Restore, Restored, Save, Saved, Violation
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import ARTIFACT_FOLDER, Savepoint, Scope

MAX_RESTORE_ROUNDS = 20
"""Each round can bring back an ignore file, and so show files that it had hidden."""


class Keeper:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.terms: Terms | None = None
        self.exempt: frozenset[bytes] = frozenset()
        """Paths that were ignored at a savepoint. While they exist they are neither saved nor deleted."""
        self.found: Found | None = None
        self.notices: list[str] = []
        self._repository = site.repository
        self._heads = Heads(site)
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
                self._raw, self._turn = None, secrets.token_bytes(8)
                turn.write_bytes(self._turn)
            yield
        except BaseException:
            self._turn = None
            raise
        finally:
            self._repository.close()

    def baseline(self) -> Terms:
        site, objects, base = self.site, self._repository.objects, self.site.workspace.first_commit
        if not site.has_worktree():
            self._rebuild(base)
        self._mend_link(base)
        excludes = self._repository.excludes(site.root) + os.fsencode("\n".join(self._patterns)) + b"\n"
        raw = self._raw = RawFiles(self._repository, site.root, site.private / "git", excludes, site.mark)
        raw.start_at(base)
        try:
            tracked = staged(self._heads.own.git)
        except Refused:
            if site.workspace.in_place:
                raise
            self._heads.own.detach(base, objects.tree_of(base))  # a loss of power tore the new worktree's index
            tracked = staged(self._heads.own.git)
        links = {path: entry for path, entry in tracked.items() if entry.mode == GITLINK}
        submodules = tuple(path + b"/" for path in links)
        raw.track({path: entry for path, entry in tracked.items() if path not in links})
        head, tree = base, objects.tree_of(base)
        if site.workspace.in_place:
            scan = raw.scan(
                lambda path: self._is_scratch(path) or (path.endswith(b"/") and not scope.is_within(path, submodules)),
                first=True,
            )
            if (uncommitted := objects.overlay(tree, self._convert(tree, scan.changes, submodules) | links)) != tree:
                objects.will_need(tree, uncommitted)
                tree = uncommitted
                head = objects.commit(tree, [base], f"Uncommitted changes at the start of {site.delivery}")
        else:
            scan = self._scan_new_worktree(raw)
            if start := site.workspace.start:
                self._heads.own.detach(head := start.head, tree)
        self.exempt = frozenset(scan.ignored | scan.left | scan.repositories)
        objects.will_need(objects.tree_of(base), scan.tree)
        return Terms(self._pin(head, tree, scan.tree), excludes, submodules)

    def note_heads(self, attempt: str) -> None:
        self._heads.forget_all_but(self.found)
        self.found = self._heads.note(attempt, [path for path in self._submodules if path + b".git" in self.exempt])

    def diff(self, savepoint: Savepoint, allowed: Scope) -> Observed:
        if not self.site.has_worktree():
            return Observed(None, violation=scope.GONE)
        scan = self._scan(savepoint)
        if not scan.changes:
            self._exempt_ignored(scan)
        changed = [change.path for change in scan.changes]
        violation = scope.violation(changed, allowed, self._submodules)
        moved = self._heads.own.moved_from(self.found.own) if self.found and self.found.own else None
        return Observed(scan.tree, scope.printable(changed), violation, moved)

    def save(self, order: Save, savepoint: Savepoint) -> Saved | Violation:
        if not self.site.has_worktree():
            return Violation(scope.GONE)
        authority = order.capability.authority
        scan = self._scan(savepoint)
        changed = [change.path for change in scan.changes]
        if order.expect not in (None, scan.tree):
            since = self._repository.objects.changes(order.expect or "", scan.tree)
            return Violation(scope.changed_since_check([change.path for change in since]))
        if order.kind != "edits":
            judged = [path for path in changed if order.kind == "step" or not scope.is_within(path, self._submodules)]
            if why := scope.violation(judged, authority.scope, self._submodules):
                return Violation(why)
        is_due = order.commits_earlier and savepoint.tree != self._repository.objects.tree_of(savepoint.head)
        saved = self._advance(savepoint, scan, order) if changed or is_due else savepoint
        if order.kind == "step":
            self._move_repositories_aside(scan)
        else:
            self.exempt |= scan.repositories
        self._tell_of_exempt(scan)
        self._exempt_ignored(scan)
        kept = Kept(self.site, f"save {authority.attempt}", f"Made with git during {authority.attempt}", saved.head)
        self._put_heads_back(kept, saved, self.found if order.kind == "step" else None)
        if kept.ref:
            self.notices.append(
                f"Git commands moved HEAD or the index, and that was undone. Their work is at {kept.ref}"
            )
        return Saved(saved, scope.printable(changed))

    def restore(self, order: Restore) -> Restored:
        site, savepoint, key = self.site, order.savepoint, f"restore {order.key}"
        kept = Kept(site, key, order.why, savepoint.head)
        # Noted on disk, since a second try finds the worktree there and must still say that it is new.
        note = site.private / "rebuilt"
        if was_gone := not site.has_worktree():
            disk.write(note, key.encode())
            self._rebuild(savepoint.head)
        rebuilt = disk.read(note) == key.encode()
        for _ in range(MAX_RESTORE_ROUNDS):
            scan = self._scan(savepoint)
            self._move_repositories_aside(scan)
            if not scan.changes:
                break
            if not was_gone:
                kept.add_files(scan)
            self._files().roll_back(scan)
        else:
            raise failure(f"These files keep changing: {scope.listing([change.path for change in scan.changes])}")
        if rebuilt:
            for submodule in self._submodules:  # `setup` cannot clone into a folder that has files
                remove_tree(site.root / os.fsdecode(submodule))
        self._put_heads_back(kept, savepoint, None if rebuilt else self.found)
        return Restored(kept.ref, rebuilt)

    def keep_leftovers(self, savepoint: Savepoint | None) -> str | None:
        """Keep whatever the worktree has beyond the savepoint, and roll nothing back."""
        site = self.site
        if site.has_worktree() and not self.terms and not site.workspace.in_place:
            self.terms = self.baseline()
        if self.terms is None:
            return None
        savepoint = savepoint or self.terms.baseline
        kept = Kept(site, "end", f"Left in the worktree at the end of {site.delivery}", savepoint.head)
        if site.has_worktree():
            scan = self._scan(savepoint)
            if scan.changes:
                kept.add_files(scan)
            if not site.workspace.in_place:
                self._move_repositories_aside(scan)
                kept.add_commits(self._heads.displaced(savepoint, None))
        return kept.ref

    @property
    def _submodules(self) -> tuple[bytes, ...]:
        return self.terms.submodules if self.terms else ()

    def _files(self) -> RawFiles:
        assert self.terms
        site = self.site
        self._raw = self._raw or RawFiles(
            self._repository, site.root, site.private / "git", self.terms.excludes, site.mark
        )
        return self._raw

    def _scan(self, savepoint: Savepoint) -> Scan:
        self._mend_link(savepoint.head)
        self._files().start_at(savepoint.id)
        return self._files().scan(lambda path: scope.is_within(path, self.exempt) or self._is_scratch(path))

    def _is_scratch(self, path: bytes) -> bool:
        """Git is given these patterns too, but there a `!` in a .gitignore would win."""
        return self._scratch.match_file(os.fsdecode(path).replace("\n", "\0"), separators=())

    def _exempt_ignored(self, scan: Scan) -> None:
        root = bytes(self.site.root) + b"/"
        self.exempt = frozenset(scan.ignored.union(p for p in self.exempt - scan.ignored if os.path.lexists(root + p)))

    def _tell_of_exempt(self, scan: Scan) -> None:
        left = sorted(path for path in scan.left if not self._is_scratch(path))
        if left and any(change.path.endswith(b".gitignore") for change in scan.changes):
            self.notices.append(f"No longer ignored, but not saved, as they were ignored before: {scope.listing(left)}")

    def _advance(self, savepoint: Savepoint, scan: Scan, order: Save) -> Savepoint:
        objects = self._repository.objects
        entries = self._convert(savepoint.tree, scan.changes, self._submodules)
        for path, old, new in scan.changes:
            if (entry := entries.get(path)) and new and (not old or old.mode != new.mode):
                entries[path] = Entry(new.mode, entry.id)  # a step's `chmod` counts even where core.fileMode is off
        objects.will_need(savepoint.files, scan.tree)
        if savepoint.tree == savepoint.files and entries == {change.path: change.new for change in scan.changes}:
            tree = scan.tree
        else:
            tree = objects.overlay(savepoint.tree, entries)
            objects.will_need(savepoint.tree, tree)
        head = savepoint.head
        is_due = tree != objects.tree_of(head) and (tree != savepoint.tree or order.commits_earlier)
        if order.message is not None and is_due:
            head = objects.commit(tree, [head], order.message)
        self._files().sync(scan)
        return self._pin(head, tree, scan.tree)

    def _convert(self, tree: str, changes: Sequence[Change], submodules: Sequence[bytes]) -> dict[bytes, Entry | None]:
        own = [change for change in changes if not scope.is_within(change.path, submodules)]
        return as_committed(self._heads.own.git, self._repository.objects, self.site.private / "index", tree, own)

    def _pin(self, head: str, tree: str, files: str) -> Savepoint:
        objects, refs, ref = self._repository.objects, self._repository.refs, self.site.savepoints_ref
        parents = [head]
        if tree != objects.tree_of(head):
            before = filter(None, [refs.read(self.site.saved_ref)])
            parents.append(objects.commit(tree, [head, *before], "Saved, and not yet committed"))
            refs.pin(self.site.saved_ref, parents[-1])
        if earlier := refs.read(ref):
            parents.append(earlier)
        commit = objects.commit(files, parents, f"Savepoint of {self.site.delivery}")
        refs.pin(ref, commit)
        return Savepoint(commit, head, tree, files)

    def _put_heads_back(self, kept: Kept, savepoint: Savepoint, found: Found | None) -> None:
        kept.add_commits(self._heads.displaced(savepoint, found))
        for submodule in self._submodules:
            folder = self.site.root / os.fsdecode(submodule)
            if not os.path.lexists(folder) and folder.resolve() == folder:
                folder.mkdir(parents=True)  # git takes a missing one for deleted
        self._heads.put_back(savepoint, found, kept.name)
        self.found = None

    def _scan_new_worktree(self, raw: RawFiles) -> Scan:
        """It differs from the base only by git's filters, unless it was edited or a loss of power tore its files."""
        workspace, git = self.site.workspace, self._heads.own.git
        is_copy = globs.matcher(workspace.copy)  # the base may not ignore what was copied

        def scan() -> Scan:
            return raw.scan(lambda path: self._is_scratch(path) or is_copy(os.fsdecode(path)), first=True)

        found = scan()
        if all(change.old for change in found.changes) and (
            not found.changes or git.holds("diff-files", "--quiet", "--ignore-submodules")
        ):
            return found
        kept = Kept(self.site, "baseline", "Found in the worktree before the first step", workspace.first_commit)
        is_first_try = kept.ref is None
        kept.add_files(found)
        raw.roll_back(found)
        git.run("read-tree", "--reset", "-u", workspace.first_commit)
        again = scan()
        if is_first_try and again.tree == found.tree:
            # Git calls a file changed for ever if it was committed against its attributes.
            self._repository.refs.delete(kept.name)
        else:
            self.notices.append(f"The worktree had changed before the first step. Its files are kept at {kept.name}")
        return again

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
