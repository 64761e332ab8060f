"""Diffs for people. They write nothing to the repository or the worktree. Blocking."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from jumar_actors.git.program import Git, printable, records
from jumar_actors.system.environment import Environment
from jumar_actors.system.secret_values import blanked_bytes
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.records import ReadDiff
from jumar_schemas.errors import Refused
from jumar_schemas.history import Diff, FileChange

MAX_FILES = 3000
"""In a diff that has a limit."""

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_STATUSES: dict[bytes, Literal["added", "deleted", "renamed"]] = {b"A": "added", b"D": "deleted", b"R": "renamed"}


def read(paths: WorkspacePaths, order: ReadDiff, excludes: bytes) -> Diff:
    if not paths.repository.exists():
        raise Refused(
            "repository_missing",
            f"The changes of {paths.delivery} are in its repository, which is gone from {paths.workspace.repo}. "
            f"Put it back; or, if it has moved, look there with: git log -p --glob={paths.refs}",
        )
    git = paths.repository.git.with_settings("core.quotePath=false", "diff.suppressBlankEmpty=false")
    # It would win over any option, and a patch without context does not apply.
    git = replace(git, env={name: value for name, value in git.env.items() if name != "GIT_DIFF_OPTS"})
    # Jumar 0.1 kept files unfiltered, so they are compared with unfiltered ones.
    raw = (
        order.raw
        and not paths.workspace.raw_in_home
        and git.maybe("rev-parse", "--verify", "-q", f"{order.raw}^{{tree}}")
    )
    old = raw or _tree(paths, git, order.old)
    if order.new:
        return _diff(git, old, _tree(paths, git, order.new), order.limit)
    if not paths.has_worktree():
        return Diff(note=f"The worktree {paths.root} is gone.")
    with tempfile.TemporaryDirectory(prefix="jumar-diff-") as folder:
        git = _read_only_git(paths, git, Path(folder), excludes)
        git.run("read-tree", "--reset", old)
        git.maybe("add", "--all", "--ignore-errors")  # an agent may be changing the files under it
        return _diff(git, old, git.line("write-tree"), order.limit)


def blanked(diff: Diff, environment: Environment) -> Diff:
    hide = environment.redact
    files = tuple(msgspec.structs.replace(each, path=hide(each.path), patch=hide(each.patch)) for each in diff.files)
    return msgspec.structs.replace(diff, files=files, patch=blanked_bytes(diff.patch, environment.secrets()))


def _tree(paths: WorkspacePaths, git: Git, name: str) -> str:
    if tree := git.maybe("rev-parse", "--verify", "-q", f"{name}^{{tree}}"):
        return tree
    raise Refused(
        "files_missing",
        f"{paths.workspace.repo} no longer has {name}: a ref was deleted, or git gc took files that were never "
        f"committed. See what is left with: git for-each-ref {paths.refs}",
    )


def _read_only_git(paths: WorkspacePaths, git: Git, folder: Path, excludes: bytes) -> Git:
    """A git that sees the worktree, and writes its index and objects into this folder."""
    (folder / "objects/info").mkdir(parents=True)
    lenders = (paths.repository.common_dir / "objects", paths.git_dir / "objects")
    (folder / "objects/info/alternates").write_bytes(b"".join(bytes(each) + b"\n" for each in lenders if each.exists()))
    (folder / "excludes").write_bytes(excludes)
    git_dir = Path(paths.looking_git().env["GIT_DIR"])
    with suppress(FileNotFoundError):
        shutil.copy2(git_dir / "index", folder / "index")  # it spares reading each file that has not changed
    git = git.at(git_dir, paths.root).with_index(folder / "index")
    git = git.with_settings(f"core.excludesFile={folder / 'excludes'}", "core.fsync=none")
    return replace(git, env={**git.env, "GIT_OBJECT_DIRECTORY": str(folder / "objects")})


def _diff(git: Git, old: str, new: str, limit: int | None) -> Diff:
    if old == new:
        return Diff()
    if limit is None:
        patch = git.run(*_DIFF, "--patch", "--binary", old, new)
    else:
        patch = git.first_bytes(limit + 1, *_DIFF, "--patch", old, new)
    if is_cut := limit is not None and len(patch) > limit:
        patch = patch[: patch.rfind(b"\n", 0, limit) + 1]
    parts = iter(re.split(rb"(?m)^(?=diff --git )", patch)[1:])
    files = tuple(_files(records(git.run(*_DIFF, "--raw", "--numstat", "-z", old, new)), parts))
    if limit is not None and len(files) > MAX_FILES:
        return Diff(files[:MAX_FILES], patch, True, f"{len(files) - MAX_FILES:,} more files changed.")
    return Diff(files, patch, is_cut)


def _files(listing: list[bytes], parts: Iterator[bytes]) -> Iterator[FileChange]:
    """Git lists each file's status and names, and then each one's counts, in the order of the patch."""
    fields, changes = iter(listing), []
    while (field := next(fields)).startswith(b":"):
        letter = field.split()[-1][:1]
        changes.append((letter, printable(next(fields)) if letter == b"R" else None, printable(next(fields))))
    for letter, old_path, path in changes:
        added, removed, _ = field.split(b"\t", 2)
        for _ in range(1 if old_path is None else 3):
            field = next(fields, b"")
        # A file that became a link, or the reverse, is deleted and then added.
        part = next(parts, b"") + (next(parts, b"") if letter == b"T" else b"")
        part, is_binary, _ = part.partition(b"\nGIT binary patch\n")
        yield FileChange(
            path=path,
            old_path=old_path,
            status=_STATUSES.get(letter, "modified"),
            added=None if added == b"-" else int(added),
            removed=None if removed == b"-" else int(removed),
            patch=printable(part + (b"\nBinary files differ\n" if is_binary else b"")),
        )
