"""Tells the conflict markers that a merge left from lines that a file had all along. Blocking."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from jumar_actors.git import disk
from jumar_actors.git.objects import GITLINK, FileEntry, Objects
from jumar_actors.git.program import Git

_WHOLE = re.compile(rb"^<{7,} .*?^={7,}\r?$.*?^>{7,} ", re.MULTILINE | re.DOTALL)
_LINE = re.compile(rb"(?:<{7,}|>{7,}|\|{7,})(?: .*)?|={7}")
_PROSE = (b".md", b".markdown", b".rst", b".txt", b".adoc")


class Markers:
    def __init__(self, git: Git, objects: Objects, sides: Sequence[str]) -> None:
        """`git` is at the worktree. `sides` are the commits that are being merged."""
        self._git = git
        self._objects = objects
        self._sides = sides

    def are_in(self, path: bytes, now: FileEntry, *, had_conflict: bool) -> bool:
        """In a file that had a conflict, one line that was left over is enough."""
        file = self._git.folder / os.fsdecode(path)
        if now.mode == GITLINK or file.is_symlink():
            return False
        content = disk.read(file) or b""
        if b"\0" in content[:8000]:  # it may be text in UTF-16, which git holds as UTF-8
            content = self._objects.content(now.id)
        if not (found := _lines(path, content) if had_conflict or _WHOLE.search(content) else None):
            return False
        had = [self._lines_at(side, path) for side in self._sides]
        before = self._lines_at(self._base, path) if self._base else Counter[bytes]()
        return any(
            count > max(*(side[line] for side in had), before[line] + sum(side[line] - before[line] for side in had))
            for line, count in found.items()
            if had_conflict or not line.startswith(b"=")
        )

    @cached_property
    def _base(self) -> str | None:
        return self._git.maybe("merge-base", "--octopus", *self._sides)

    def _lines_at(self, commit: str, path: bytes) -> Counter[bytes]:
        name = f"{commit}:{os.fsdecode(path)}"
        stored, filtered = (self._git.finish(("cat-file", how, name))[1] for how in ("blob", "--filters"))
        return _lines(path, stored) | _lines(path, filtered)


def _lines(path: bytes, content: bytes) -> Counter[bytes]:
    lines, is_prose = content.splitlines(), path.lower().endswith(_PROSE)
    return Counter(
        line
        for above, line in zip([b"", *lines], lines, strict=False)
        if _LINE.fullmatch(line) and not (is_prose and line[:1] == b"=" and len(above) == len(line))  # a heading
    )
