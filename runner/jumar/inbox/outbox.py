"""The notifications that are still to be sent, and what has been noticed already."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from jumar_actors.kernel import clock
from jumar_actors.storage.files import try_lock
from jumar_actors.storage.store import Store
from jumar_schemas.reports import Status

TABLES = (
    "CREATE TABLE watched (delivery TEXT, owner TEXT, PRIMARY KEY (delivery, owner)) WITHOUT ROWID",
    "CREATE TABLE noticed (delivery TEXT, what TEXT, PRIMARY KEY (delivery, what)) WITHOUT ROWID",
    # With no column `delivery`, so that a prune leaves what is unsent.
    """CREATE TABLE outbox (
        position INTEGER PRIMARY KEY AUTOINCREMENT, target TEXT NOT NULL, message BLOB NOT NULL, at REAL NOT NULL,
        due REAL NOT NULL DEFAULT 0, tries INTEGER NOT NULL DEFAULT 0, problem TEXT
    )""",
)
STOPPED = "stopped"
"""What is noticed when an error, or its driver's death, interrupts a Delivery. Each new run may end so again."""
LONGEST_WAIT = 300.0
KEPT_FOR = 7 * 86_400.0


class Notification(msgspec.Struct, frozen=True):
    delivery: str
    event: str
    status: Status
    title: str
    message: str


class Unsent(NamedTuple):
    position: int
    message: bytes
    tries: int


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.home = store.path.parent

    async def watch(self, delivery: str, owner: str) -> None:
        """Until `unwatch`, the Delivery may come to something that has no message yet."""
        await self._store.write(
            ("INSERT OR IGNORE INTO watched VALUES (?, ?)", (delivery, owner)),
            ("DELETE FROM noticed WHERE delivery = ? AND what = ?", (delivery, STOPPED)),
        )

    async def unwatch(self, delivery: str, owner: str) -> None:
        await self._store.write(("DELETE FROM watched WHERE delivery = ? AND owner = ?", (delivery, owner)))

    def watched(self) -> list[tuple[str, str]]:
        return self._store.rows("SELECT delivery, owner FROM watched")

    async def add(self, news: Mapping[str, Notification], targets: Sequence[str]) -> None:
        """By what each is about. The same thing is never added twice."""
        now = clock.now()

        def insert(db: sqlite3.Connection) -> None:
            for what, each in news.items():
                if db.execute("INSERT OR IGNORE INTO noticed VALUES (?, ?)", (each.delivery, what)).rowcount:
                    rows = [(target, msgspec.json.encode(each), now) for target in targets]
                    db.executemany("INSERT INTO outbox (target, message, at) VALUES (?, ?, ?)", rows)

        await self._store.transact(insert)

    def targets(self) -> list[str]:
        """Those that have something unsent."""
        return [target for (target,) in self._store.rows("SELECT DISTINCT target FROM outbox")]

    def has_untried(self) -> bool:
        return bool(self._store.row("SELECT 1 FROM outbox WHERE NOT tries LIMIT 1"))

    def problems(self) -> dict[str, str]:
        """By target."""
        return dict(self._store.rows("SELECT target, problem FROM outbox WHERE problem IS NOT NULL ORDER BY position"))

    def next_due(self, target: str) -> Unsent | None:
        query = """SELECT position, message, tries FROM outbox WHERE target = ? AND due <= ?
            ORDER BY tries > 0, position LIMIT 1"""
        row = self._store.row(query, target, clock.now())
        return row and Unsent(*row)

    async def sent(self, unsent: Unsent) -> None:
        await self._store.write(("DELETE FROM outbox WHERE position = ?", (unsent.position,)))

    async def failed(self, unsent: Unsent, problem: str) -> None:
        now = clock.now()
        row = (now + min(2 ** min(unsent.tries, 20), LONGEST_WAIT), problem, unsent.position)
        await self._store.write(
            ("UPDATE outbox SET due = ?, problem = ?, tries = tries + 1 WHERE position = ?", row),
            ("DELETE FROM outbox WHERE position = ? AND at < ?", (unsent.position, now - KEPT_FOR)),
        )

    async def try_anew(self) -> None:
        await self._store.write(("UPDATE outbox SET due = 0, tries = 0", ()))

    async def drop(self, target: str) -> None:
        await self._store.write(("DELETE FROM outbox WHERE target = ?", (target,)))


@contextmanager
def sending_lock(home: Path) -> Iterator[int | None]:
    """The descriptor of the lock that makes a process the home's one sender. None if there is a sender."""
    descriptor = os.open(home / "notify.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor if try_lock(descriptor, fcntl.LOCK_EX) else None
    finally:
        os.close(descriptor)
