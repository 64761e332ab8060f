"""What is left of a merge after a step: its parents, and the conflicts that are still open. Blocking."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

from jumar_actors.custody.markers import Markers
from jumar_actors.git import disk
from jumar_actors.git.objects import FileEntry
from jumar_actors.git.program import Git
from jumar_actors.language import globs
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import Merge, Savepoint, Scope

STAMP = "conflicts"
"""In place, the user's index shows no conflict. A file that is newer than this one counts as added instead."""


def still_open(
    paths: WorkspacePaths,
    git: Git,
    savepoint: Savepoint,
    tree: str,
    *,
    parents: Sequence[str],
    stages: dict[bytes, list[bytes]],
    changed: Collection[bytes],
    scope: Scope,
) -> Merge | None:
    """`parents` and `stages` are what git shows now. `changed` are further files that may have got markers."""
    objects, earlier = paths.store.objects, savepoint.merge or Merge()
    is_forgotten = bool(earlier.parents) and not parents and _is_still_merged(paths, savepoint, tree)
    goes_on = is_forgotten or any(paths.store.contains(new, old) for new in parents for old in earlier.parents)
    if goes_on:
        lost = [old for old in earlier.parents if not any(paths.store.contains(new, old) for new in parents)]
        parents = [*lost, *parents]
    for path in earlier.conflicts:
        may_resolve = not goes_on or (not is_forgotten and globs.allows(scope, os.fsdecode(path)))
        if not may_resolve or not (paths.own or _is_touched(paths, path)):
            stages = {path: earlier.stages_of(path)} | stages
    now, before = objects.find(tree, {*stages, *earlier.conflicts, *changed}), objects.find(savepoint.tree, stages)
    markers = Markers(git, objects, [savepoint.head, *(parents or earlier.parents)])

    def is_open(path: bytes) -> bool:
        """An edit resolves it, since a sandbox may forbid `git add`."""
        if markers.are_in(path, now[path], had_conflict=path in stages or path in earlier.conflicts):
            return True
        if path in earlier.conflicts:
            return bool(stages.get(path)) and now[path] == before.get(path)
        return path in stages and _is_as_git_left_it(git, path, stages[path], now[path])

    conflicts = tuple(filter(is_open, sorted(now)))
    if not (parents or conflicts):
        return None
    left = tuple(record for path in conflicts for record in stages.get(path, ()))
    return Merge(tuple(parents), conflicts, left, *((earlier.subject, earlier.upstream) if goes_on else ("", None)))


def _is_still_merged(paths: WorkspacePaths, savepoint: Savepoint, tree: str) -> bool:
    """`git stash` and `git reset` make git forget a merge, as an abort does. Only an abort also undoes its files."""
    assert savepoint.merge
    objects = paths.store.objects
    merged = objects.changes(objects.tree_of(savepoint.head), savepoint.tree)
    now = objects.find(tree, (change.path for change in merged))
    undone = {path for path, old, _ in merged if now.get(path) == old}
    return len(undone) < len(merged) and undone <= set(savepoint.merge.conflicts)


def _is_touched(paths: WorkspacePaths, path: bytes) -> bool:
    with suppress(OSError):
        return (paths.root / os.fsdecode(path)).lstat().st_mtime_ns > (paths.private / STAMP).stat().st_mtime_ns
    return False


def _is_as_git_left_it(git: Git, path: bytes, stages: Sequence[bytes], now: FileEntry) -> bool:
    """For a conflict that arose within the step, in a file that cannot hold markers."""
    file = git.folder / os.fsdecode(path)
    content = b"" if file.is_symlink() else disk.read(file) or b""
    versions = {fields[2]: fields[1].decode() for fields in map(bytes.split, stages) if fields[2] != b"1"}
    got_no_markers = len(versions) < 2 or b"\0" in content[:8000] or not content
    return got_no_markers and now.id in versions.values()
