"""Decides where a Delivery will work and publish, and makes that place. Blocking.

Whatever needs dulwich is imported on first use, so that a command which only reads starts fast.
"""

import os
import re
import shlex
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jumar.admission.orders import Order
from jumar_actors.git import config
from jumar_actors.git.hold import WorktreeHold, WorktreeHolder
from jumar_actors.git.program import Git, printable, records
from jumar_actors.language import globs
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Manifest, Workspace
from jumar_schemas.errors import Refused, io_refusal
from jumar_schemas.wording import either, how_to, option

if TYPE_CHECKING:
    from jumar_actors.git.repository import Repository

MAX_NAMED = 5
_PLAIN_BRANCH = re.compile(r"[\w-]+(/[\w-]+)*")


def find_root(folder: Path) -> Path:
    """The top of the worktree that the folder is in."""
    if not os.path.isdir(folder):
        raise Refused("not_a_repository", f"{folder} is not a folder. Name a git repository with {option('--repo')}.")
    git, asked = git_in(folder), ("rev-parse", "--is-inside-work-tree")
    inside, _, root = (git.maybe(*asked, "--show-toplevel") or "").partition("\n")
    if inside == "true":
        return Path(root).resolve()
    try:
        git.run(*asked)
    except Refused as error:
        if "not a git repository" in error.message:
            why = f"{folder} is not in a git repository. Name one with {option('--repo')}, or make one with: git init"
            raise Refused("not_a_repository", why) from None
        raise Refused("unsupported_repository", f"git cannot use the repository. {error}") from None
    why = f"{folder} is a bare repository or a .git folder. "
    raise Refused("unsupported_repository", why + f"Name a folder of checked-out files with {option('--repo')}.")


def plan_workspace(order: Order, root: Path, delivery: str, folder: Path) -> tuple[Workspace, list[str]]:
    """The Workspace, and notices for the user. Makes nothing, but for a first commit that no ref names."""
    from jumar_actors.git.repository import Repository

    base, publish, in_place, remote = order.base, order.publish, order.in_place, order.remote
    git, inherited = git_in(root), order.lineage.start if order.lineage else None
    common_dir, head = _common_dir_and_head(git)
    worktree = root if in_place else folder.resolve()
    for path in (root, common_dir, worktree):
        if not str(path).isprintable():
            why = f"The path {printable(bytes(path))!r} has a character that cannot be stored. Rename that folder."
            raise Refused("unsupported_repository", why)
    for glob in order.copy:
        if problem := globs.problem(glob):
            raise Refused("invalid_argument", f"{option('--copy')}: {problem}.")
    branch = branch_for(git, delivery, publish)
    start = head if base is None else _commit(git, base)
    if start is None and base not in (None, "HEAD"):
        raise Refused(
            "invalid_base", f"{option('--base')} {base!r} names no commit in {root}. Give a branch, tag or commit."
        )
    if in_place:
        _check_in_place(git, WorktreeHold(common_dir, root), start == head)

    with closing(Repository(common_dir, git.env)) as repository:
        if start is None:
            objects = repository.objects
            start = objects.commit(objects.empty_tree(), [], "Empty start", for_branch=True)
            objects.sync()
        tip = None if publish is None else remote.tip if remote else repository.refs.read(branch)
        # A cache has all of the base's history, so a tip that it lacks is not in there.
        if tip and not (_commit(git, tip) and repository.contains(start, tip)):
            name = branch.removeprefix("refs/heads/")
            why = f"The branch {name} has commits that the base lacks, so the result could not advance it. "
            given = either(f"--base {shlex.quote(name)}", f"base={name!r}")
            raise Refused("publish_diverged", why + f"Start from it with: {given}")
        notices = [] if remote else _conflicts_ahead(repository, branch, tip)
    if not in_place and not remote:
        # What the user's worktree holds by now has no bearing on a fork.
        notices += ([] if inherited else _left_out(git, folder)) + _unmatched(git, order.copy)
    workspace = Workspace(
        repo=str(root),
        common_dir=str(common_dir),
        worktree=str(worktree),
        base=start,
        in_place=in_place,
        publish=branch,
        publish_from=tip,
        copy=order.copy,
        scratch=tuple(dict.fromkeys(glob for each in order.workflow.definition.workflows for glob in each.scratch)),
        keep=tuple(dict.fromkeys(glob for each in order.workflow.definition.workflows for glob in each.keep)),
        start=inherited,
        remote=remote,
        raw_in_home=True,
    )
    return workspace, notices


def prepare_workspace(home: Path, manifest: Manifest, environment: Environment | None = None) -> None:
    """Make the worktree, or take the hold on the user's. May be called again, until the Delivery is retired.

    `environment` names the credentials to keep from git, and so from a repository's filters.
    """
    from jumar_actors.system.workspace_paths import WorkspacePaths

    paths = WorkspacePaths(home, manifest, environment or Environment(()))
    paths.require_repository()
    try:
        if not paths.workspace.in_place:
            if not paths.has_worktree():
                paths.make_worktree(paths.workspace.first_commit)
            return
        if paths.home == paths.root:
            raise Refused(
                "invalid_config", f"JUMAR_HOME is the worktree {paths.root} itself. Set it to another folder."
            )
        paths.make_private_folder()
        if (holder := paths.hold.take(paths.holder)) != paths.holder:
            remove_tree(paths.private)
            raise _busy(paths.root, holder)
    except OSError as error:
        raise io_refusal(error) from error


def discard_workspace(home: Path, manifest: Manifest) -> None:
    """Undo `prepare_workspace`, and a fork's `anchor`, as far as the cause of the admission's failure allows."""
    from jumar_actors.system.workspace_paths import WorkspacePaths

    paths = WorkspacePaths(home, manifest, Environment(()))
    if paths.workspace.start:
        with closing(paths.repository), suppress(Refused, OSError):
            paths.repository.refs.delete(paths.saved_ref)
    with suppress(OSError):
        if paths.workspace.in_place:
            remove_tree(paths.private)
            paths.hold.release(paths.holder)
        else:
            paths.remove_worktree()
            remove_tree(paths.private)


def git_in(folder: Path | str) -> Git:
    # Git's words are read here, and looking must not rewrite the user's index.
    return Git(Path(folder), {**Environment(()).for_child(), "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"})


def _common_dir_and_head(git: Git) -> tuple[Path, str | None]:
    asked = ("rev-parse", "--git-common-dir")
    folder, _, head = (git.maybe(*asked, "--verify", "-q", "HEAD^{commit}") or "").rpartition("\n")
    common_dir = (git.folder / (folder or git.line(*asked))).resolve()
    if config.of(git.at(common_dir, common_dir)).local("extensions.refstorage") not in (None, "files"):
        why = f"{git.folder} keeps its refs in a reftable, which Jumar cannot write. Convert it with: "
        raise Refused("unsupported_repository", why + "git refs migrate --ref-format=files")
    return common_dir, head or None


def _commit(git: Git, name: str) -> str | None:
    if not name.isprintable() or name.startswith(("-", "^")):
        return None
    # In two steps, since a suffix would become part of a name such as ":/text".
    found = git.maybe("rev-parse", "--verify", "-q", name)
    return found and git.maybe("rev-parse", "--verify", "-q", f"{found}^{{commit}}")


def branch_for(git: Git, delivery: str, publish: str | None) -> str:
    def is_valid(name: str) -> bool:
        usable = name.isprintable() and name not in ("HEAD", "@") and not name.startswith("-")
        if not usable or len(name.encode()) >= 240:
            return False
        return bool(_PLAIN_BRANCH.fullmatch(name)) or git.holds("check-ref-format", f"refs/heads/{name}")

    if not is_valid(f"jumar/{delivery}"):
        raise Refused(
            "invalid_id", f"The id {delivery!r} cannot be part of a branch name. Choose another with {option('--id')}."
        )
    if publish is None:
        return f"refs/heads/jumar/{delivery}"
    name = publish.removeprefix("refs/heads/")
    if not is_valid(name) or name.startswith("refs/"):
        raise Refused(
            "invalid_branch",
            f"{option('--publish')} {publish!r} is not a valid branch name. Give one such as feature/login.",
        )
    return f"refs/heads/{name}"


def _check_in_place(git: Git, hold: WorktreeHold, at_head: bool) -> None:
    if not at_head:
        raise Refused(
            "invalid_base",
            f"{option('--in-place')} works on what is checked out. "
            f"Drop {option('--base')}, or check that commit out first.",
        )
    if holder := hold.holder():
        raise _busy(git.folder, holder)
    if Git(git.folder, git.env, settings=()).maybe("config", "--type=bool", "core.sparseCheckout") == "true":
        why = f"{git.folder} is a sparse checkout. "
        why += f"Drop {option('--in-place')}, or first run: git sparse-checkout disable"
        raise Refused("sparse_checkout", why)
    if unmerged := [record.partition(b"\t")[2] for record in records(git.run("ls-files", "--unmerged", "-z"))]:
        why = f"{git.folder} has unmerged files: {_some(sorted(set(unmerged)))}. "
        why += f"Resolve them, or drop {option('--in-place')}."
        raise Refused("unmerged_paths", why)


def _busy(root: Path, holder: WorktreeHolder) -> Refused:
    return Refused(
        "worktree_busy",
        f"The Delivery {holder.name} (in the home {printable(holder.home)}) is using {root} in place. "
        f"Let it finish, drop {option('--in-place')}, or end it with: {how_to('cancel', holder.name)}",
    )


def _conflicts_ahead(repository: "Repository", branch: str, expected: str | None) -> list[str]:
    name = branch.removeprefix("refs/heads/")
    if worktree := repository.user_of(branch):
        cause = f"The branch {name} is checked out in {worktree}"
    elif repository.refs.read(branch) != expected:
        cause = f"The branch {name} already exists"
    elif other := repository.refs.clash(branch):
        cause = f"The branch {name} cannot be made while {other} exists"
    else:
        return []
    return [f"{cause}. Unless that changes, the result will be kept under a ref and not published."]


def _left_out(git: Git, folder: Path) -> list[str]:
    output = b""
    with suppress(Refused):  # a notice is not worth a refusal
        # With the user's own settings, or what a sparse checkout lacks would look deleted.
        plain = Git(git.folder, git.env, settings=("core.fsmonitor=false",))
        output = plain.run("status", "--porcelain", "-z", "-unormal", "--no-renames")
    paths = [record[3:] for record in records(output)]
    paths = [path for path in paths if not folder.resolve().is_relative_to(git.folder / os.fsdecode(path))]
    if not paths:
        return []
    advice = f"Commit them first, or use {option('--in-place')}."
    return [f"Uncommitted changes are not part of this run: {_some(paths)}. {advice}"]


def _unmatched(git: Git, copy: tuple[str, ...]) -> list[str]:
    from jumar_actors.git.worktrees import ignored_files

    ignored = ignored_files(git) if copy else []
    unmatched = [glob for glob in copy if not glob.startswith("!") and not any(map(globs.matcher((glob,)), ignored))]
    return [f"{option('--copy')} {glob} matches no git-ignored file in {git.folder}." for glob in unmatched]


def _some(paths: list[bytes]) -> str:
    more = f" and {len(paths) - MAX_NAMED} more" if len(paths) > MAX_NAMED else ""
    return ", ".join(map(printable, paths[:MAX_NAMED])) + more
