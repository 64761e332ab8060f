"""The end of a Delivery in git: its result is preserved and published, and the rest is cleared away. Blocking."""

import shlex

from jumar_actors.custody.keeper import WorktreeOps
from jumar_actors.custody.site import WorkspacePaths
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import Merge, Savepoint

MAX_PATCH = 1 << 20


def patch(site: WorkspacePaths, old: Savepoint, new: Savepoint) -> str:
    options = ("-p", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")
    git = site.repository.git.with_settings("core.quotePath=false")
    data = git.first_bytes(MAX_PATCH + 1, "diff-tree", *options, old.tree, new.tree)
    # A NUL cannot travel in an argument or in the environment.
    text = data[:MAX_PATCH].decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
    if len(data) > MAX_PATCH:
        return f"{text}\n[The diff is cut off at 1 MiB. For all of it, run: git diff {old.tree} {new.tree}]\n"
    return text


def preserve(keeper: WorktreeOps, savepoint: Savepoint | None) -> Preserved:
    site, objects = keeper.site, keeper.site.repository.objects
    commit = savepoint.head if savepoint else site.workspace.first_commit
    merge = (savepoint and savepoint.merge) or Merge()
    if savepoint and not merge.conflicts and (merge.parents or savepoint.tree != objects.tree_of(commit)):
        message = f"Remaining changes of {site.delivery}"
        commit = objects.commit(savepoint.tree, [commit, *merge.parents], message, for_branch=True)
    ref = f"{site.refs}/result/{commit[:12]}"
    site.repository.refs.pin(ref, commit)
    try:
        return Preserved(commit, ref, keeper.keep_leftovers(savepoint))
    except Refused:  # a file that git cannot read must not bar the end; retirement then leaves the worktree alone
        return Preserved(commit, ref)


def has_landed(site: WorkspacePaths, commit: str) -> bool:
    """Whether the branch holds the result, even if it has moved on since."""
    refs, branch = site.repository.refs, site.workspace.publish
    tip = refs.read(branch)
    if not tip or not site.repository.contains(tip, commit):
        return False
    refs.sync(branch)
    return True


def publish(site: WorkspacePaths, result: Preserved, *, again: bool) -> Published:
    """`again` says that an earlier try may have got as far as the swap."""
    assert result.commit
    workspace, repository = site.workspace, site.repository
    branch = workspace.publish.removeprefix("refs/heads/")
    if not has_landed(site, result.commit):
        if worktree := repository.user_of(workspace.publish):
            return _conflict(site, result, f"The branch {branch} is checked out in {worktree}")
        if other := repository.refs.clash(workspace.publish):
            return _conflict(site, result, f"The branch {branch} cannot be made while {other} exists")
        if not repository.refs.swap(workspace.publish, workspace.publish_from, result.commit, again=again):
            happened = "has moved since the Delivery began" if workspace.publish_from else "already exists"
            return _conflict(site, result, f"The branch {branch} {happened}")
    return Published(Publication("published", workspace.publish, result.commit))


def retire(keeper: WorktreeOps, savepoint: Savepoint | None, has_repository: bool) -> None:
    site = keeper.site
    if not has_repository:
        if site.workspace.in_place and site.repository.exists():
            site.hold.release(site.holder)
        if site.has_worktree() and not site.workspace.in_place:
            keeper.notices.append(f"The repository is gone, so the only copy of the work was left in {site.root}")
        return
    if site.workspace.in_place:
        site.hold.release(site.holder)
    else:
        try:
            keeper.keep_leftovers(savepoint)  # a person may have worked there while the publication was unknown
        except Refused as error:
            keeper.notices.append(f"The worktree {site.root} was left, as its files could not be kept: {error}")
        else:
            site.remove_worktree()
    site.repository.refs.delete(site.savepoints_ref)


def _conflict(site: WorkspacePaths, result: Preserved, cause: str) -> Published:
    command = shlex.join(["git", "-C", site.workspace.repo, "merge", str(result.ref)])
    why = f"{cause}, so nothing was published. The result is at {result.ref}. Bring it in with: {command}"
    return Published(Publication("conflict", result.ref, result.commit), why)
