"""Which changes a step may make, and what it is told about the others."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence

import pathspec

from jumar_actors.git.raw import folders_of
from jumar_actors.language import globs
from jumar_schemas.workspace import Scope

MAX_NAMED = 20
MAX_NAME = 300
GONE = "The working folder was deleted."


def printable(paths: Iterable[bytes]) -> tuple[str, ...]:
    texts = (path.decode(errors="backslashreplace") for path in paths)
    return tuple(text if text.isprintable() else repr(text)[1:-1] for text in texts)


def listing(paths: Sequence[bytes]) -> str:
    more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
    return ", ".join(name[:MAX_NAME] for name in printable(paths[:MAX_NAMED])) + more


def is_within(path: bytes, names: Collection[bytes]) -> bool:
    """Whether the path is one of these, or lies in one. A folder's name ends in a slash."""
    return path in names or any(folder + b"/" in names for folder in folders_of(path + b"/"))


def matcher(patterns: Iterable[str]) -> Callable[[bytes], bool]:
    """For the lines of an ignore file."""
    spec = pathspec.GitIgnoreSpec.from_lines(patterns, backend="simple")
    return lambda path: spec.match_file(os.fsdecode(path).replace("\n", "\0"), separators=())


def violation(changed: Sequence[bytes], scope: Scope, submodules: Collection[bytes]) -> str | None:
    inside = [path for path in changed if is_within(path, submodules)]
    outside = [
        path for path in changed if not is_within(path, submodules) and not globs.allows(scope, os.fsdecode(path))
    ]
    reasons = []
    if outside:
        reasons.append(
            f"These files were changed outside the write scope: {listing(outside)}. "
            f"This step may change {globs.describe(scope)}."
        )
    if inside:
        reasons.append(f"These files were changed in a submodule, which no step may change: {listing(inside)}.")
    return " ".join(reasons) or None
