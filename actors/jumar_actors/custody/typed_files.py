"""Finds the files that an agent wrote its own text to, from the names that it used. Blocking."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.system.workspace_paths import WorkspacePaths


def below(folder: Path, paths: WorkspacePaths, names: Iterable[str]) -> set[bytes]:
    """Those that lie in the folder, relative to it."""
    found, top = set(), os.path.realpath(folder) + "/"
    for name in names:
        if (path := os.path.realpath(paths.root / name)).startswith(top):
            files = [path] if os.path.exists(path) else glob.glob(os.path.join(glob.escape(top), path[len(top) :]))
            found |= {real for real in map(os.path.realpath, files) if real.startswith(top) and os.path.isfile(real)}
    return {os.fsencode(path[len(top) :]) for path in found}


def own(paths: WorkspacePaths) -> set[bytes]:
    """Those that an agent made itself, such as its notes. It may change them again."""
    return set((disk.read(f"{paths.private}/typed") or b"").split(b"\0"))


def add_own(paths: WorkspacePaths, files: set[bytes]) -> None:
    if files:
        with open(f"{paths.private}/typed", "ab") as file:
            file.write(b"\0".join([b"", *files]))
