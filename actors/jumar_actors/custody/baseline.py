"""The first savepoint of a Delivery. Blocking."""

import os
from collections.abc import Callable

from msgspec.structs import replace

from jumar_actors.custody import scope
from jumar_actors.custody.backups import Backup
from jumar_actors.custody.heads import Heads
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.git.objects import GITLINK, staged
from jumar_actors.git.raw import RawFiles, Scan
from jumar_actors.git.store import PrivateStore
from jumar_actors.language import globs
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import Savepoint

UNCOMMITTED = "Uncommitted changes at the start of"


def take(
    paths: WorkspacePaths, heads: Heads, raw: RawFiles, is_scratch: Callable[[bytes], bool], notices: list[str]
) -> tuple[Savepoint, Scan, tuple[bytes, ...]]:
    """Gives the savepoint, its scan, and the folders of the submodules."""
    store, savepoints, workspace = paths.store, Savepoints(paths), paths.workspace
    head = base = workspace.first_commit
    tree = store.objects.tree_of(base)
    raw.start_at(base)
    if not workspace.in_place:
        heads.start_at(base, tree)  # a loss of power may have torn the new worktree's index, or lost it
    links = {}
    if workspace.in_place or _has_submodules(store, tree):
        tracked = staged(heads.own.git)
        links = {path: entry for path, entry in tracked.items() if entry.mode == GITLINK}
        raw.track({path: entry for path, entry in tracked.items() if path not in links})
    submodules = tuple(path + b"/" for path in links)
    if paths.is_from_cache and (
        empty := [name for name in submodules if not (paths.root / os.fsdecode(name) / ".git").exists()]
    ):
        notices.append(
            f"These submodules could not be fetched, so they are empty: {scope.listing(empty)}. "
            "Let this worker read their remotes, or fill them in `setup`."
        )
    if not workspace.in_place:
        scan, start = _scan_new_worktree(paths, heads, raw, is_scratch, submodules, notices), workspace.start
        savepoint = savepoints.pin(start.head if start else head, tree, scan.tree, tree, start.merge if start else None)
        if start:
            savepoint = replace(savepoint, upstream=start.upstream)
            heads.follow(savepoint)
        return savepoint, scan, submodules
    scan = raw.scan(
        lambda path: is_scratch(path) or (path.endswith(b"/") and not scope.is_within(path, submodules)), first=True
    )
    uncommitted = store.objects.overlay(tree, savepoints.convert(tree, scan.changes, submodules, modes=False) | links)
    if uncommitted != tree:
        head = store.commit(uncommitted, [base], f"{UNCOMMITTED} {paths.delivery}", for_branch=True)
    return savepoints.pin(head, uncommitted, scan.tree, tree), scan, submodules


def _has_submodules(store: PrivateStore, tree: str) -> bool:
    if (files := store.objects.files(tree)) is not None:
        return any(entry.mode == GITLINK for entry in files.values())
    return b"\x00160000 " in b"\0" + store.git.run("ls-tree", "-r", "-d", "-z", tree)


def _scan_new_worktree(
    paths: WorkspacePaths,
    heads: Heads,
    raw: RawFiles,
    is_scratch: Callable[[bytes], bool],
    submodules: tuple[bytes, ...],
    notices: list[str],
) -> Scan:
    """It differs from the base only by git's filters, unless it was edited or a loss of power tore its files."""
    base, git = paths.workspace.first_commit, heads.own.git
    is_copy = globs.matcher(paths.workspace.copy)  # the base may not ignore what was copied

    def scan() -> Scan:
        return raw.scan(lambda path: is_scratch(path) or is_copy(os.fsdecode(path)), first=True)

    found = scan()
    if all(change.old or scope.is_within(change.path, submodules) for change in found.changes) and (
        not found.changes or git.holds("diff-files", "--quiet", "--ignore-submodules=none")
    ):
        return found
    backup = Backup(paths, "baseline", "Found in the worktree before the first step", base)
    is_first_try = backup.ref is None
    backup.add_files(found, paths.store.objects.tree_of(base), submodules)
    raw.roll_back(found)
    paths.check_out(base, paths.root)
    again = scan()
    if is_first_try and again.tree == found.tree:
        # Git calls a file changed for ever if it was committed against its attributes.
        backup.drop()
    else:
        notices.append(f"The worktree had changed before the first step. Its files are kept at {backup.name}")
    return again
