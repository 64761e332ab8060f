"""The config file of a private git directory: what git sees in the checkout that it stands for."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from jumar_actors.git import config
from jumar_actors.git.program import Git

Setting: TypeAlias = tuple[bytes, bytes]

_NOT_COPIED = re.compile(
    rb"include(if)?\..*|extensions\.(?!partialclone).*|index\.sparse|maintenance\..*"
    rb"|core\.(repositoryformatversion|bare|worktree|fsmonitor|sparsecheckout.*)"
)
"""These describe the checkout's own layout, or start work that outlasts a command. Includes are followed instead."""


def of_checkout(git: Git, common_dir: Path, checkout: Path, outside: Git) -> list[Setting]:
    """`git` is at the checkout's git directory, and `outside` at none."""
    listed = _list(git)
    shared: set[bytes] | None = None
    if any(key.startswith(b"includeif.") for scope, _, key, _ in listed if scope in (b"system", b"global")):
        # A file that is included for this repository alone, such as one with an identity for work, is missed elsewhere.
        shared = {origin for _, origin, _, _ in _list(outside)}
    found: list[Setting] = []
    for scope, origin, key, value in listed:
        if scope in (b"local", b"worktree") or (shared is not None and origin not in shared):
            if not _NOT_COPIED.fullmatch(key):
                found += _moved(key, value, common_dir, checkout)
        elif any(key == earlier for earlier, _ in found):
            found.append((key, value))  # it came later, so it must still win
    return found


def as_file(settings: Iterable[Setting], object_format: str) -> bytes:
    own = {b"core.repositoryformatversion": b"1", b"core.bare": b"false", b"gc.auto": b"0"}
    own[b"core.fsync"] = b"committed"  # an object torn by a loss of power would hide the one that is borrowed
    own |= {b"extensions.objectformat": object_format.encode(), b"maintenance.auto": b"false"}
    if object_format == "sha1":  # some libraries refuse any extension
        del own[b"extensions.objectformat"]
        own[b"core.repositoryformatversion"] = b"0"
    lines, last = [], None
    for key, value in [*settings, *own.items()]:
        place, _, name = key.rpartition(b".")
        section, dot, subsection = place.partition(b".")
        if place != last:
            lines.append(b"[%b%b]\n" % (section, b" " + _quoted(subsection) if dot else b""))
        lines.append(b"\t%b = %b\n" % (name, value if re.fullmatch(rb"[\w/.:@*+-]+", value) else _quoted(value)))
        last = place
    return b"".join(lines)


def filters(git: Git) -> dict[bytes, bytes]:
    return {key: value for _, _, key, value in _list(git) if key.startswith(b"filter.")}


def _list(git: Git) -> list[config.Listed]:
    return config.of(git).listed


def _moved(key: bytes, value: bytes, common_dir: Path, checkout: Path) -> list[Setting]:
    """With a path that depends on where it is read, made to hold in the new place."""
    path = os.fsdecode(value)
    if key == b"core.hookspath" and Path(path) == common_dir / "hooks":
        return []  # those are copied
    if key == b"lfs.storage":
        return [(key, bytes(common_dir / path))]
    if re.fullmatch(rb"remote\..*\.(push)?url", key) and path.startswith(("./", "../")):
        return [(key, os.path.normpath(bytes(checkout / path)))]
    return [(key, value)]


def _quoted(text: bytes) -> bytes:
    return b'"%b"' % re.sub(rb'["\\]', rb"\\\g<0>", text).replace(b"\n", b"\\n")
