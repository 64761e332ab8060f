"""Files as git would commit them, after its line endings, filters and modes."""

from collections.abc import Sequence
from pathlib import Path

from jumar_actors.git.objects import Change, Entry, Objects, index_info, staged
from jumar_actors.git.program import Git, joined


def as_committed(
    git: Git, objects: Objects, index: Path, tree: str, changes: Sequence[Change]
) -> dict[bytes, Entry | None]:
    """What `git add` would make of the changed paths, on top of `tree`.

    They go through an index that holds them alone, so the cost does not grow with the repository. It starts with their
    old entries, by which git decides on line endings.
    """
    entries: dict[bytes, Entry | None] = {change.path: None for change in changes}
    if present := [change.path for change in changes if change.new]:
        for file in (index, index.with_name(f"{index.name}.lock")):
            file.unlink(missing_ok=True)
        git = git.with_index(index)
        if old := objects.find(tree, present):
            git.run("update-index", "-z", "--index-info", stdin=index_info(old.items()))
        git.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(present))
        entries.update(staged(git))
    return entries
