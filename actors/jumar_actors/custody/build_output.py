"""Keeps the ignored files that tools make, such as `dist/` and generated code, true to the source. Blocking.

An agent may build, but no test may pass on its edit of the output, or on output whose source was rolled back. Its tool
calls show most edits. For the others, the next build is made to write again whatever changed while it worked.

In place, none of this is done, since the files are the user's.
"""

import glob
import itertools
import os
import re
import time
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from jumar_actors.custody import file_texts, ignored, packages
from jumar_actors.custody.backups import copy_files
from jumar_actors.custody.file_texts import FileTexts
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git import disk

_AGE_NS = 20 * 365 * 86400 * 10**9
"""Older than any source, for `make`. It is no fixed time, since caches tell two versions of a file by their times."""
_COMPILED = re.compile(rb".*\.([ch]|cc|[ch]pp|m|rs|java|kt|scala|cs|swift|tsx?)")
"""These keep their times, since what is compiled from them must count as older."""


class BuildOutput:
    def __init__(self, ops: WorktreeOps) -> None:
        self._ops, self._paths = ops, ops.paths
        self._top = bytes(ops.paths.root.resolve()) + b"/"
        self._folder = ops.paths.private / "built"
        self._mark = f"{ops.paths.private}/agent-began"
        self._own = f"{ops.paths.private}/made-by-agents"

    @property
    def is_noted(self) -> bool:
        """An agent has been at work since the last save."""
        return os.path.exists(self._mark)

    @property
    def has_copies(self) -> bool:
        return self._folder.exists()

    def note(self) -> None:
        """Before an agent starts. It holds until `forget`."""
        if self._paths.own and not self.is_noted:
            if (built := self._among(self._ops.exempt)) or self.has_copies:
                with self._texts() as texts:
                    texts.take(set(), built)
            os.close(os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o666))

    def forget(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._mark)

    def changes(self, names: Collection[bytes]) -> tuple[set[bytes], set[bytes]]:
        """The files whose text has changed since `note`, and the new ones among these ignored files and folders."""
        before, changed = dict[bytes, str](), set[bytes]()
        if self.has_copies:
            with self._texts() as texts:
                before = texts.old_stamps()
                now = texts.new_stamps(before)
                doubtful = (path for path in before if before[path] != now.get(path))
                changed = {path for path in doubtful if texts.old(path) not in (None, texts.new(path))}
        began = os.stat(self._mark).st_ctime_ns
        others = (path for path in self._among(names) if path not in before)
        return changed, {path for path in others if os.lstat(self._top + path).st_ctime_ns >= began}

    def unchanged(self, files: Collection[bytes]) -> set[bytes]:
        return file_texts.unchanged(self._folder, self._top, files)

    def leave_to_agents(self, files: Collection[bytes]) -> None:
        """An agent made them itself, as it does its notes, so it may change them again."""
        if files:
            with open(self._own, "ab") as file:
                file.write(b"\0".join([b"", *files]))

    def put_back(self, files: Collection[bytes]) -> None:
        if files:
            with self._texts() as texts:
                for path in files:
                    texts.restore(path, None if _COMPILED.fullmatch(path) else time.time_ns() - _AGE_NS)

    def make_stale(self, changed: Collection[bytes], names: Collection[bytes]) -> None:
        """So that a build which skips what is up to date writes them again."""
        for path in filter(ignored.is_in_output, changed):
            with suppress(FileNotFoundError):
                modified = os.lstat(self._top + path).st_mtime_ns
                if modified > time.time_ns() - _AGE_NS and not _COMPILED.fullmatch(path):
                    os.utime(self._top + path, ns=(modified, modified - _AGE_NS), follow_symlinks=False)
        # TypeScript goes by this file alone, and does not look at its output.
        for name in names if changed else ():
            project = name[: name.rstrip(b"/").rfind(b"/") + 1]
            if name.endswith(b".tsbuildinfo") or ignored.is_in_output(name):
                inside = glob.glob(b"**/*.tsbuildinfo", root_dir=self._top + name, recursive=True)
                if any(path.startswith(project) for path in changed):
                    for record in (name, *(name + each for each in inside)):
                        if record.endswith(b".tsbuildinfo"):
                            file_texts.remove(self._top + record)

    def roll_back(self, names: Collection[bytes], keep_in: Path | None) -> None:
        """Data outside the output's folders stays, since a service may have stored it."""
        changed, new = self.changes(names)
        changed = {path for path in changed if packages.is_code(path) or ignored.is_in_output(path)}
        new = {path for path in new if packages.is_code(path) and ignored.is_in_output(path)}
        if keep_in:
            copy_files(self._paths, changed | new, keep_in)
        self.make_stale(changed | new, names)
        self.put_back(changed)
        for path in new:
            file_texts.remove(self._top + path)
        self.forget()

    def _among(self, names: Iterable[bytes]) -> set[bytes]:
        found = ignored.built(self._paths.root, itertools.filterfalse(self._ops.is_scratch, names))
        own = set((disk.read(self._own) or b"").split(b"\0")) if found else set()
        return {path for path in found - own if not (self._ops.is_scratch(path) or packages.is_among_packages(path))}

    def _texts(self) -> AbstractContextManager[FileTexts]:
        return file_texts.opened(self._folder, self._top, is_beside_files=True)
