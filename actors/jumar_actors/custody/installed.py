"""Undoes an agent's edits of installed packages and of `.env` files. Blocking.

The result holds none of them, so no later check may pass on one. A package manager's changes are told from an edit by
their shape.
"""

import hashlib
import os
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from jumar_actors.custody import file_texts, packages
from jumar_actors.custody.file_texts import FileTexts
from jumar_actors.git import disk
from jumar_actors.system.workspace_paths import WorkspacePaths


class Installed:
    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._top = bytes(paths.root.resolve()) + b"/"
        self._folder = paths.private / "installed"

    def open_marks(self, attempt: str | None = None) -> list[Path]:
        """One for each attempt whose agent may have edited what was noted, or only that attempt's."""
        marks = sorted(self._folder.glob("open.*")) if self._folder.exists() else []
        return [mark for mark in marks if attempt is None or mark.suffix[1:] == short_name(attempt)]

    def note(self, attempt: str, exempt: Collection[bytes]) -> None:
        """Before an agent starts. While another is at work, what was noted for that one holds for both."""
        if not self.open_marks():
            if not ((places := self._places(exempt)) or self._folder.exists()):
                return
            with self._texts() as texts:
                texts.take(places, packages.files(self._top, places))
        disk.write(self._folder / f"open.{short_name(attempt)}", b"")
        disk.sync([self._paths.private])

    def edited(self) -> set[bytes]:
        if not self._paths.has_worktree():
            return set()
        with self._texts() as texts:
            before, places = texts.old_stamps(), texts.places
            if removed := tuple(path for path in places if path.endswith(b"/") and not os.path.isdir(self._top + path)):
                before = {path: stamp for path, stamp in before.items() if not path.startswith(removed)}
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

    def unchanged(self, files: Collection[bytes]) -> set[bytes]:
        if not (files and self._folder.exists()):
            return set()
        with self._texts() as texts:
            return {path for path in files if texts.old(path) == texts.new(path)}

    def put_back(self, files: Collection[bytes], marks: list[Path]) -> None:
        if files:
            with self._texts() as texts:
                for path in files:
                    texts.restore(path)
        for mark in marks:
            mark.unlink()
        disk.sync([self._folder] if marks else [])

    def _places(self, exempt: Collection[bytes]) -> set[bytes]:
        found = packages.places(self._top, exempt)
        if self._paths.own:  # in place, the user may be editing these
            found |= {path for path in exempt if os.path.basename(path).startswith(b".env")}
        return found

    def _texts(self) -> AbstractContextManager[FileTexts]:
        return file_texts.opened(self._folder, self._top, is_beside_files=bool(self._paths.own))


def short_name(attempt: str) -> str:
    return hashlib.sha256(attempt.encode()).hexdigest()[:10]
