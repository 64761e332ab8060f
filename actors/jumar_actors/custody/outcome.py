"""The end of a Delivery in git: its result is preserved and published, and the rest is cleared away. Blocking."""

import shlex
from contextlib import suppress

from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.storage.files import remove_for_good
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import SALVAGE_FOLDER, Merge, Savepoint

MAX_PATCH = 1 << 20


def patch(paths: WorkspacePaths, old: Savepoint, new: Savepoint) -> str:
    options = ("-p", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    git = paths.repository.git.with_settings("core.quotePath=false")
    data = git.first_bytes(MAX_PATCH + 1, "diff-tree", *options, old.tree, new.tree)
    # A NUL cannot travel in an argument or in the environment.
    text = data[:MAX_PATCH].decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
    if len(data) > MAX_PATCH:
        return f"{text}\n[The diff is cut off at 1 MiB. For all of it, run: git diff {old.tree} {new.tree}]\n"
    return text


def preserve(ops: WorktreeOps, savepoint: Savepoint | None, success: bool) -> Preserved:
    paths, objects = ops.paths, ops.paths.repository.objects
    commit = savepoint.head if savepoint else paths.workspace.first_commit
    merge = (savepoint and savepoint.merge) or Merge()
    if savepoint and not merge.conflicts and (merge.parents or savepoint.tree != objects.tree_of(commit)):
        parents, message = [commit, *merge.parents], f"Remaining changes of {paths.delivery}"
        try:
            commit = objects.commit(savepoint.tree, parents, message, for_branch=True)
        except Refused:
            if success:
                raise
            commit = objects.commit(savepoint.tree, parents, message)  # a locked key must not block a cancel
    ref = f"{paths.refs}/result/{commit[:12]}"
    paths.repository.refs.pin(ref, commit)
    kept = None
    with suppress(Refused):  # a file that git cannot read must not block the end; the worktree is then left alone
        kept = ops.keep_leftovers(savepoint)
    return Preserved(commit, ref, kept, str(paths.dropped_folder) if paths.dropped_folder.exists() else None)


def has_landed(paths: WorkspacePaths, commit: str) -> bool:
    """Whether the branch holds the result, even if it has moved on since."""
    refs, branch = paths.repository.refs, paths.workspace.publish
    tip = refs.read(branch)
    if not tip or not paths.repository.contains(tip, commit):
        return False
    refs.sync(branch)
    return True


def publish(paths: WorkspacePaths, result: Preserved, *, again: bool) -> Published:
    """`again` says that an earlier try may have got as far as the swap."""
    assert result.commit
    workspace, repository = paths.workspace, paths.repository
    branch = workspace.publish.removeprefix("refs/heads/")
    if not has_landed(paths, result.commit):
        if worktree := repository.user_of(workspace.publish):
            return _conflict(paths, result, f"The branch {branch} is checked out in {worktree}")
        if other := repository.refs.clash(workspace.publish):
            return _conflict(paths, result, f"The branch {branch} cannot be made while {other} exists")
        if not repository.refs.swap(workspace.publish, workspace.publish_from, result.commit, again=again):
            happened = "has moved since the Delivery began" if workspace.publish_from else "already exists"
            return _conflict(paths, result, f"The branch {branch} {happened}")
    return Published(Publication("published", workspace.publish, result.commit))


def retire(ops: WorktreeOps, savepoint: Savepoint | None, has_repository: bool) -> None:
    paths = ops.paths
    if not has_repository:
        if paths.workspace.in_place and paths.repository.exists():
            paths.hold.release(paths.holder)
        if paths.has_worktree() and not paths.workspace.in_place:
            ops.notices.append(f"The repository is gone, so the only copy of the work was left in {paths.root}")
        return
    if paths.workspace.in_place:
        salvage = paths.root / SALVAGE_FOLDER  # an attempt that was cut short may have left it
        if paths.hold.holder() == paths.holder and salvage.resolve() == salvage:
            remove_for_good(salvage)
        paths.hold.release(paths.holder)
    else:
        try:
            ops.keep_leftovers(savepoint)  # a person may have worked there while the publication was unknown
        except Refused as error:
            ops.notices.append(f"The worktree {paths.root} was left, as its files could not be kept: {error}")
        else:
            paths.remove_worktree()
    paths.repository.refs.delete(paths.savepoints_ref)


def _conflict(paths: WorkspacePaths, result: Preserved, cause: str) -> Published:
    command = shlex.join(["git", "-C", paths.workspace.repo, "merge", str(result.ref)])
    why = f"{cause}, so nothing was published. The result is at {result.ref}. Bring it in with: {command}"
    return Published(Publication("conflict", result.ref, result.commit), why)
