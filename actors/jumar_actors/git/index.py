"""An index of the plainest kind, read and written in the layout that gitformat-index(5) gives."""

import hashlib
import re
import struct
from typing import NamedTuple

from jumar_actors.git.trees import Entries, FileEntry

VERSION_2 = b"DIRC\0\0\0\2"
_MODE, _ID = slice(24, 28), 40
_MAX_NAME = 0xFFE
"""An entry's flags hold the length of its name. A greater number means a flag, a conflict or a very long name."""


class PlainIndex(NamedTuple):
    data: bytes
    files: Entries
    rows: dict[bytes, bytes]
    """The bytes of each file's entry."""


def parsed(data: bytes, object_format: str) -> PlainIndex | None:
    """None if only git can read it."""
    if (rows := _rows(data, object_format)) is None:
        return None
    end = _ID + hashlib.new(object_format, usedforsecurity=False).digest_size
    files = {path: FileEntry(int.from_bytes(row[_MODE]), row[_ID:end].hex()) for path, row in rows.items()}
    return PlainIndex(data, files, rows)


def holding(old: PlainIndex, files: Entries, object_format: str) -> PlainIndex | None:
    """With exactly these files, as `git read-tree --reset` would make it. None if only git can write that."""
    rows = {path: row for path, row in old.rows.items() if path in files}
    for path, (mode, name) in files.items() - old.files.items():
        if len(path) > _MAX_NAME:
            return None
        row = bytes(24) + mode.to_bytes(4) + bytes(12) + bytes.fromhex(name) + len(path).to_bytes(2) + path
        rows[path] = row + bytes(8 - len(row) % 8)
    body = b"".join([VERSION_2, len(rows).to_bytes(4), *map(rows.__getitem__, sorted(rows))])
    return PlainIndex(body + _checksum(body, object_format), files, rows)


def holds(data: bytes, tree: str, object_format: str) -> bool:
    """Whether git has noted in it that its entries make this tree. Any change of an entry takes that note away."""
    note = rb"TREE.{4}\x00%d \d+\n%b" % (int.from_bytes(data[8:12]), re.escape(bytes.fromhex(tree)))
    return bool(re.search(note, data, re.DOTALL)) and _is_whole(data, object_format)


def _is_whole(data: bytes, object_format: str) -> bool:
    size = hashlib.new(object_format, usedforsecurity=False).digest_size
    return data.startswith(VERSION_2) and _checksum(data[:-size], object_format) == data[-size:]


def _rows(data: bytes, object_format: str) -> dict[bytes, bytes] | None:
    size = hashlib.new(object_format, usedforsecurity=False).digest_size
    if not _is_whole(data, object_format):
        return None
    entries, place, fixed = {}, 12, _ID + size + 2
    for _ in range(int.from_bytes(data[8:12])):
        name = place + fixed
        if not 0 < (length := int.from_bytes(data[name - 2 : name])) <= _MAX_NAME:
            return None
        end = place + (fixed + length) // 8 * 8 + 8
        entries[data[name : name + length]], place = data[place:end], end
    while place + 8 <= len(data) - size:
        extension, length = struct.unpack_from("!4sI", data, place)
        if extension != b"TREE":  # that one only spares git some work
            return None
        place += 8 + length
    return entries


def _checksum(body: bytes, object_format: str) -> bytes:
    return hashlib.new(object_format, body, usedforsecurity=False).digest()
