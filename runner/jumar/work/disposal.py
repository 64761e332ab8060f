"""Deletes closed Works from the Work Core's store. It is for `jumar prune`, and not part of `system.work`."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from jumar.work.records import MIGRATIONS
from jumar_actors.storage import maintenance
from jumar_actors.storage.store import open_store, statements


async def erase_closed(path: Path, works: Sequence[str]) -> None:
    """A Work that was reopened meanwhile is kept."""

    def erase(db: sqlite3.Connection) -> None:
        for work in works:
            if db.execute("DELETE FROM works WHERE id = ? AND state != 'open'", (work,)).rowcount:
                db.execute("DELETE FROM executions WHERE work = ?", (work,))
                db.execute("DELETE FROM facts WHERE work = ?", (work,))

    async with open_store(path, *statements(MIGRATIONS)) as store:
        await store.transact(erase)
        await maintenance.compact(store)
