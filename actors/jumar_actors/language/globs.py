"""Globs from a root. `*` stays within one name, `**` crosses folders, and a folder matches everything below it.

The last glob that matches decides, and one that starts with `!` excludes.
"""

import fnmatch
import functools
import re
from collections.abc import Callable, Iterable

from jumar_schemas.workspace import Scope

MAX_WILDCARDS = 8
"""Matching backtracks, so its cost grows as a power of this."""


def problem(glob: str) -> str | None:
    """Why this glob cannot be used, or None if it can."""
    body = glob.removeprefix("!").removeprefix("./")
    if not body.strip():
        return "a glob must not be empty"
    if body.startswith(("/", "~/")) or ".." in body.split("/"):
        return f"{glob!r} leaves the root. Write it from there, such as src/**"
    if "\0" in body or "\n" in body:
        return f"{glob!r} must be one line of text"
    if re.search(r"\\[\w*]", body):
        return f"{glob!r} has a backslash. Separate folders with /"
    if re.search(r"\{[^{}]*,[^{}]*\}", body):
        return f"{glob!r} has braces, which are not expanded. Write one glob for each choice"
    if len(re.findall(r"\*+", body)) > MAX_WILDCARDS:
        return f"{glob!r} has more than {MAX_WILDCARDS} wildcards"
    try:
        matcher((glob,))
    except (ValueError, re.error, FutureWarning):
        return f"{glob!r} is not a valid glob"
    return None


@functools.lru_cache(maxsize=512)
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    import pathspec

    spec = pathspec.PathSpec.from_lines("gitignore", map(_anchored, globs), backend="simple")
    # A line break is legal in a file's name, and would end the match early.
    return lambda path: spec.match_file(path.replace("\n", "\0"), separators=())


def allows(scope: Scope, path: str) -> bool:
    return bool(scope) and all(matcher(globs)(path) for globs in scope)


def as_name(glob: str) -> str:
    """For what may be a file's name, such as app/[id]/page.tsx: the glob that takes its brackets as they are."""
    return re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", glob)


def is_lock_file(path: str) -> bool:
    """Installing, or only running the tests, may write one again."""
    return bool(re.search(r"(\.lockb?|-lock\.(json|yaml)|(^|/)go\.sum)$", path))


def describe(scope: Scope) -> str:
    """A path must match each list, so the step's comes first, and the Role's as its bound."""
    return ", but only within ".join(", ".join(globs) for globs in reversed(scope)) or "nothing: it is read-only"


def including(globs: Iterable[str]) -> tuple[str, ...]:
    return tuple(glob for glob in globs if not glob.startswith("!"))


def overlap(one: str, other: str) -> bool:
    """False only if no path can match both."""
    for left, right in zip(*(_anchored(glob).strip("/").split("/") for glob in (one, other)), strict=False):
        if "**" in (left, right):
            break
        wild = [bool(re.search(r"[*?\[\\]", name)) for name in (left, right)]
        if left != right and not all(wild) and not fnmatch.fnmatchcase(*((right, left) if wild[0] else (left, right))):
            return False
    return True


def widens(glob: str, scope: tuple[str, ...]) -> bool:
    """Whether the glob clearly reaches beyond the scope. False for one that only cuts across it, such as `**/*.py`."""
    if glob.startswith("!") or "[" in glob or any(map(matcher(scope), (_example(glob), _example(f"{glob}/*")))):
        return False
    wider = including(scope)
    excluded = matcher(wider)(_example(glob))
    return (
        excluded
        or any(matcher((glob,))(_example(one)) for one in wider)
        or not any(overlap(glob, one) for one in wider)
    )


def _example(glob: str) -> str:
    """A path that the glob matches, and few others do."""
    return re.sub(r"[*?]", "\x01", _anchored(glob).strip("/").replace("**", "*/*"))


def _anchored(glob: str) -> str:
    body = glob.removeprefix("!").removeprefix("./")
    return ("!/" if glob.startswith("!") else "/") + ("**" if body == "." else body)
