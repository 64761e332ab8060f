"""Finds what a step merged, by whatever git command, and which conflicts it left. Blocking."""

from collections.abc import Collection, Mapping, Sequence

from jumar_actors.git.objects import GITLINK, FileEntry, Objects
from jumar_actors.git.program import Git, records


def parents(git: Git, head: str, tip: str | None, merging: Sequence[str], foreign: Collection[str]) -> list[str]:
    """The commits that `tip` and an open merge take in, and `head` lacks. The step's own commits are not among them."""
    found = list(merging)
    if tip and tip != head:
        known = "".join(f"^{commit}\n" for commit in (head, *foreign)).encode()
        _, listed, _ = git.finish(
            ("rev-list", "--ignore-missing", "--first-parent", "--parents", tip, "--stdin"), known
        )
        own = [line.split() for line in listed.decode().splitlines()]
        found += [parent for line in reversed(own) for parent in line[2:]]
        found += own[-1][1:2] if own else [tip]  # where a fast-forward or a rebase put the step's commits
    if not (found := [commit for commit in dict.fromkeys(found) if commit != head]):
        return []
    independent = (git.maybe("merge-base", "--independent", head, *found) or "").split()
    return [commit for commit in found if commit in independent]


def unmerged(git: Git) -> dict[bytes, list[bytes]]:
    """The records of the index for each path that has a conflict."""
    found: dict[bytes, list[bytes]] = {}
    for record in records(git.finish(("ls-files", "--unmerged", "-z"))[1]):
        found.setdefault(record.partition(b"\t")[2], []).append(record)
    return found


def moved_submodules(
    objects: Objects, tree: str, staged: Mapping[bytes, FileEntry], submodules: Collection[bytes]
) -> dict[bytes, FileEntry | None]:
    """Which commit a submodule is at lies in the index alone, where a scan of the files does not see it."""
    moved: dict[bytes, FileEntry | None] = {path: entry for path, entry in staged.items() if entry.mode == GITLINK}
    gone = [path for path, entry in staged.items() if not entry.mode and path + b"/" in submodules]
    return moved | dict.fromkeys(objects.find(tree, gone))
