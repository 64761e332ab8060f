"""Takes Manifests out of admission's store, and then the resources that nothing names any more."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec

from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Store, damaged
from jumar_schemas.activation import Manifest
from jumar_schemas.errors import Refused

_DIGEST = re.compile(rb'"([0-9a-f]{64})"')


class Deletion:
    def __init__(self, store: Store) -> None:
        self._store = store

    def manifest(self, delivery: str) -> Manifest:
        """Even of one that is being pruned."""
        if (row := self._store.row("SELECT manifest FROM manifests WHERE delivery = ?", delivery)) is None:
            raise Refused("unknown_delivery", f"Another prune has deleted {delivery} meanwhile.")
        return decode_manifest(self._store, delivery, row[0])

    def is_named(self, folder: str) -> bool:
        """Whether any Manifest has this name, which must be plain ASCII."""
        return bool(self._store.row("SELECT 1 FROM manifests WHERE instr(CAST(manifest AS TEXT), ?) LIMIT 1", folder))

    async def mark(self, deliveries: Sequence[str]) -> None:
        """Mark them for deletion. They are unknown from now on, so nothing runs them while their facts are deleted."""
        insert = "INSERT OR IGNORE INTO condemned SELECT value FROM json_each(?)"
        await self._store.write((insert, (maintenance.listed(deliveries),)))

    def freed_by(self, deliveries: Sequence[str]) -> int:
        """The bytes that `sweep` would free if these were forgotten."""
        return sum(_unused(self._store.rows, deliveries).values())

    async def sweep(self) -> int:
        """Gives the bytes freed. An admission that counted on one of these resources fails to add, and starts over."""

        def delete_unused(db: sqlite3.Connection) -> int:
            unused = _unused(lambda sql, *parameters: db.execute(sql, parameters), ())
            db.executemany("DELETE FROM resources WHERE digest = ?", [(digest,) for digest in unused])
            return sum(unused.values())

        return await self._store.transact(delete_unused)


def decode_manifest(store: Store, delivery: str, data: bytes) -> Manifest:
    try:
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(store.path, f"the Manifest of {delivery} cannot be read ({error})") from None


def _unused(query: Callable[..., Iterable[Any]], without: Sequence[str]) -> dict[str, int]:
    """Their sizes, by digest. A resource is in use if its digest stands anywhere in a Manifest or a resource in use."""
    unused = dict(query("SELECT digest, length(content) FROM resources"))
    named: set[bytes] = set()
    others = f"SELECT CAST(manifest AS BLOB) FROM manifests WHERE NOT {maintenance.AMONG}"
    for (manifest,) in query(others, maintenance.listed(without)):
        named.update(_DIGEST.findall(manifest))
    while named:
        if unused.pop(digest := named.pop().decode(), None) is not None:
            for (content,) in query("SELECT CAST(content AS BLOB) FROM resources WHERE digest = ?", digest):
                named.update(_DIGEST.findall(content))
    return unused
