"""The entries of a tree object, and the bytes that git stores for them."""

import re
import stat
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

GITLINK = 0o160000
FILE, PROGRAM = 0o100644, 0o100755

_ENTRY = {
    object_format: re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % size, re.DOTALL)
    for object_format, size in (("sha1", 20), ("sha256", 32))
}


class FileEntry(NamedTuple):
    mode: int
    id: str


class TreeChange(NamedTuple):
    path: bytes
    old: FileEntry | None
    new: FileEntry | None


Entries: TypeAlias = Mapping[bytes, FileEntry]


def parsed(data: bytes, object_format: str) -> Entries:
    return {name: FileEntry(int(mode, 8), id.hex()) for mode, name, id in _ENTRY[object_format].findall(data)}


def as_bytes(entries: Entries) -> bytes:
    """Git sorts a folder as if its name ended in a slash."""
    rows = [
        (name + b"/" if mode == stat.S_IFDIR else name, b"%o %b\0%b" % (mode, name, bytes.fromhex(id)))
        for name, (mode, id) in entries.items()
    ]
    return b"".join([row for _, row in sorted(rows)])


def is_usual(entries: Entries, data: bytes) -> bool:
    """Whether git would write the same tree again from an index. Old tools wrote other modes, and other orders."""
    modes = {entry.mode for entry in entries.values()}
    return modes <= {FILE, PROGRAM, stat.S_IFLNK, stat.S_IFDIR, GITLINK} and as_bytes(entries) == data
