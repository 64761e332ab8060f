"""Clean-up that runs once, under one authorization, whichever instances ask for it."""

import sqlite3
from collections.abc import Awaitable, Callable, Sequence

from jumar_actors.storage.files import file_lock
from jumar_actors.storage.store import Statement, Store, execute_all
from jumar_schemas.ending import Owner, Retired
from jumar_schemas.errors import Refused

TABLE = """CREATE TABLE retirements (
    delivery TEXT PRIMARY KEY, authorization TEXT NOT NULL, done INTEGER NOT NULL
) WITHOUT ROWID"""


async def retire(
    store: Store,
    owner: Owner,
    delivery: str,
    authorization: str,
    deletions: Sequence[Statement],
    remove_files: Callable[[], Awaitable[None]] | None = None,
) -> Retired:
    """`deletions` commit with the fact. `remove_files` runs before them, and again only if it was cut short."""

    def is_done(db: sqlite3.Connection) -> bool:
        db.execute("INSERT OR IGNORE INTO retirements VALUES (?, ?, 0)", (delivery, authorization))
        held, done = db.execute(
            "SELECT authorization, done FROM retirements WHERE delivery = ?", (delivery,)
        ).fetchone()
        if held != authorization:
            raise Refused("wrong_authorization", f"The {owner} retired {delivery} under another authorization.")
        return bool(done)

    def finish(db: sqlite3.Connection) -> None:
        if db.execute(*fact(delivery, authorization)).rowcount:
            execute_all(deletions, db)
        elif not is_done(db):
            execute_all([*deletions, ("UPDATE retirements SET done = 1 WHERE delivery = ?", (delivery,))], db)

    if remove_files is None:
        await store.transact(finish)
    else:
        async with file_lock(store.path.parent / "locks" / owner, delivery):
            if not await store.transact(is_done):
                await remove_files()
                await store.transact(finish)
    return Retired(owner, delivery, authorization)


def fact(delivery: str, authorization: str) -> Statement:
    return "INSERT OR IGNORE INTO retirements VALUES (?, ?, 1)", (delivery, authorization)


def refuse_if_retired(store: Store, delivery: str) -> None:
    if store.row("SELECT 1 FROM retirements WHERE delivery = ?", delivery):
        raise Refused("retired", f"{delivery} has ended; nothing more can run in it.")
