"""The earlier text of ignored files that tools make, such as `dist/` and generated code, to undo an edit by. Blocking.

In place nothing is noted, since the user may want such a file changed.
"""

import itertools
import os
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, suppress

from jumar_actors.custody import file_texts, ignored, packages
from jumar_actors.custody.file_texts import FileTexts
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git import disk
from jumar_actors.git.raw import Scan


class BuildOutput:
    def __init__(self, ops: WorktreeOps) -> None:
        self._ops, self._paths = ops, ops.paths
        self._top = bytes(ops.paths.root.resolve()) + b"/"
        self._folder = ops.paths.private / "built"
        self._mark = self._folder / "noted"
        self._own = f"{ops.paths.private}/made-by-agents"

    @property
    def is_noted(self) -> bool:
        return self._mark.exists()

    def note(self) -> None:
        """Before an agent starts. It holds until `forget`, so also for an agent that goes on after a crash."""
        if self._paths.own and not self.is_noted and (built := self._find()):
            with self._texts() as texts:
                texts.take(set(), built)
            disk.write(self._mark, b"")

    def forget(self) -> None:
        self._mark.unlink(missing_ok=True)

    def compare(self, files: Collection[bytes]) -> tuple[set[bytes], set[bytes]]:
        """Those whose text has changed since `note`, and those of which it took none."""
        if not (files and self.is_noted):
            return set(), set(files)
        with self._texts() as texts:
            unknown = {path for path in files if texts.old(path) is None}
            return {path for path in files if path not in unknown and texts.old(path) != texts.new(path)}, unknown

    def leave_to_agents(self, files: Collection[bytes]) -> None:
        """An agent made them itself, as it does its notes, so it may change them again."""
        if files:
            with open(self._own, "ab") as file:
                file.write(b"\0".join([b"", *files]))

    def left_to_agents(self) -> set[bytes]:
        return set((disk.read(self._own) or b"").split(b"\0"))

    def put_back(self, files: Collection[bytes]) -> None:
        if files:
            with self._texts() as texts:
                for path in files:
                    texts.restore(path)

    def have_built_again(self, scan: Scan) -> None:
        """After files were put back or removed, which may have been newer than that. It can only add to a build."""
        assert self._ops.record
        now = time.time_ns()
        for change in self._paths.store.objects.changes(self._ops.record.baseline.files, scan.tree):
            with suppress(OSError):
                os.utime(self._top + change.path, ns=(now, now), follow_symlinks=False)
        for name in scan.ignored:
            for record in self._typescript_records(self._top + name):
                file_texts.remove(record)

    def _typescript_records(self, path: bytes) -> Iterator[bytes]:
        """Its compiler goes by these alone, and looks neither at times nor at its output."""
        yield from [path] if path.endswith(b".tsbuildinfo") else ()
        for folder, folders, names in os.walk(path):
            if folder.rstrip(b"/").endswith(b"/node_modules"):
                folders[:] = [each for each in folders if each in (b".cache", b".tmp")]
            yield from (os.path.join(folder, name) for name in names if b"tsbuildinfo" in name)

    def _find(self) -> set[bytes]:
        found = ignored.built(self._paths.root, itertools.filterfalse(self._ops.is_scratch, self._ops.exempt))
        own = self.left_to_agents() if found else set()
        return {path for path in found - own if not (self._ops.is_scratch(path) or packages.is_among_packages(path))}

    def _texts(self) -> AbstractContextManager[FileTexts]:
        return file_texts.opened(self._folder, self._top, is_beside_files=True)
