"""Files as git would commit them, after its line endings, filters and modes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from jumar_actors.git import attributes
from jumar_actors.git.objects import FileEntry, Objects, TreeChange, index_info, staged
from jumar_actors.git.program import Git, joined, records


def as_committed(
    git: Git, objects: Objects, index: Path, tree: str, changes: Sequence[TreeChange]
) -> dict[bytes, FileEntry | None]:
    """What `git add` would make of the changed paths, on top of `tree`.

    They go through an index that holds them alone, so the cost does not grow with the repository. It starts with their
    old entries, by which git decides on line endings.
    """
    with suppress(OSError):  # git will say what is wrong with the file
        if attributes.adds_unchanged(git, [(path, new) for path, _, new in changes if new]):
            return {change.path: change.new for change in changes}
    entries: dict[bytes, FileEntry | None] = {change.path: None for change in changes}
    if present := [change.path for change in changes if change.new]:
        git = _with_new_index(git, index)
        if old := objects.find(tree, present):
            git.run("update-index", "-z", "--index-info", stdin=index_info(old.items()))
        git.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(present))
        entries.update(staged(git))
    return entries


def filters_of(git: Git, index: Path, paths: Sequence[bytes], as_of: str | None = None) -> dict[bytes, bytes]:
    """The filter of each path that has one. `as_of` is a tree whose attributes count instead of those on disk."""
    if not paths:
        return {}
    git = _with_new_index(git, index)
    if as_of:
        git.run("read-tree", as_of)
    options = ("--cached",) if as_of else ()
    fields = records(git.run("check-attr", *options, "-z", "--stdin", "filter", stdin=joined(paths)))
    found = zip(fields[::3], fields[2::3], strict=True)
    return {path: name for path, name in found if name not in (b"unspecified", b"unset")}


def _with_new_index(git: Git, index: Path) -> Git:
    for file in (index, index.with_name(f"{index.name}.lock")):
        file.unlink(missing_ok=True)
    return git.with_index(index)
