"""Diffs for people. They write nothing to the repository or the worktree. Blocking."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from jumar_actors.custody import patches
from jumar_actors.git.program import Git, printable, records
from jumar_actors.system.environment import Environment
from jumar_actors.system.secret_values import blanked_bytes
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.records import ReadDiff
from jumar_schemas.errors import Refused
from jumar_schemas.history import Diff, FileChange

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_STATUSES: dict[bytes, Literal["added", "deleted", "renamed"]] = {b"A": "added", b"D": "deleted", b"R": "renamed"}
_KINDS = {b"100": "a file", b"120": "a symbolic link", b"160": "a submodule"}
"""By the start of a mode."""


class _Listed(NamedTuple):
    change: FileChange
    parts: int
    """A file that became a link, or the reverse, is deleted and then added."""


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
    parts = _parts(git, limit, old, new)
    listed = _listed(records(git.run(*_DIFF, "--raw", "--numstat", "-z", old, new)))
    files = list(_with_patches(listed, iter(parts)))
    is_cut = any(each.is_cut for each in files)
    if any(_may_hide_endings(each) for each in files):
        files = list(_without_endings(git, files, limit, old, new))
    return Diff(tuple(files), b"".join(each.text for each in parts), is_cut)


def _parts(git: Git, limit: int | None, *arguments: str) -> list[patches.Part]:
    if limit is None:
        return patches.whole(git.run(*_DIFF, "--patch", "--binary", *arguments))
    with closing(git.chunks(*_DIFF, "--patch", *arguments)) as chunks:
        return patches.bounded(chunks, limit) if limit else []


def _listed(listing: list[bytes]) -> Iterator[_Listed]:
    """Git lists each file's modes, status and names, and then each one's counts, in the order of the patch."""
    fields, changes = iter(listing), []
    while (field := next(fields)).startswith(b":"):
        was, now, *_, status = field[1:].split()
        old_path = printable(next(fields)) if status[:1] == b"R" else None
        changes.append((status[:1], _KINDS.get(was[:3]), _KINDS.get(now[:3]), old_path, printable(next(fields))))
    counts = _counts(itertools.chain([field], fields))
    for (letter, before, after, old_path, path), (_, added, removed) in zip(changes, counts, strict=True):
        note = None
        if letter == b"T":
            note = f"It was {before}, and is now {after}."
        elif (after or before) != "a file":
            note = f"It {'is' if after else 'was'} {after or before}."
        change = FileChange(
            path=path,
            old_path=old_path,
            status=_STATUSES.get(letter, "modified"),
            added=added,
            removed=removed,
            patch="",
            note=note,
        )
        yield _Listed(change, 2 if letter == b"T" else 1)


def _counts(fields: Iterator[bytes]) -> Iterator[tuple[str, int | None, int | None]]:
    for field in fields:
        added, removed, path = field.split(b"\t", 2)
        if not path:  # a rename: its two names follow
            _, path = next(fields), next(fields)
        yield (printable(path), None, None) if added == b"-" else (printable(path), int(added), int(removed))


def _with_patches(listed: Iterator[_Listed], parts: Iterator[patches.Part]) -> Iterator[FileChange]:
    for change, count in listed:
        own = [next(parts, patches.LEFT_OUT) for _ in range(count)]
        text = "".join(_readable(each) for each in own)
        yield msgspec.structs.replace(change, patch=text, is_cut=any(each.is_cut for each in own))


def _readable(part: patches.Part) -> str:
    text, is_binary, _ = part.text.partition(b"\nGIT binary patch\n")
    return printable(text + (b"\nBinary files differ\n" if is_binary else b""))


def _may_hide_endings(file: FileChange) -> bool:
    """Where a patch is cut, the added lines may be out of sight."""
    return bool(file.added and file.removed and file.patch and not file.note) and (file.is_cut or "\r\n" in file.patch)


def _without_endings(git: Git, files: list[FileChange], limit: int | None, *trees: str) -> Iterator[FileChange]:
    """A change of line endings makes every line differ, and hides the real changes among them."""
    arguments = ("--ignore-cr-at-eol", *trees)
    listing = records(git.run(*_DIFF, "--numstat", "-z", *arguments))
    added = {path: count for path, count, _ in _counts(iter(listing))}
    parts = {_readable(each).partition("\n")[0]: each for each in _parts(git, limit, *arguments)}
    for file in files:
        count = (file.added or 0) - (added.get(file.path) or 0)
        if count <= 0 or not _may_hide_endings(file):
            yield file
            continue
        old, new = (len(re.findall(rf"(?m)^{sign}.*\r$", file.patch)) for sign in ("-", r"\+"))
        lines, are = ("1 line changed only its", "is") if count == 1 else (f"{count:,} lines changed only their", "are")
        note = f"{lines} ending, to {'LF' if old > new else 'CRLF'}, and {are} not shown as changed."
        heading = file.patch.partition("\n")[0]
        part = parts.get(heading, patches.LEFT_OUT if added.get(file.path) else patches.Part(b""))
        yield msgspec.structs.replace(file, patch=_readable(part) or f"{heading}\n", is_cut=part.is_cut, note=note)
