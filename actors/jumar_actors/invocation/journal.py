"""What Invocation knows of each attempt. Every look-up goes by a key, so none slows down as a Delivery grows."""

import sqlite3
from datetime import UTC, datetime
from typing import Any

import msgspec

from jumar_actors.kernel import clock
from jumar_actors.providers.interface import AttemptProgress, LogKind, NativeSession
from jumar_actors.storage import retirement, values
from jumar_actors.storage.store import Statement, Store, execute_all
from jumar_schemas import address
from jumar_schemas.activation import Agent
from jumar_schemas.base import Frozen
from jumar_schemas.reports import Pause, Usage

# In `attempts` and `spending`, `tokens` and `cost` are NULL once a part is unknown, and sums keep them so.
_USAGE = "tokens INTEGER DEFAULT 0, cost REAL DEFAULT 0, counted_tokens INTEGER DEFAULT 0, counted_cost REAL DEFAULT 0"
_ADD_USAGE = (
    "tokens = tokens + ?1, cost = cost + ?2, "
    "counted_tokens = counted_tokens + ifnull(?1, 0), counted_cost = counted_cost + ifnull(?2, 0)"
)
TABLES = (
    f"""CREATE TABLE attempts (
        delivery TEXT, attempt TEXT, step TEXT NOT NULL, position INTEGER NOT NULL, brief BLOB NOT NULL,
        progress BLOB NOT NULL, open INTEGER NOT NULL, {_USAGE}, PRIMARY KEY (delivery, attempt)
    )""",
    "CREATE INDEX positions ON attempts (delivery, step, position)",
    f"CREATE TABLE spending (delivery TEXT PRIMARY KEY, {_USAGE}) WITHOUT ROWID",
    """CREATE TABLE sent (
        delivery TEXT NOT NULL, attempt TEXT NOT NULL, at REAL NOT NULL, message BLOB NOT NULL
    )""",
    "CREATE INDEX prompts ON sent (delivery, attempt)",
    """CREATE TABLE activity (
        delivery TEXT NOT NULL, attempt TEXT NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL
    )""",
    "CREATE INDEX logs ON activity (delivery, attempt)",
    """CREATE TABLE sessions (
        delivery TEXT, name TEXT, native TEXT NOT NULL, began INTEGER NOT NULL, PRIMARY KEY (delivery, name)
    ) WITHOUT ROWID""",
)
_SPENT = "SELECT tokens, cost, counted_tokens, counted_cost FROM spending WHERE delivery = ?"
_NEXT = """SELECT ifnull(max(position) + 1, 0), EXISTS (SELECT 1 FROM retirements WHERE delivery = ?1)
    FROM attempts WHERE delivery = ?1 AND step = ?2"""
_BEGIN = """INSERT OR IGNORE INTO attempts (delivery, attempt, step, position, brief, progress, open)
    VALUES (?, ?, ?, ?, ?, CAST('{}' AS BLOB), 1)"""
NUMBERED_ACTIVITY = (
    "ALTER TABLE activity RENAME TO earlier",
    """CREATE TABLE activity (
        sequence INTEGER PRIMARY KEY, delivery TEXT NOT NULL, attempt TEXT NOT NULL, at REAL NOT NULL,
        kind TEXT NOT NULL, text TEXT NOT NULL, pause BLOB
    )""",
    "INSERT INTO activity SELECT 2 * rowid, *, NULL FROM earlier",
    # Format 1 kept only the latest 2,000 lines of an attempt.
    """INSERT INTO activity SELECT 2 * min(rowid) - 1, delivery, attempt, min(at), 'note',
        'Its oldest activity was dropped.', NULL FROM earlier GROUP BY delivery, attempt HAVING count(*) >= 2000""",
    "DROP TABLE earlier",
    "CREATE INDEX logs ON activity (delivery, attempt)",
    "CREATE INDEX lines ON activity (delivery)",
)
"""From format 2 on. `system.events` goes on from a `sequence`, which unlike a bare rowid survives a VACUUM."""


class Brief(Frozen, frozen=True):
    """What an attempt was given. `agent` is its declared identity."""

    agent: Agent
    session: str
    instructions: str
    prompt: str


class Sent(Frozen, frozen=True):
    """One message to a real agent, whole and as it was sent, but for credentials."""

    text: str
    instructions: str | None = None
    """The system prompt, with the first message to each process that takes one."""


BRIEF = msgspec.json.Decoder(Brief)
PROGRESS = msgspec.json.Decoder(AttemptProgress)


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store

    def find(self, delivery: str, attempt: str) -> tuple[int, AttemptProgress] | None:
        """How many attempts its step had before it, and where it stands. Refuses once the Delivery is retired."""
        row = self.store.row(
            "SELECT NULL, NULL FROM retirements WHERE delivery = ?1 "
            "UNION ALL SELECT position, progress FROM attempts WHERE delivery = ?1 AND attempt = ?2",
            *(delivery, attempt),
        )
        if row and row[0] is None:
            retirement.refuse_if_retired(self.store, delivery)
        return row and (row[0], values.unpack(self.store, delivery, row[1], PROGRESS))

    def open_attempts(self, delivery: str, within: str) -> list[tuple[str, Brief, AttemptProgress]]:
        rows = self.store.rows(
            "SELECT attempt, brief, progress FROM attempts "
            "WHERE delivery = ? AND attempt >= ? AND attempt < ? AND open",
            *(delivery, *address.bounds(within)),
        )

        def unpack(data: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
            return values.unpack(self.store, delivery, data, decoder)

        return [
            (attempt, unpack(brief, BRIEF), unpack(progress, PROGRESS))
            for attempt, brief, progress in rows
            if address.is_within(attempt, within)
        ]

    def steps_at_work(self, delivery: str) -> list[str]:
        rows = self.store.rows("SELECT DISTINCT step FROM attempts WHERE delivery = ? AND open", delivery)
        return [step for (step,) in rows]

    def pause(self, delivery: str) -> Pause | None:
        """The Delivery's pause that ends first."""
        found = []
        for step, data in self.store.rows("SELECT step, progress FROM attempts WHERE delivery = ? AND open", delivery):
            hold = values.unpack(self.store, delivery, data, PROGRESS).hold
            if hold and hold.until and hold.reason != "refused":
                found.append(Pause(step, hold.reason, datetime.fromtimestamp(hold.until, UTC)))
        return min(found, key=lambda pause: pause.until, default=None)

    def spent(self, delivery: str) -> Usage:
        return Usage(*self.store.row(_SPENT, delivery) or ())

    async def record(self, delivery: str, changes: list[Statement]) -> Usage:
        """Commit, and read the Delivery's spending while the store is at hand."""

        def write_and_read(db: sqlite3.Connection) -> Usage:
            execute_all(changes, db)
            return Usage(*db.execute(_SPENT, (delivery,)).fetchone() or ())

        return await self.store.transact(write_and_read)

    def session(self, delivery: str, name: str) -> NativeSession | None:
        row = self.store.row("SELECT native, began FROM sessions WHERE delivery = ? AND name = ?", delivery, name)
        return row and NativeSession(row[0], bool(row[1]))

    async def begin(self, delivery: str, attempt: str, step: str, brief: Brief) -> int | None:
        """Record the intent of the first turn, and give the attempt's position. None if it is known, or retired."""
        packed, texts = values.pack(delivery, brief)

        def insert(db: sqlite3.Connection) -> int | None:
            position, is_retired = db.execute(_NEXT, (delivery, step)).fetchone()
            if is_retired or not db.execute(_BEGIN, (delivery, attempt, step, position, packed)).rowcount:
                return None
            execute_all(texts, db)
            return int(position)

        return await self.store.transact(insert)


def set_progress(delivery: str, attempt: str, progress: AttemptProgress) -> list[Statement]:
    packed, texts = values.pack(delivery, progress)
    update = "UPDATE attempts SET progress = ?, open = ? WHERE delivery = ? AND attempt = ?"
    return [*texts, (update, (packed, int(progress.open), delivery, attempt))]


def add_usage(delivery: str, attempt: str, tokens: int | None, cost: float | None) -> list[Statement]:
    return [
        ("INSERT OR IGNORE INTO spending (delivery) VALUES (?)", (delivery,)),
        (f"UPDATE spending SET {_ADD_USAGE} WHERE delivery = ?3", (tokens, cost, delivery)),
        (f"UPDATE attempts SET {_ADD_USAGE} WHERE delivery = ?3 AND attempt = ?4", (tokens, cost, delivery, attempt)),
    ]


def add_sent(delivery: str, attempt: str, message: Sent) -> list[Statement]:
    packed, texts = values.pack(delivery, message)
    return [*texts, ("INSERT INTO sent VALUES (?, ?, ?, ?)", (delivery, attempt, clock.now(), packed))]


def add_activity(delivery: str, attempt: str, kind: LogKind, text: str, pause: Pause | None = None) -> list[Statement]:
    row = (delivery, attempt, clock.now(), kind, text, pause and msgspec.json.encode(pause))
    return [("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)]


def set_session(delivery: str, name: str, session: NativeSession | None) -> list[Statement]:
    if session is None:
        return [("DELETE FROM sessions WHERE delivery = ? AND name = ?", (delivery, name))]
    return [("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)", (delivery, name, session.id, session.began))]


def forget_sessions(delivery: str) -> list[Statement]:
    return [("DELETE FROM sessions WHERE delivery = ?", (delivery,))]
