"""Finds the files that an agent wrote its own text to, from the names that it used. Blocking."""

import glob
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from jumar_actors.custody import scope
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.workspace import TypedInto


def below(folder: Path, paths: WorkspacePaths, typed: TypedInto, ignored: Collection[bytes] = ()) -> set[bytes]:
    """Those in the folder that no build has written since, relative to it. `ignored` is as a scan gives it."""
    found, top = set[bytes](), os.path.realpath(folder) + "/"
    for name, ended in typed:
        for path in _meanings(top, os.path.realpath(paths.root / name), os.path.normpath(name), ignored):
            files = [top + path] if os.path.exists(top + path) else glob.glob(glob.escape(top) + path, recursive=True)
            for file in map(os.path.realpath, files):
                with suppress(OSError):
                    if (
                        file.startswith(top)
                        and os.path.isfile(file)
                        and (not ended or os.stat(file).st_mtime_ns <= ended)
                    ):
                        found.add(os.fsencode(file[len(top) :]))
    return found


def _meanings(top: str, from_root: str, name: str, ignored: Collection[bytes]) -> Iterator[str]:
    """The agent's shell may have been in another folder, so `dist/a.js` may lie in any ignored folder `dist/`."""
    path = from_root.removeprefix(top)
    # A search of a tracked folder may have left its ignored files out.
    if path != from_root and (not path.endswith("**") or scope.is_within(os.fsencode(path), ignored)):
        yield path
    for folder in (os.fsdecode(each) for each in ignored if each.endswith(b"/")):
        start, found, rest = f"/{name}".partition(f"/{os.path.basename(folder[:-1])}/")
        if found and f"/{folder}".endswith(start + found):
            yield folder + rest
