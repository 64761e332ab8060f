"""What a capability says to the sandbox about a Delivery's files. Blocking."""

import functools
import os
import re
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from jumar_actors.git import config
from jumar_actors.git.objects import Objects, TreeChange
from jumar_actors.language import globs
from jumar_actors.system import secret_files
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.base import Pairs
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import Authority, Confinement, Scope

MAX_LOCKED = 250
MAX_EXAMINED = 1000
"""Both keep a launch quick. Files nearer the top come first."""
_REMOTE_URL = re.compile(r"remote\..*\.(push)?url")


def completed(policy: Confinement, paths: WorkspacePaths, authority: Authority, *, locks: bool) -> Confinement:
    assert authority.savepoint
    for folder in policy.workspace:
        os.makedirs(folder, exist_ok=True)  # the kernel can open only a folder that exists
    users = (paths.workspace.repo, paths.workspace.common_dir)
    forbidden = _forbidden(paths.store.objects, authority.savepoint.tree, authority.scope) if locks else ()
    if paths.workspace.isolation:
        # What its siblings are writing, what was set aside from them, and what their commands print.
        others = (paths.isolated_folder, paths.home / "kept", paths.home / "packages" / paths.delivery / "printed")
        for other in others:
            other.mkdir(parents=True, exist_ok=True)  # or it could not be hidden
        held = tuple(str(each.common_dir) for each in paths.held)
        policy = replace(policy, hidden=(*policy.hidden, *map(str, others)), readable=held)
    return replace(
        policy,
        hidden=(*policy.hidden, *_secret_files(paths)),
        workspace=(*policy.workspace, str(paths.git_dir), *(() if paths.own else users)),
        checkout=users,
        locked=tuple(islice(forbidden, MAX_LOCKED)),
        remotes=_remotes(paths),
    )


def _secret_files(paths: WorkspacePaths) -> list[str]:
    """Those of the user's checkout that the run was not given. The secrets in all of them are blanked from now on."""
    workspace = paths.workspace
    files, values = _search(workspace.repo, paths.savepoints_ref)
    paths.environment.hide(values)
    if workspace.in_place:
        return []
    found = {*files, *secret_files.in_checkout(workspace.repo, is_deep=False)}
    is_copied = globs.matcher(workspace.copy)
    given = {os.path.realpath(file) for file in found if is_copied(os.path.relpath(file, workspace.repo))}
    return sorted(file for file in found if os.path.realpath(file) not in given)


@functools.lru_cache(maxsize=64)
def _search(checkout: str, _workspace: str) -> tuple[list[str], dict[str, str]]:
    """Once for each workspace, since it takes too long for each launch."""
    return (files := list(secret_files.in_checkout(checkout, is_deep=True))), secret_files.values_in(files)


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
    try:
        settings = config.of(paths.looking_git())
    except Refused:  # a step broke them
        return ()
    listed = [(os.fsdecode(each.key), os.fsdecode(each.value)) for each in settings.listed]
    return tuple((key.rpartition(".")[2], url) for key, url in listed if url and _REMOTE_URL.fullmatch(key))
