"""Finds the files that an agent wrote its own text to, from the names that it used. Blocking."""

import fnmatch
import glob
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from jumar_actors.custody import ignored
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import TypedInto


def below(folder: Path, paths: WorkspacePaths, typed: TypedInto, output: Collection[bytes] = ()) -> set[bytes]:
    """Those in the folder that no build has written since, relative to it.

    The agent's shell may have been in another folder, so a name such as `dist/a.js` also fits the end of any `output`.
    """
    found, top = set[bytes](), os.path.realpath(folder) + "/"
    for name, ended in typed:
        files = [*_from_root(top, os.path.realpath(paths.root / name))]
        if output and ignored.is_in_output(os.fsencode(name)):
            files += (top + os.fsdecode(path) for path in _ending_in(os.fsencode(os.path.normpath(name)), output))
        written = (file for file in files if os.path.isfile(file) and (not ended or os.stat(file).st_mtime_ns <= ended))
        found.update(os.fsencode(file[len(top) :]) for file in written)
    return found


def _from_root(top: str, path: str) -> Iterator[str]:
    if path.startswith(top):
        files = [path] if os.path.exists(path) else glob.glob(glob.escape(top) + path[len(top) :])
        yield from (real for real in map(os.path.realpath, files) if real.startswith(top))


def _ending_in(name: bytes, files: Collection[bytes]) -> Iterator[bytes]:
    return (path for path in files if fnmatch.fnmatchcase(b"/" + path, b"*/" + name))
