"""The end of a Delivery in git: its result is preserved and published, and the rest is cleared away. Blocking."""

import shlex
from contextlib import suppress

from jumar_actors.custody.merge_ops import MergeOps
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.storage.files import remove_for_good
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import SALVAGE_FOLDER, Merge, Savepoint

MAX_PATCH = 1 << 20


def patch(paths: WorkspacePaths, old: str, new: str) -> str:
    """Between two trees or commits."""
    options = ("-p", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    git = paths.repository.git.with_settings("core.quotePath=false")
    data = git.first_bytes(MAX_PATCH + 1, "diff-tree", *options, old, new)
    # A NUL cannot travel in an argument or in the environment.
    text = data[:MAX_PATCH].decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
    if len(data) > MAX_PATCH:
        return f"{text}\n[The diff is cut off at 1 MiB. For all of it, run: git diff {old} {new}]\n"
    return text


def whole_commit(paths: WorkspacePaths, savepoint: Savepoint, message: str, *, must_sign: bool) -> str:
    """Its head, or a new child of that with what was saved and not yet committed. Conflicts are left out."""
    objects, merge = paths.repository.objects, savepoint.merge or Merge()
    if merge.conflicts or not (merge.parents or savepoint.tree != objects.tree_of(savepoint.head)):
        return savepoint.head
    parents = [savepoint.head, *merge.parents]
    try:
        return objects.commit(savepoint.tree, parents, message, for_branch=True)
    except Refused:
        if must_sign:
            raise
        return objects.commit(savepoint.tree, parents, message)  # a locked key must not block a cancel


def preserve(ops: MergeOps, savepoint: Savepoint | None, success: bool) -> Preserved:
    paths = ops.paths
    start = paths.workspace.start
    commit = start.head if start and start.merge else paths.workspace.first_commit  # that may have conflict markers
    if savepoint:
        commit = whole_commit(paths, savepoint, f"Remaining changes of {paths.delivery}", must_sign=success)
    ref = f"{paths.refs}/result/{commit[:12]}"
    paths.repository.refs.pin(ref, commit)
    kept = None
    with suppress(Refused):  # a file that git cannot read must not block the end; the worktree is then left alone
        kept = ops.keep_leftovers(savepoint)
        if savepoint:
            ops.take_back_merge(savepoint)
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
        if not repository.refs.swap(workspace.publish, _expected_tip(paths, result.commit), result.commit, again=again):
            happened = "has moved since the Delivery began" if workspace.publish_from else "already exists"
            return _conflict(paths, result, f"The branch {branch} {happened}")
    return Published(Publication("published", workspace.publish, result.commit))


def _expected_tip(paths: WorkspacePaths, commit: str) -> str | None:
    """Where the branch stood at admission; or where it has moved on to, if the result has merged that."""
    repository, first = paths.repository, paths.workspace.publish_from
    tip = repository.refs.read(paths.workspace.publish)
    return tip if first and tip and repository.contains(tip, first) and repository.contains(commit, tip) else first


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
    paths.attempts_file.unlink(missing_ok=True)
    paths.repository.refs.delete(paths.savepoints_ref)


def _conflict(paths: WorkspacePaths, result: Preserved, cause: str) -> Published:
    command = shlex.join(["git", "-C", paths.workspace.repo, "merge", str(result.ref)])
    why = f"{cause}, so nothing was published. The result is at {result.ref}. Bring it in with: {command}"
    return Published(Publication("conflict", result.ref, result.commit), why)
