"""What a capability says to the sandbox about a Delivery's files. Blocking."""

import os
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from jumar_actors.git.objects import Objects, TreeChange
from jumar_actors.language import globs
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.base import Pairs
from jumar_schemas.workspace import Authority, Confinement, Scope

MAX_LOCKED = 250
MAX_EXAMINED = 1000
"""Both keep a launch quick. Files nearer the top come first."""


def completed(policy: Confinement, paths: WorkspacePaths, authority: Authority, *, locks: bool) -> Confinement:
    assert authority.savepoint
    for folder in policy.workspace:
        os.makedirs(folder, exist_ok=True)  # the kernel can open only a folder that exists
    users = (paths.workspace.repo, paths.workspace.common_dir)
    forbidden = _forbidden(paths.store.objects, authority.savepoint.tree, authority.scope) if locks else ()
    return replace(
        policy,
        workspace=(*policy.workspace, str(paths.git_dir), *(() if paths.own else users)),
        checkout=users,
        locked=tuple(islice(forbidden, MAX_LOCKED)),
        remotes=_remotes(paths),
    )


def are_leavings(changes: Sequence[TreeChange]) -> bool:
    return bool(changes) and all(
        change.old is None or globs.is_lock_file(os.fsdecode(change.path)) for change in changes
    )


def _forbidden(objects: Objects, tree: str, scope: Scope) -> Iterator[bytes]:
    """The tracked files that the scope forbids, and the folders that it excludes by name.

    Any other folder stays open for new files, since builds and tests write where they please.
    """
    excluded = {name for patterns in scope for name in _excluded_folders(patterns)}
    folders, examined = deque([(b"", tree)]), 0
    while folders and examined < MAX_EXAMINED:
        start, tree = folders.popleft()
        for name, entry in objects.entries(tree)[: MAX_EXAMINED - examined]:
            path, examined = start + name, examined + 1
            if stat.S_ISREG(entry.mode):
                if not globs.is_lock_file(os.fsdecode(path)) and not globs.allows(scope, os.fsdecode(path)):
                    yield path
            elif stat.S_ISDIR(entry.mode) and os.fsdecode(path) in excluded:
                yield path
            elif stat.S_ISDIR(entry.mode):
                folders.append((path + b"/", entry.id))


def _excluded_folders(patterns: tuple[str, ...]) -> Iterator[str]:
    for place, glob in enumerate(patterns):
        name = glob[1:].removeprefix("./").removesuffix("/**").rstrip("/")
        if glob.startswith("!") and not any(globs.overlap(name, later) for later in globs.including(patterns[place:])):
            yield name


def _remotes(paths: WorkspacePaths) -> Pairs:
    listed = paths.looking_git().maybe("config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$") or ""
    pairs = (entry.partition("\n") for entry in listed.split("\0"))
    return tuple((key.rpartition(".")[2], url) for key, _, url in pairs if url)
