"""All the refs of a git directory at once, as plain files, so that looking costs no process."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from jumar_actors.git import disk

RefSet: TypeAlias = dict[bytes, bytes]
"""From a full name to an id, or to `ref: NAME`."""

_PACKED = re.compile(rb"^([0-9a-f]{40,64}) (refs/.+)$", re.MULTILINE)
_LOOSE = re.compile(rb"[0-9a-f]{40,64}|ref: refs/.+")


def read(git_dir: Path) -> RefSet:
    # Loose ones first, since `git pack-refs` removes them only once they are packed.
    loose = {name: (disk.read(entry.path) or b"").strip() for name, entry in _loose(git_dir)}
    packed = {name: value for value, name in _PACKED.findall(disk.read(git_dir / "packed-refs") or b"")}
    return packed | {name: value for name, value in loose.items() if _LOOSE.fullmatch(value)}


def below(git_dir: Path, folder: bytes) -> list[bytes]:
    """The names in one folder of refs, at any depth, sorted."""
    found = {name for name, _ in _loose(git_dir, folder)}
    packed = disk.read(git_dir / "packed-refs") or b""
    return sorted(found.union(re.findall(rb"(?m) (%b/.+)$" % re.escape(folder), packed)))


def write(git_dir: Path, refs: Mapping[bytes, bytes], *, is_draft: bool = False) -> None:
    """For a git directory of our own. The caller syncs one that `is_draft`."""
    symbolic = {name: value for name, value in refs.items() if value.startswith(b"ref:")}
    lines = (b"%b %b\n" % (refs[name], name) for name in sorted(refs.keys() - symbolic.keys()))
    put: Callable[[Path, bytes], object] = Path.write_bytes if is_draft else disk.write
    put(git_dir / "packed-refs", b"".join(lines))
    files = [git_dir / os.fsdecode(name) for name, _ in _loose(git_dir) if name not in symbolic]
    for file in files:
        file.unlink(missing_ok=True)
    for name, value in symbolic.items():
        files.append(file := git_dir / os.fsdecode(name))
        file.parent.mkdir(parents=True, exist_ok=True)
        put(file, value + b"\n")
    if files and not is_draft:
        disk.sync(disk.with_folders(files, git_dir))


def stamp(git_dir: Path, skip: bytes = b"") -> int:
    """Changes when the config or a ref does, but for those in the folder `skip`. Git replaces a file to change it."""
    found, top = list[object](), bytes(git_dir) + b"/"
    for name in (b"config", b"packed-refs", *(name for name, _ in _loose(git_dir, skip=skip))):
        with suppress(FileNotFoundError):
            status = os.stat(top + name)
            found.append((name, status.st_ino, status.st_ctime_ns, status.st_size))
    return hash(frozenset(found))


def _loose(git_dir: Path, folder: bytes = b"refs", skip: bytes = b"") -> Iterator[tuple[bytes, "os.DirEntry[bytes]"]]:
    try:
        entries = list(os.scandir(bytes(git_dir) + b"/" + folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        name = folder + b"/" + entry.name
        if not entry.is_dir(follow_symlinks=False):
            if not name.endswith(b".lock"):
                yield name, entry
        elif name != skip:
            yield from _loose(git_dir, name, skip)
