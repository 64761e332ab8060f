"""Structs as stored bytes. A large text is kept once for each Delivery, by digest, however often it recurs."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from jumar_actors.storage.store import Statement, Store, damaged

T = TypeVar("T")

TABLE = "CREATE TABLE texts (delivery TEXT, digest TEXT, text BLOB NOT NULL, PRIMARY KEY (delivery, digest))"
LARGE = 2048
_MARK = "\0text:"
_ENCODED_MARK = msgspec.json.encode(_MARK)[:-1]
# Both work on the encoded bytes. Walking a large value in Python would hold the event loop twenty times as long.
# A text that looks like a reference is stored too, so that it is never mistaken for one.
_TO_STORE = re.compile(rb'"(?:[^"]{%d,}+|%s[^"]*+)(?="(?!:))' % (LARGE, re.escape(_ENCODED_MARK[1:])))
_REFERENCE = re.compile(rb'%s(?<!\\%s)([0-9a-f]{64})"(?!:)' % ((re.escape(_ENCODED_MARK),) * 2))


def pack(delivery: str, value: Any) -> tuple[bytes, list[Statement]]:
    """The bytes, and the statements that must be committed with them."""
    data = msgspec.json.encode(value)
    statements: list[Statement] = []
    if len(data) < LARGE and _ENCODED_MARK not in data:
        return data, statements
    pieces, copied = list[bytes](), 0
    for start, end in _texts_to_store(data):
        text = msgspec.json.decode(data[start:end]).encode()
        digest = hashlib.sha256(text).hexdigest()
        statements.append(("INSERT OR IGNORE INTO texts VALUES (?, ?, ?)", (delivery, digest, text)))
        pieces += (data[copied:start], msgspec.json.encode(_MARK + digest))
        copied = end
    return b"".join([*pieces, data[copied:]]), statements


def unpack(store: Store, delivery: str, data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    def stored_text(reference: re.Match[bytes]) -> bytes:
        digest = reference[1].decode()
        row = store.row("SELECT text FROM texts WHERE delivery = ? AND digest = ?", delivery, digest)
        if row is None or hashlib.sha256(row[0]).hexdigest() != digest:
            raise damaged(store.path, f"a text of {delivery} is missing or altered")
        return msgspec.json.encode(str(row[0], "utf-8"))

    try:
        return decoder.decode(_REFERENCE.sub(stored_text, data) if _ENCODED_MARK in data else data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(store.path, f"a record of {delivery} cannot be read ({error})") from error


def _texts_to_store(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each begins and ends, its quotes included. An object's keys stay in place."""
    # With the escaped ones blanked, every second quote opens a text.
    plain = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    quotes = counted = 0
    for found in _TO_STORE.finditer(plain):
        quotes, counted = quotes + plain.count(b'"', counted, found.start()), found.start()
        if quotes % 2 == 0:
            yield found.start(), found.end() + 1
