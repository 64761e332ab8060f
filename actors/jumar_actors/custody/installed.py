"""Undoes an agent's edits of installed packages, of build output and of ignored files that were copied in. Blocking.

The result holds none of them, so no later check may pass on one. A package manager's changes are told from an edit by
their shape. A build's cannot be, so build output counts as edited only if a tool call of the agent typed into it.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from jumar_actors.custody import file_texts, ignored, packages, scope, typed_files
from jumar_actors.custody.backups import copy_files
from jumar_actors.custody.file_texts import FileTexts
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git import disk
from jumar_actors.language import globs
from jumar_schemas.channels.host_custody import PutBackInstalled

_LONG_AGO_NS = 400_000_000 * 10**9
"""Output that is put back gets this time, so that `make` builds it again. A zip file can hold none before 1980."""
_COMPILED = re.compile(rb".*\.([ch]|cc|[ch]pp|m|rs|java|kt|scala|cs|swift|tsx?)")
"""These get the present time instead, so that what was compiled from the edit is compiled again."""


class Installed:
    def __init__(self, ops: WorktreeOps) -> None:
        self._ops, self._paths = ops, ops.paths
        self._top = bytes(ops.paths.root.resolve()) + b"/"
        self._folder = ops.paths.private / "installed"

    @property
    def is_open(self) -> bool:
        """Whether an agent may have edited what was noted."""
        return bool(self._open_attempts())

    def note(self, attempt: str) -> None:
        """Before an agent starts. While another is at work, what was noted for that one holds for both."""
        if not self.is_open:
            places, built = self._places(self._ops.exempt), self._built()
            if not (places or built or self._folder.exists()):
                return
            with self._texts() as texts:
                others = (path for path in built if not scope.is_within(path, places))
                texts.take(places, itertools.chain(packages.files(self._top, places), others))
        disk.write(self._mark(attempt), b"")
        disk.sync([self._paths.private])

    def put_back_all(self) -> None:
        """After agents that did not finish."""
        if marks := self._open_attempts():
            self._undo(marks, self._edited_packages())

    def put_back(self, order: PutBackInstalled) -> tuple[str, ...]:
        """After that attempt's agent. An edit that one of the result's patches has may stay."""
        paths, mark = self._paths, self._mark(order.attempt)
        edited = self._edited_packages() if mark.exists() else set()
        # In place, the user may want an ignored file changed.
        names = order.typed_into if paths.own and paths.has_worktree() else ()
        typed = {path for path in typed_files.below(paths.root, paths, names) if not self._ops.is_scratch(path)}
        output, unknown = self._compare(typed - edited)
        code = set() if order.may_be_builds else set(filter(_may_be_tested, unknown))
        new = self._ops.left_out(order.savepoint, code) if code else set()
        typed_files.add_own(paths, unknown - new)
        if patches := self._patches(order) if edited or new else b"":
            edited, new = ({path for path in each if not _is_patched(path, patches)} for each in (edited, new))
        outside = set(filter(packages.is_code, typed_files.below(paths.environments, paths, names)))
        return self._undo([mark], edited, output, new, outside)

    def _undo(
        self,
        marks: list[Path],
        edited: Collection[bytes],
        output: Collection[bytes] = (),
        new: Collection[bytes] = (),
        outside: Collection[bytes] = (),
    ) -> tuple[str, ...]:
        """The `new` ones, and those `outside` in the workspace's Python environment, have no text to go back to."""
        paths, folder = self._paths, self._paths.kept_folder / f"edited-{marks[0].suffix[1:]}"
        copy_files(paths, [*edited, *output, *new], folder)
        if edited or output:
            with self._texts() as texts:
                for path in (*edited, *output):
                    texts.restore(path, _LONG_AGO_NS if path in output and not _COMPILED.fullmatch(path) else None)
        for name in map(os.fsdecode, new):
            file_texts.remove(paths.root / name)
        for name in map(os.fsdecode, outside):
            disk.copy(paths.environments / name, folder / name, paths.home)
            file_texts.remove(paths.environments / name)
        if undone := sorted([*edited, *output, *new, *outside]):
            how = "put back, or removed if new" if new or outside else "put back"
            copies = f" The edits are kept in {folder}" if folder.exists() else ""
            self._ops.notices.append(
                f"An agent changed these ignored files, and they were {how}: {scope.listing(undone)}.{copies}"
            )
        if marks := [mark for mark in marks if mark.exists()]:
            for mark in marks:
                mark.unlink()
            disk.sync([self._folder])
        return scope.printable(undone)

    def _places(self, exempt: Collection[bytes]) -> set[bytes]:
        found = packages.places(self._top, exempt)
        if self._paths.own:  # in place, the user may be editing these
            copied = globs.matcher(self._paths.workspace.copy)
            names = [path for path in exempt if not path.endswith(b"/")]
            found |= {path for path in names if os.path.basename(path).startswith(b".env")}
            folders = [path for path in exempt if path.endswith(b"/")]
            outermost = [*folders, *(path for path in names if not scope.is_within(path, folders))]
            sources = ignored.sources(self._paths.root, outermost) if self._paths.workspace.copy else ()
            found |= {path for path in sources if copied(os.fsdecode(path))}
        return found

    def _built(self) -> set[bytes]:
        names = itertools.filterfalse(self._ops.is_scratch, self._ops.exempt if self._paths.own else ())
        return found - typed_files.own(self._paths) if (found := ignored.built(self._paths.root, names)) else found

    def _compare(self, typed: set[bytes]) -> tuple[set[bytes], set[bytes]]:
        """The build output that has changed, and the files of which no earlier text is known."""
        if not (typed and self._folder.exists()):
            return set(), typed
        with self._texts() as texts:
            changed, places = {path for path in typed if texts.old(path) != texts.new(path)}, texts.places
            # A package that changed and was not edited has been installed again, so its old text would not fit.
            unknown = {path for path in changed if texts.old(path) is None or scope.is_within(path, places)}
        return changed - unknown, unknown

    def _edited_packages(self) -> set[bytes]:
        if not self._paths.has_worktree():
            return set()
        with self._texts() as texts:
            # A folder that is gone was removed to be installed again.
            places = tuple(path for path in texts.places if not path.endswith(b"/") or os.path.isdir(self._top + path))
            before = {path: stamp for path, stamp in texts.old_stamps().items() if path.startswith(places)}
            now = texts.new_stamps(packages.files(self._top, places))
            if not (doubtful := {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}):
                return set()
            touched = {
                path for path in doubtful if before.get(path, "").removesuffix(file_texts.RECENT) != now.get(path)
            }
            doubtful -= packages.installed_anew(before, touched, texts.old, texts.new)
            folders = set(map(os.path.dirname, before))

            def is_edited(path: bytes) -> bool:
                if path not in before:
                    return packages.is_code(path) and os.path.dirname(path) in folders
                return (text := texts.old(path)) is not None and text != texts.new(path)

            # What lies behind a link is not the workspace's.
            edited = filter(is_edited, doubtful)
            return {path for path in edited if packages.is_free_of_links(os.path.dirname(self._top + path))}

    def _patches(self, order: PutBackInstalled) -> bytes:
        changed = self._ops.diff(order.savepoint, (), is_mid_attempt=True).changed
        return b"".join(disk.read(self._paths.root / path) or b"" for path in changed if path.endswith(".patch"))

    def _mark(self, attempt: str) -> Path:
        return self._folder / f"open.{hashlib.sha256(attempt.encode()).hexdigest()[:10]}"

    def _open_attempts(self) -> list[Path]:
        return sorted(self._folder.glob("open.*")) if self._folder.exists() else []

    def _texts(self) -> AbstractContextManager[FileTexts]:
        return file_texts.opened(self._folder, self._top, is_beside_files=bool(self._paths.own))


def _may_be_tested(path: bytes) -> bool:
    return packages.is_code(path) and (b"site-packages/" in path or not ignored.is_for_trying(path))


def _is_patched(path: bytes, patches: bytes) -> bool:
    """As patch-package writes it."""
    return b"node_modules/" in path and b" b/node_modules/%b\n" % path.partition(b"node_modules/")[2] in patches
