"""The life of an isolated workspace in git: its start, its change, and its removal. Blocking.

Each function can be cut short anywhere and run again.
"""

import hashlib
from contextlib import closing

from msgspec.structs import replace

from jumar_actors.custody import outcome
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.storage.files import remove_for_good
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.activation import Start, Workspace
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import Change, Savepoint


def base_commit(paths: WorkspacePaths, savepoint: Savepoint) -> str:
    """The savepoint's head, or a child of it with what was saved and not yet committed."""
    commit = outcome.whole_commit(paths, savepoint, f"Earlier changes of {paths.delivery}", must_sign=True)
    if commit != savepoint.head:
        Savepoints(paths).keep(commit)
    return commit


def planned(paths: WorkspacePaths, key: str, base: str, baseline: Savepoint, upstream: str | None) -> Workspace:
    """For the branch or item with this key. Nothing is made."""
    name, outer = hashlib.sha256(key.encode()).hexdigest()[:10], paths.workspace
    return replace(
        outer,
        # Tools such as Docker Compose name things after the folder, so no two have the same name.
        worktree=str(paths.isolated_folder / name / f"{paths.delivery}-{name}"),
        in_place=False,
        start=Start(base, base, outer.start.baseline if outer.start else baseline, base, upstream=upstream),
        isolation=(*outer.isolation, name),
    )


def finish(paths: WorkspacePaths, savepoint: Savepoint, *, succeeded: bool) -> Change:
    message = f"Remaining changes of {paths.delivery}"
    commit = outcome.whole_commit(paths, savepoint, message, must_sign=succeeded)
    paths.repository.refs.pin(ref := f"{paths.isolated_refs}/change", commit)
    base, store, upstream = paths.workspace.first_commit, paths.store, savepoint.upstream
    shared = store.git.line("merge-base", "--all", upstream, commit).split() if upstream else []
    return Change(base, commit, ref, tuple(sorted(each for each in shared if not store.contains(base, each))))


def keep_leftovers(ops: WorktreeOps, savepoint: Savepoint | None) -> None:
    paths = ops.paths
    try:
        if kept := ops.keep_leftovers(savepoint):
            ops.notices.append(f"What was left in an isolated workspace is kept at {kept}")
    except Refused as error:
        paths.kept_folder.mkdir(parents=True, exist_ok=True)
        moved = paths.root.rename(paths.kept_folder / paths.root.name)
        ops.notices.append(f"A workspace was moved to {moved}, as git could not keep its files: {error}")


def remove_all_but_commits(paths: WorkspacePaths) -> None:
    folders = [each for each in paths.root.parent.glob("*") if each != paths.repository.common_dir]
    if paths.has_worktree():
        paths.remove_worktree()
    elif folders:
        paths.reap()  # the checkout of an owner that was killed may still be writing
    for folder in folders:
        remove_for_good(folder)


def release(paths: WorkspacePaths) -> None:
    with closing(paths):
        # Those of the workspaces within it have been released to it, and go along.
        paths.held[-1].release(paths.all_isolated_refs, paths.workspace.first_commit)
    remove_for_good(paths.root.parent)
