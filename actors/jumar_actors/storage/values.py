"""Structs as stored bytes. A large text is kept once for each Delivery, by digest, however often it recurs."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from jumar_actors.storage.store import Statement, Store, damaged

T = TypeVar("T")

TABLE = "CREATE TABLE texts (delivery TEXT, digest TEXT, text BLOB NOT NULL, PRIMARY KEY (delivery, digest))"
LARGE = 2048
_MARK = "\0text:"
_ENCODED_MARK = msgspec.json.encode(_MARK)[:-1]


def pack(delivery: str, value: Any) -> tuple[bytes, list[Statement]]:
    """The bytes, and the statements that must be committed with them."""
    data = msgspec.json.encode(value)
    statements: list[Statement] = []
    if len(data) < LARGE and _ENCODED_MARK not in data:
        return data, statements

    def put(text: str) -> str:
        # A text that looks like a reference is stored too, so that it is never mistaken for one.
        if len(text) < LARGE and not text.startswith(_MARK):
            return text
        encoded = text.encode()
        digest = hashlib.sha256(encoded).hexdigest()
        statements.append(("INSERT OR IGNORE INTO texts VALUES (?, ?, ?)", (delivery, digest, encoded)))
        return _MARK + digest

    return msgspec.json.encode(_map_texts(msgspec.json.decode(data), put)), statements


def unpack(store: Store, delivery: str, data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    def get(text: str) -> str:
        if not text.startswith(_MARK):
            return text
        digest = text.removeprefix(_MARK)
        row = store.row("SELECT text FROM texts WHERE delivery = ? AND digest = ?", delivery, digest)
        if row is None or hashlib.sha256(row[0]).hexdigest() != digest:
            raise damaged(store.path, f"a text of {delivery} is missing or altered")
        return str(row[0], "utf-8")

    try:
        if _ENCODED_MARK in data:
            data = msgspec.json.encode(_map_texts(msgspec.json.decode(data), get))
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged(store.path, f"a record of {delivery} cannot be read ({error})") from error


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _map_texts(item, change) for key, item in value.items()}
    return value
