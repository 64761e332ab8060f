"""Fills the submodules of a worktree of our own: from the user's checkout, or else from their remotes."""

import os
from collections.abc import Iterator
from pathlib import Path

from jumar_actors.git.objects import GITLINK, staged
from jumar_actors.git.private import PrivateGit
from jumar_actors.git.program import Git, failure, records
from jumar_actors.git.remote import FETCH_SECONDS, NETWORK_SETTINGS
from jumar_actors.git.repository import Repository, git_dir_of
from jumar_actors.git.worktrees import fill_large_files


def fill(git: Git, git_dir: Path, checkout: Path) -> None:
    """`git` is at our worktree. Each gets a private git directory, where `git submodule` would look for it."""
    for name, path, commit in _declared(git):
        if not (lender := repository_in(checkout / path, git)):
            continue
        own = PrivateGit(git_dir / "modules" / name, lender, checkout / path, lender.common_dir)
        own.make(commit)
        (git.folder / path / ".git").write_bytes(own.link)
        inner = git.at(own.git_dir, git.folder / path)
        _fetch_if_missing(inner, commit, checkout / path)
        inner.run("read-tree", "--reset", "-u", commit)
        fill_large_files(inner, own.git_dir)
        fill(inner, own.git_dir, checkout / path)


def clone(git: Git, git_dir: Path) -> None:
    """For a repository with no checkout. One that cannot be fetched stays empty, since `setup` may have the key."""
    git = git.with_settings(*NETWORK_SETTINGS)
    for _, path, _ in _declared(git):
        update = ("--literal-pathspecs", "submodule", "update", "-q", "--init", "--recursive", "--force", "--", path)
        git.finish(update, timeout=FETCH_SECONDS)
    for config in filter(Path.is_file, git_dir.glob("modules/**/config")):
        git.maybe("config", "--file", str(config), "--unset", "core.worktree")  # the worktree is yet to be renamed


def move(git: Git, commit: str, checkout: Path) -> None:
    """Check another commit out in the submodule that `git` is at, and follow with those inside it. Edits stay."""
    if git.maybe("rev-parse", "HEAD") != commit:
        _fetch_if_missing(git, commit, checkout)
        git.maybe("checkout", "-q", "--detach", commit)
    for _, path, wanted in _declared(git):
        if inner := git_in(git.folder / path, git):
            move(inner, wanted, checkout / path)


def repository_in(folder: Path, outer: Git) -> Repository | None:
    env = {name: value for name, value in outer.env.items() if name != "GIT_WORK_TREE"}
    repository = Repository(git_dir_of(folder, folder / ".git"), env)
    return repository if folder.resolve() == folder and repository.exists() else None


def git_in(folder: Path, outer: Git) -> Git | None:
    repository = repository_in(folder, outer)
    return repository.git.at(repository.common_dir, folder) if repository else None


def _declared(git: Git) -> Iterator[tuple[str, str, str]]:
    """The name, path and commit of each."""
    if not (git.folder / ".gitmodules").is_file():
        return
    _, listed, _ = git.finish(("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"))
    links = {path: entry.id for path, entry in staged(git).items() if entry.mode == GITLINK}
    for key, _, path in (record.partition(b"\n") for record in records(listed)):
        name = os.fsdecode(key.removeprefix(b"submodule.").removesuffix(b".path"))
        if path in links and not {"", ".", ".."} & set(name.split("/")):
            yield name, os.fsdecode(path), links.pop(path)


def _fetch_if_missing(git: Git, commit: str, checkout: Path) -> None:
    """First as `git submodule update` does, since a server may hand out only what its refs name."""
    for wanted in ((), ("origin", commit), None):
        if git.maybe("cat-file", "-t", commit) == "commit":
            return
        if wanted is not None:
            git.maybe("-c", "fetch.negotiationAlgorithm=noop", "fetch", "-q", "--no-recurse-submodules", *wanted)
    raise failure(
        f"The submodule {checkout} lacks the commit {commit}, and it could not be fetched. "
        "Get it there, as with git submodule update, then try again."
    )
