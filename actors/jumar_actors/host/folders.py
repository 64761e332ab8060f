"""The files that the Host lays out for a step, and reads back. Blocking."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from jumar_actors.kernel.syncing import sync_path
from jumar_actors.language import types
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_actors.storage.files import remove_tree
from jumar_schemas.ports import Resolver
from jumar_schemas.snapshot import File
from jumar_schemas.workspace import ARTIFACT_FOLDER


def lay_out_package(folder: Path, files: tuple[File, ...], resolver: Resolver) -> None:
    """Done before every use, so that an agent cannot leave a Gate's script altered, or put a file beside it."""
    wanted = {folder / file.path: file for file in files}
    needed = {parent for path in wanted for parent in path.parents}
    folder.mkdir(parents=True, exist_ok=True)
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in folders + names):
            is_right = (path in needed and path.is_dir()) or _is_intact(path, wanted.get(path))
            if path.is_symlink() or not is_right:
                remove_tree(path)
    for path, file in wanted.items():
        if not path.exists():
            content = resolver.resource(file.digest)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o700 if file.executable else 0o600)


def is_empty(folder: Path) -> bool:
    """Quick enough for the event loop."""
    with suppress(OSError), os.scandir(folder) as entries:
        return not any(entries)
    return False


def _is_intact(path: Path, file: File | None) -> bool:
    return (
        file is not None
        and path.is_file()
        and bool(path.stat().st_mode & 0o100) == file.executable
        and hashlib.sha256(path.read_bytes()).hexdigest() == file.digest
    )


def lay_out_artifacts(root: Path, texts: Mapping[str, str | None]) -> None:
    """Put each Artifact that git does not keep back to its current version; None is one that has none yet."""
    for name, text in texts.items():
        path = root / name
        for parent in reversed(Path(name).parents[:-1]):
            if (root / parent).is_symlink() or (root / parent).is_file():
                (root / parent).unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_tree(path)
        if text is not None:
            path.write_bytes(text.encode())
    if not os.path.lexists(ignore := root / ARTIFACT_FOLDER / ".gitignore") or not ignore.lstat().st_size:
        ignore.parent.mkdir(exist_ok=True)
        ignore.write_text("*\n")


def sync_artifacts(root: Path, paths: Iterable[str]) -> None:
    for relative in paths:
        if (root / relative).is_file():
            for path in (Path(relative), *Path(relative).parents):
                sync_path(root / path)


def read_artifacts(root: Path, paths: Mapping[str, str]) -> dict[str, str]:
    texts = {}
    for name, relative in paths.items():
        path = root / relative
        if not path.is_file() or not path.resolve().is_relative_to(root.resolve()):
            raise _unusable(name, relative, "was not written")
        if path.stat().st_size > types.MAX_VALUE_BYTES:
            raise _unusable(name, relative, f"is larger than the limit of {types.MAX_VALUE_BYTES >> 20} MiB")
        try:
            texts[name] = path.read_bytes().decode()
        except UnicodeDecodeError:
            raise _unusable(name, relative, "is not UTF-8 text") from None
    return texts


def read_leniently(root: Path, paths: Mapping[str, str]) -> dict[str, str]:
    """A file that is gone, or is no longer text, reads as empty."""
    texts = dict.fromkeys(paths, "")
    for name, path in paths.items():
        with suppress(AttemptFailed):
            texts |= read_artifacts(root, {name: path})
    return texts


def _unusable(name: str, path: str, why: str) -> AttemptFailed:
    return AttemptFailed("retry", "invalid_artifact", f"The Artifact {name} {why}: {path}")
