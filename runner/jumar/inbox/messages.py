"""Messages for agents. Any process may add one; Invocation hands it to an agent."""

import sqlite3
from collections.abc import Sequence

import msgspec

from jumar_actors.storage.store import Store
from jumar_schemas.told import Told

TABLE = """CREATE TABLE messages (
    delivery TEXT, number INTEGER, text TEXT NOT NULL, step TEXT, taken_by BLOB, PRIMARY KEY (delivery, number)
)"""
_ADD = """INSERT INTO messages
    SELECT ?1, ifnull(max(number), 0) + 1, ?2, ?3, NULL FROM messages WHERE delivery = ?1"""


class StoredMessages:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, delivery: str, after: int = 0) -> list[Told]:
        query = "SELECT number, text, step, taken_by FROM messages WHERE delivery = ? AND number > ? ORDER BY number"
        return [
            Told(number, text, step, tuple(msgspec.json.decode(taken_by)) if taken_by else ())
            for number, text, step, taken_by in self._store.watched_rows(query, delivery, after)
        ]

    async def take(self, delivery: str, number: int, steps: Sequence[str]) -> None:
        update = "UPDATE messages SET taken_by = ? WHERE delivery = ? AND number = ? AND taken_by IS NULL"
        await self._store.write((update, (msgspec.json.encode(steps), delivery, number)))

    async def add(self, delivery: str, text: str, step: str | None) -> None:
        await self._store.write((_ADD, (delivery, text, step)))

    async def inherit(self, delivery: str, messages: Sequence[Told]) -> None:
        def insert(db: sqlite3.Connection) -> None:
            for each in messages:
                taken_by = msgspec.json.encode(each.taken_by) if each.taken_by else None
                row = (delivery, each.number, each.text, each.step, taken_by)
                db.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?)", row)

        await self._store.transact(insert)
