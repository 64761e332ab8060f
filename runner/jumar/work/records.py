"""The Work Core's store. Each change is read, decided and written with its facts in one transaction.

Rows hold the current state, and are never rebuilt from the ledger.
"""

import sqlite3
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from jumar.work.changes import NOT_OBSERVED, ExecutionEdit
from jumar.work.model import Execution, Fact, Kind, Origin, State, Work
from jumar.work.refs import Ref, identity
from jumar_actors.kernel import clock
from jumar_actors.language.spelling import nearest
from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Migrations, Store, damaged, open_store, statements
from jumar_schemas.errors import Refused
from jumar_schemas.wording import either

T = TypeVar("T")

TABLES = (
    """CREATE TABLE works (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, work BLOB NOT NULL
    )""",
    """CREATE TABLE executions (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, work TEXT NOT NULL, provider TEXT NOT NULL, native TEXT,
        revision INTEGER NOT NULL, execution BLOB NOT NULL, UNIQUE (provider, native)
    )""",
    "CREATE INDEX executions_of_work ON executions (work)",
    "CREATE TABLE facts (position INTEGER PRIMARY KEY, work TEXT NOT NULL, fact BLOB NOT NULL)",
    "CREATE INDEX facts_of_work ON facts (work)",
    "CREATE TRIGGER insert_only BEFORE UPDATE ON facts BEGIN SELECT RAISE(ABORT, 'the ledger is insert-only'); END",
)
MIGRATIONS: Migrations = {1: TABLES}
RECENT = 200
_STATE_FACTS: dict[State, Kind] = {
    "open": "work_reopened",
    "completed": "work_completed",
    "abandoned": "work_abandoned",
}


class NewExecution(NamedTuple):
    """What is known of an Execution before it is recorded."""

    work: str
    provider: str
    origin: Origin
    parent: str | None
    inputs: tuple[Ref, ...]
    may_exist: bool = True
    """Whether its native instance may be an Execution already."""


class WorkRecords:
    def __init__(self, store: Store) -> None:
        self._store = store

    def work(self, id: str) -> Work:
        if row := self._by_id("SELECT work FROM works WHERE id = ?", id):
            return self._decode(row[0], Work)
        raise self._unknown("Work", "works", id, f"See them all with: {either('jumar work list', 'work.list()')}")

    def works(self, state: State | None, limit: int | None) -> list[Work]:
        query = "SELECT work FROM works WHERE ?1 IS NULL OR state = ?1 ORDER BY position DESC LIMIT ?2"
        return [self._decode(data, Work) for (data,) in self._store.rows(query, state, -1 if limit is None else limit)]

    def execution(self, id: str) -> tuple[Execution, int]:
        """With its revision, which counts its facts."""
        if row := self._by_id("SELECT execution, revision FROM executions WHERE id = ?", id):
            return self._decode(row[0], Execution), row[1]
        raise self._unknown(
            "Execution", "executions", id, "Its id is WORK.NUMBER" + either(", as in: jumar work show WORK", ".")
        )

    def find(self, provider: str, native: Ref) -> Execution | None:
        query = "SELECT execution FROM executions WHERE provider = ? AND native = ?"
        row = self._store.row(query, provider, identity(native))
        return self._decode(row[0], Execution) if row else None

    def executions(self, work: str) -> list[Execution]:
        rows = self._store.rows("SELECT execution FROM executions WHERE work = ? ORDER BY position", self.work(work).id)
        return [self._decode(data, Execution) for (data,) in rows]

    def facts(self, work: str, after: int) -> list[Fact]:
        query = "SELECT position, fact FROM facts WHERE work = ? AND position > ? ORDER BY position"
        rows = self._store.rows(query, self.work(work).id, after)
        return [replace(self._decode(data, Fact), position=position) for position, data in rows]

    async def create(self, id: str, objective: str) -> Work:
        work = Work(id, objective, "open", _now())

        def create(db: sqlite3.Connection) -> Work:
            row = (id, work.state, msgspec.json.encode(work))
            if db.execute("INSERT OR IGNORE INTO works VALUES (NULL, ?, ?, ?)", row).rowcount:
                _append(db, [Fact("work_created", work.created_at, id)])
            return self._work_in(db, id)

        return await self._store.transact(create)

    async def set_state(self, id: str, state: State, reason: str | None) -> Work:
        at = _now()

        def set_state(db: sqlite3.Connection) -> Work:
            work = self._work_in(db, id)
            if work.state == state:
                return work
            if state != "open":
                check_open(work)
            work = replace(work, state=state, reason=reason, closed_at=None if state == "open" else at)
            _put_work(db, work)
            _append(db, [Fact(_STATE_FACTS[state], at, id, note=reason)])
            return work

        return await self._store.transact(set_state)

    async def add(self, new: NewExecution, native: Ref | None, edit: Callable[[ExecutionEdit], None]) -> Execution:
        """Edits the Execution of this native instance, which is created first if there is none."""
        at = _now()

        def add(db: sqlite3.Connection) -> Execution:
            work = self._work_in(db, new.work)
            known = self._execution_of(db, new.provider, native) if native else None
            if known and known.work != work.id:
                raise _already_attached(known)
            if not known or new.origin == "started":
                check_open(work)
            if known and not new.may_exist:
                raise _already_started(known)
            if known:
                change = ExecutionEdit(known, at)
            else:
                id = f"{work.id}.{len(work.executions) + 1}"
                change = ExecutionEdit(
                    Execution(id, work.id, new.provider, new.origin, new.parent, at, NOT_OBSERVED), at
                )
                change.add_fact("execution_created", note=new.origin)
                change.link("native", [native] if native else [])
                db.execute("INSERT INTO executions VALUES (NULL, ?, ?, ?, NULL, 0, '')", (id, work.id, new.provider))
                _put_work(db, replace(work, executions=(*work.executions, id)))
            change.link("input", new.inputs)
            edit(change)
            return self._commit(db, change)

        return await self._store.transact(add)

    async def edit(
        self, id: str, edit: Callable[[ExecutionEdit], None], *, revision: int | None = None, needs_open: bool = False
    ) -> Execution | None:
        """Changes nothing and returns None if its revision is no longer `revision`."""
        at = _now()

        def update(db: sqlite3.Connection) -> Execution | None:
            data, found = db.execute("SELECT execution, revision FROM executions WHERE id = ?", (id,)).fetchone()
            if revision not in (None, found):
                return None
            change = ExecutionEdit(self._decode(data, Execution), at)
            if needs_open:
                check_open(self._work_in(db, change.execution.work))
            edit(change)
            return self._commit(db, change)

        return await self._store.transact(update)

    def _commit(self, db: sqlite3.Connection, change: ExecutionEdit) -> Execution:
        execution, native = change.execution, None
        if execution.native_refs:
            native = identity(execution.native)
            if (other := self._execution_of(db, execution.provider, execution.native)) and other.id != execution.id:
                raise _already_attached(other)
        db.execute(
            "UPDATE executions SET native = ?, revision = revision + ?, execution = ? WHERE id = ?",
            (native, len(change.facts), msgspec.json.encode(execution), execution.id),
        )
        _append(db, change.facts)
        return execution

    def _execution_of(self, db: sqlite3.Connection, provider: str, native: Ref) -> Execution | None:
        query = "SELECT execution FROM executions WHERE provider = ? AND native = ?"
        row = db.execute(query, (provider, identity(native))).fetchone()
        return self._decode(row[0], Execution) if row else None

    def _work_in(self, db: sqlite3.Connection, id: str) -> Work:
        return self._decode(db.execute("SELECT work FROM works WHERE id = ?", (id,)).fetchone()[0], Work)

    def _by_id(self, query: str, id: str) -> tuple[bytes, int] | None:
        return self._store.row(query, id) if isinstance(id, str) and id.isascii() else None

    def _unknown(self, what: str, table: str, id: str, advice: str) -> Refused:
        recent = self._store.rows(f"SELECT id FROM {table} ORDER BY position DESC LIMIT ?", RECENT)
        if near := nearest(str(id), (row[0] for row in recent)):
            advice = f"Did you mean {near}?"
        return Refused(f"unknown_{what.lower()}", f"{self._store.path.parent} has no {what} {id!r:.100}. {advice}")

    def _decode(self, data: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeError, Refused) as error:
            raise damaged(self._store.path, f"one {kind.__name__} cannot be read ({error})") from None


async def erase_closed(path: Path, works: Sequence[str]) -> None:
    """For `jumar prune`. A Work that was reopened meanwhile is kept."""

    def erase(db: sqlite3.Connection) -> None:
        for work in works:
            if db.execute("DELETE FROM works WHERE id = ? AND state != 'open'", (work,)).rowcount:
                db.execute("DELETE FROM executions WHERE work = ?", (work,))
                db.execute("DELETE FROM facts WHERE work = ?", (work,))

    async with open_store(path, *statements(MIGRATIONS)) as store:
        await store.transact(erase)
        await maintenance.compact(store)


def check_open(work: Work) -> None:
    if work.state != "open":
        reopen = either(f"jumar work reopen {work.id}", f"work.reopen({work.id!r})")
        raise Refused("work_closed", f"{work.id} is {work.state}. Reopen it first: {reopen}")


def _already_attached(other: Execution) -> Refused:
    return Refused(
        "already_attached",
        f"{other.provider} {other.native.native_id} is already the Execution {other.id}, and can be only one. "
        + either(f"See: jumar work show {other.work}", f"See the Work {other.work}."),
    )


def _already_started(other: Execution) -> Refused:
    return Refused(
        "already_started",
        f"{other.provider} {other.native.native_id} is already the Execution {other.id}, so nothing was started. "
        "Observe or resume that one, or start another instance.",
    )


def _put_work(db: sqlite3.Connection, work: Work) -> None:
    db.execute("UPDATE works SET state = ?, work = ? WHERE id = ?", (work.state, msgspec.json.encode(work), work.id))


def _append(db: sqlite3.Connection, facts: list[Fact]) -> None:
    db.executemany("INSERT INTO facts VALUES (NULL, ?, ?)", [(fact.work, msgspec.json.encode(fact)) for fact in facts])


def _now() -> datetime:
    return datetime.fromtimestamp(clock.now(), UTC)
