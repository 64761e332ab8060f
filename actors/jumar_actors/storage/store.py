"""One owner's SQLite store, behind a writer that commits in groups.

All that is queued goes into one transaction, and is acknowledged only after it is on disk. Reads are short look-ups on
a connection of their own; under WAL they never wait for a writer, so they are plain calls.

A transaction's statements change only pages in memory, and run on the event loop: on a thread, each would hand the GIL
over and back, which costs more than the statement. What can wait (the commit, another process's lock) is on the thread.
"""

import fcntl
import functools
import os
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import anyio

from jumar_actors.kernel import telemetry
from jumar_actors.kernel.failures import as_refusal
from jumar_actors.kernel.one_shot import OneShot, asyncio_loop
from jumar_actors.kernel.syncing import sync_path
from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.kernel.threads import Threads
from jumar_actors.storage.files import try_lock
from jumar_actors.storage.throttle import WriteThrottle
from jumar_schemas.errors import Refused, closed_refusal

T = TypeVar("T")
Statement: TypeAlias = tuple[str, Sequence[Any]]
Transaction: TypeAlias = Callable[[sqlite3.Connection], Any]
Migrations: TypeAlias = Mapping[int, Sequence[str]]
"""By format, the statements that bring a store there from the format before. A new store runs them all."""

FORMAT = 2
BUSY_TIMEOUT = 60.0
_SAME_MOMENT = 0.001
"""Seconds. A write of another process that falls within them counts as having come just after the look."""
_MAX_WATCHED = 4096
_NEVER_WAIT = "PRAGMA busy_timeout=0"


class CommitLock:
    """Keeps other connections' commits away from this one's, and from the checkpoint that SQLite may run after it.

    Before 3.51.3, a commit that overlaps a checkpoint can lose later commits: sqlite.org/wal.html#walresetbug.
    """

    def __init__(self, store: Path) -> None:
        # Not on the store itself, as closing any descriptor of that would drop SQLite's own locks.
        self._descriptor = os.open(_marker(store), os.O_RDONLY)

    def __enter__(self) -> None:
        deadline = time.monotonic() + BUSY_TIMEOUT
        while not try_lock(self._descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked")
            time.sleep(0.001)

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self._descriptor)


class _Writer(sqlite3.Connection):
    lock: CommitLock

    def commit(self) -> None:
        with self.lock:
            super().commit()


class _Batch:
    def __init__(self) -> None:
        self.writes: list[Transaction] = []
        self.results: list[Any] = []
        self.done = OneShot()

    def fail(self, error: Exception) -> None:
        self.results = [error] * len(self.writes)
        self.done.set()


class Store:
    _commits = 0
    """By every store of this process."""

    def __init__(self, path: Path, reader: sqlite3.Connection) -> None:
        self.path = path
        self._reader = reader
        # A statement that another thread has open would hold this one to an old snapshot.
        self._reading = threading.Lock()
        self._batch = _Batch()
        self._queued = OneShot()
        self._closing = False
        self._loop = asyncio_loop()
        self._throttle = WriteThrottle.current()
        self._watched: dict[tuple[Any, ...], list[Any]] = {}
        self._version = self._commits_seen = 0
        self._seen_until = 0.0

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        self._seen_until = 0  # `watched_rows` must not know less than this read does
        try:
            with self._reading:
                return self._reader.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise (closed_refusal() if self._closing else _refusal(self.path, error)) from error

    def row(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def watched_rows(self, sql: str, *parameters: Any) -> list[Any]:
        """As `rows`, for what every step asks and seldom changes. The steps that one commit wakes share one look."""
        until, now = self._seen_until, time.monotonic()
        if self._commits_seen != Store._commits or now > until:
            self._commits_seen, until = Store._commits, now + _SAME_MOMENT
            if (version := self.row("PRAGMA data_version")[0]) != self._version or len(self._watched) > _MAX_WATCHED:
                self._version, self._watched = version, {}
        watched, key = self._watched, (sql, *parameters)
        if (rows := watched.get(key)) is None:
            rows = watched[key] = self.rows(sql, *parameters)
        self._seen_until = until
        return rows

    def write(self, *batch: Statement) -> Coroutine[Any, Any, int]:
        """Commit all or none, and give the number of rows that the last one changed."""
        return self.transact(functools.partial(execute_all, batch))

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Commit what `work` does. It may run twice, and on another thread, so it must touch only the database.

        A cancellation waits for the commit, so no write lands after its caller has gone.
        """
        if self._closing:
            raise closed_refusal()
        batch = self._batch
        place = len(batch.writes)
        batch.writes.append(work)
        self._throttle.writes += 1
        if not place:
            self._queued.set()
        try:
            await batch.done.wait(self._loop)
        except anyio.get_cancelled_exc_class():
            with committing():
                await batch.done.wait()
            raise
        result: T = batch.results[place]
        if isinstance(result, Exception):
            if isinstance(result, sqlite3.Error):
                raise _refusal(self.path, result) from result
            raise result
        return result

    def close(self) -> None:
        """Takes no more writes. `write_batches` returns once those that are queued have committed."""
        self._closing = True
        self._queued.set()

    async def write_batches(self, db: sqlite3.Connection, thread: Threads) -> None:
        batch, about = self._batch, {"jumar.store": self.path.stem}
        try:
            with committing():
                while self._batch.writes or not self._closing:
                    await self._queued.wait()
                    batch, self._batch, self._queued = self._batch, _Batch(), OneShot()
                    try:
                        if size := len(batch.writes):
                            telemetry.measure("jumar.store.batch.size", size, about)
                            batch.results = await _commit(batch.writes, db, thread)
                    except Exception as error:  # noqa: BLE001 - even a rollback can fail, and callers must hear of it
                        batch.fail(error if isinstance(error, sqlite3.Error) else as_refusal(error))
                    Store._commits += 1
                    self._throttle.committed(len(batch.writes))
                    batch.done.set()
        finally:
            # `asyncio.run` cancels every task at its end, shielded or not.
            self._closing = True
            for left in (batch, self._batch):
                if not left.done.is_set:
                    left.fail(closed_refusal())


def statements(migrations: Migrations, after: int = 0) -> list[str]:
    """What brings a store from the format `after` to the current one."""
    return [sql for number in range(after + 1, FORMAT + 1) for sql in migrations.get(number, ())]


@asynccontextmanager
async def open_store(path: Path, *tables: str) -> AsyncIterator[Store]:
    """`tables` are the statements that make a new store. An older one is refused: `hold_home` migrates it first."""
    thread = Threads(1)
    connections = ExitStack()
    try:
        with reporting(path), committing():
            writer, reader = await thread(_open, path, tables, connections)
        store = Store(path, reader)
        async with task_group() as tasks:
            tasks.start_soon(store.write_batches, writer, thread)
            try:
                yield store
            finally:
                store.close()
    finally:
        with committing():  # closing the writer is a checkpoint of its log
            await thread(connections.close)


def _open(path: Path, tables: Sequence[str], connections: ExitStack) -> tuple[sqlite3.Connection, sqlite3.Connection]:
    writer = connections.enter_context(closing(_connect(path)))
    _prepare(writer, path, tables)
    writer.lock = connections.enter_context(closing(CommitLock(path)))
    return writer, connections.enter_context(closing(_connect(path)))


def execute_all(batch: Sequence[Statement], db: sqlite3.Connection) -> int:
    changed = 0
    for sql, parameters in batch:
        changed = db.execute(sql, parameters).rowcount
    return changed


def _stage(writes: list[Transaction], db: sqlite3.Connection) -> list[Any] | None:
    """Their results, with the transaction left open. None if the store is locked or one fails."""
    try:
        db.execute("BEGIN IMMEDIATE")
        return [write(db) for write in writes]
    except Exception:  # noqa: BLE001 - it recurs in `commit_batch`, or was only a lock
        return None


def commit_batch(writes: list[Transaction], staged: list[Any] | None, db: sqlite3.Connection) -> list[Any]:
    """Each write's result or exception. If one fails, each is tried again alone, so that it takes no other with it."""
    try:
        if staged is None:
            db.rollback()
            db.execute(f"PRAGMA busy_timeout={BUSY_TIMEOUT * 1000:.0f}")
            try:
                db.execute("BEGIN IMMEDIATE")
            finally:
                db.execute(_NEVER_WAIT)
            staged = [write(db) for write in writes]
        db.commit()
    except Exception as error:  # noqa: BLE001 - raised again in the task that asked for the write
        db.rollback()
        if len(writes) == 1 or primary_code(error) == sqlite3.SQLITE_BUSY:
            return [error] * len(writes)
        return [commit_batch([write], None, db)[0] for write in writes]
    return staged


async def _commit(writes: list[Transaction], db: sqlite3.Connection, thread: Threads) -> list[Any]:
    return await thread(commit_batch, writes, _stage(writes, db), db)


def _connect(path: Path) -> _Writer:
    return sqlite3.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, factory=_Writer)


def _marker(path: Path) -> Path:
    return path.with_suffix(".made")


def _prepare(db: sqlite3.Connection, path: Path, tables: Sequence[str]) -> None:
    # A store that was deleted or emptied looks new, and starting it afresh would repeat finished work.
    marker = _marker(path)
    was_made = marker.exists()
    found = db.execute("PRAGMA user_version").fetchone()[0]
    _check_format(path, found)
    if not found and was_made:
        raise damaged(path, "it was deleted or emptied")
    db.execute("PRAGMA synchronous=FULL")
    db.execute("PRAGMA fullfsync=ON")
    if not found:
        _enter_wal(db)
        db.execute("BEGIN IMMEDIATE")
        _check_format(path, found := db.execute("PRAGMA user_version").fetchone()[0])
        if not found:
            for table in tables:
                db.execute(table)
            db.execute(f"PRAGMA user_version={FORMAT}")
        db.execute("COMMIT")
    if not was_made:
        sync_path(path.parent)
        for above in path.parents[1:]:  # the home may be as new as the store
            with suppress(OSError):
                sync_path(above)
        marker.touch()
    db.execute("PRAGMA cache_spill=OFF")
    db.execute(_NEVER_WAIT)


def _check_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise too_new(path, found)
    if 0 < found < FORMAT:
        raise Refused(
            "home_in_use", f"An earlier Jumar wrote {path} after this one had opened the home. Stop it, then try again."
        )


def _enter_wal(db: sqlite3.Connection) -> None:
    """SQLite does not wait for this change as it does for other locks, and two processes may make a home at once."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            db.execute("PRAGMA journal_mode=WAL")
        except sqlite3.OperationalError as error:
            if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
        else:
            return


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _refusal(path, error) from error


def primary_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _refusal(path: Path, error: sqlite3.Error) -> Refused:
    if primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(path, str(error))
    return Refused(
        "storage_error",
        f"Cannot use {path}: {error}. Check that its disk has room and that you may write there, then try again.",
    )


def too_new(path: Path, found: int) -> Refused:
    return Refused(
        "store_too_new",
        f"{path} has format {found}, and this Jumar reads up to {FORMAT}. Nothing was changed. Upgrade Jumar.",
    )


def damaged(path: Path, why: str) -> Refused:
    return Refused(
        "store_corrupt",
        f"{path} is damaged: {why}. Set JUMAR_HOME to a new folder, or put the whole home back from a backup, "
        "and cancel any Delivery that has run since. "
        "Work that was committed is still in its repository: git for-each-ref refs/jumar",
    )
