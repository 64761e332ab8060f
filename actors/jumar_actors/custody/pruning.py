"""What a retired Delivery has left in its repository and in the home, and its removal. Blocking.

Only refs below refs/jumar/ are ever named here, so a branch is never touched.
"""

import os
from contextlib import closing
from pathlib import Path

from jumar_actors.custody.backups import BY_HAND
from jumar_actors.custody.baseline import UNCOMMITTED
from jumar_actors.git.program import joined, records
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.maintenance import size_of
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.coordinator_custody import Preserved
from jumar_schemas.history import Remains


def survey(paths: WorkspacePaths, preserved: Preserved | None) -> Remains:
    folders = _folders(paths)
    is_there = paths.repository.exists()
    refs = _refs(paths, preserved) if is_there else []
    result = preserved.commit if preserved and preserved.ref in refs else None
    return Remains(
        refs=tuple(refs),
        folders=tuple(map(str, folders)),
        size=sum(map(size_of, folders)),
        unmerged=result if result and _is_unmerged(paths, result) else None,
        worktree=next((str(each) for each in (paths.root, paths.isolated_folder) if each in folders), None),
        by_hand=(*_by_hand(paths, refs), *_uncommitted(paths, result)),
        missing_repo=None if is_there else paths.workspace.repo,
    )


def remove(paths: WorkspacePaths, preserved: Preserved | None) -> None:
    """It can be cut short anywhere and run again."""
    with closing(paths.repository) as repository:
        if repository.exists():
            refs = _refs(paths, preserved)
            raw = set() if paths.workspace.raw_in_home else _raw_objects(paths, refs, preserved)
            paths.attempts_file.unlink(missing_ok=True)
            if refs:
                orders = "".join(f"delete {ref}\n" for ref in refs).encode()
                repository.git.run("update-ref", "--no-deref", "--stdin", stdin=orders)
                repository.refs.sync(refs[0])
            if not paths.workspace.in_place:
                paths.remove_worktree()
            for name in raw.intersection(_unreachable(paths)) if raw else ():
                (repository.common_dir / "objects" / name[:2] / name[2:]).unlink(missing_ok=True)
    for folder in _folders(paths):
        remove_for_good(folder)


def _folders(paths: WorkspacePaths) -> list[Path]:
    """A person's own worktree is never among them."""
    folders = [
        paths.kept_folder,
        paths.private,
        paths.isolated_folder,
        *([] if paths.workspace.in_place else [paths.root]),
    ]
    return [folder for folder in folders if os.path.lexists(folder)]


def _refs(paths: WorkspacePaths, preserved: Preserved | None) -> list[str]:
    """Another home may have a Delivery with the same id, whose refs have the same prefix."""
    found = paths.repository.git.line("for-each-ref", "--format=%(refname)", f"{paths.refs}/").split()
    named = (paths.savepoints_ref, paths.saved_ref, preserved and preserved.ref)
    return [ref for ref in found if ref in named or ref.startswith((paths.kept_refs, paths.all_isolated_refs))]


def _by_hand(paths: WorkspacePaths, refs: list[str]) -> tuple[str, ...]:
    """Those of the kept refs and folders that may have the only copy of a person's work."""
    git, in_place = paths.repository.git, paths.workspace.in_place
    found = [str(folder) for folder in sorted(paths.kept_folder.glob("ignored-*"))]
    for ref in (ref for ref in refs if ref.startswith(paths.kept_refs)):
        is_theirs = in_place or ref in map(paths.kept_ref, ("end", "baseline"))
        if is_theirs or BY_HAND in git.line("cat-file", "commit", ref):
            if (copies := paths.kept_folder / ref.rpartition("/")[2]).exists():
                found.append(str(copies))
            if _is_unmerged(paths, ref) and not _is_in_checkout(paths, ref):
                found.append(ref)
    at_the_end = tuple(paths.kept_ref(key).removeprefix(paths.kept_refs) for key in ("end", "baseline"))
    for ref in (ref for ref in refs if ref.startswith(paths.all_isolated_refs) and "/kept-" in ref):
        if (ref.endswith(at_the_end) or BY_HAND in git.line("cat-file", "commit", ref)) and _is_unmerged(paths, ref):
            found.append(ref)
    return tuple(found)


def _uncommitted(paths: WorkspacePaths, result: str | None) -> list[str]:
    """In place: the commit of the user's uncommitted changes, if no branch has it and their files now differ."""
    if not (result and paths.workspace.in_place):
        return []
    search = ("rev-list", "-F", f"--grep={UNCOMMITTED} {paths.delivery}", result, f"^{paths.workspace.base}")
    commits = paths.repository.git.line(*search).split()
    return [commit for commit in commits if _is_unmerged(paths, commit) and not _is_in_checkout(paths, commit)]


def _is_in_checkout(paths: WorkspacePaths, ref: str) -> bool:
    """Whether the user's own files are as the ref has them, wherever it differs from the base."""
    git = paths.repository.git
    if not (paths.workspace.in_place and paths.has_worktree()) or git.maybe("rev-parse", "-q", "--verify", f"{ref}^2"):
        return False
    fields = records(git.run("diff-tree", "-r", "-z", "--no-renames", "--diff-filter=d", paths.workspace.base, ref))
    wanted = {path: head.split()[3] for head, path in zip(fields[::2], fields[1::2], strict=True)}
    if any(b"\n" in path or path.startswith(b'"') for path in wanted):
        return False
    _, hashed, _ = paths.looking_git().finish(("hash-object", "--stdin-paths"), joined(wanted).replace(b"\0", b"\n"))
    return hashed.split() == list(wanted.values())


def _raw_objects(paths: WorkspacePaths, refs: list[str], preserved: Preserved | None) -> set[str]:
    """What Jumar 0.1 stored unfiltered: its kept refs, and its savepoints, which no ref names after the end."""
    git = paths.repository.git
    commits = "".join(f"{name}\n" for name, kind in _unreachable(paths).items() if kind == "commit").encode()
    listing = ("rev-list", "--no-walk", "--no-commit-header", "--format=%H %s", "--stdin")
    subjects = [line.partition(" ") for line in git.line(*listing, stdin=commits).splitlines()] if commits else []
    tips = [name for name, _, subject in subjects if subject == f"Savepoint of {paths.delivery}"]
    tips += [ref for ref in refs if ref.startswith(paths.kept_refs)]
    tips += [f"^{commit}" for commit in (paths.workspace.base, preserved and preserved.commit) if commit]
    walk = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
    return set(git.finish(walk, "\n".join([*tips, ""]).encode())[1].decode().split())


def _unreachable(paths: WorkspacePaths) -> dict[str, str]:
    """The loose objects that no ref, log or index needs, and the type of each."""
    lines = (paths.repository.git.maybe("prune", "--dry-run", "--expire=now") or "").splitlines()
    return {words[0]: words[1] for words in map(str.split, lines) if len(words) == 2}


def _is_unmerged(paths: WorkspacePaths, commit: str) -> bool:
    if commit == paths.workspace.base:
        return False
    elsewhere = ("--not", "--branches", "--tags", "--remotes")
    return bool(paths.repository.git.line("rev-list", "--max-count=1", commit, *elsewhere))
