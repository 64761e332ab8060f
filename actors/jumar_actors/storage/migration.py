"""Migrates the stores of a home that nobody else has open. All of it blocks.

Every outdated store is copied before the first is changed, and each is then changed in one transaction. So a kill
leaves each store in its old format or the new one, and the next opener does the rest. An earlier Jumar refuses the
whole home from the first changed store on, so the copies stay of one moment however many tries it takes.
"""

import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path

from jumar_actors.kernel.syncing import sync_path
from jumar_actors.storage.files import is_locked
from jumar_actors.storage.store import FORMAT, primary_code, reporting, statements, too_new
from jumar_schemas.errors import Refused

PATIENCE = 5.0
"""How long to wait for others to leave the home: enough for a `status`, and not for a run."""


def migrate(home: Path, owners: Mapping[Path, str]) -> None:
    """`owners` names, for each store, the module with its `MIGRATIONS`."""
    with ExitStack() as stack:
        outdated = []
        for path in filter(Path.exists, owners):
            with reporting(path):
                db = stack.enter_context(closing(sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)))
                if not _take_alone(db):
                    raise in_use(home, owners)
                found = db.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise too_new(path, found)
            if 0 < found < FORMAT:
                outdated.append((path, db, found))
        # A host that has read a store as a plain file, to back it up say, has lost SQLite's locks but not this one.
        if _drivers(home):
            raise in_use(home, owners)
        for path, db, found in outdated:
            _back_up(db, home, home / "backups" / f"format-{found}" / path.relative_to(home))
        for path, db, found in outdated:
            with reporting(path):
                _change(db, statements(import_module(owners[path]).MIGRATIONS, after=found))


def _take_alone(db: sqlite3.Connection) -> bool:
    """Until it is closed. Jumar 0.1.0 does not lock the home, but under WAL even an idle connection locks a store."""
    db.execute("PRAGMA locking_mode=EXCLUSIVE")
    try:
        db.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if primary_code(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    db.execute("ROLLBACK")
    return True


def _back_up(db: sqlite3.Connection, home: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    partial = home / "backups" / "partial"
    partial.unlink(missing_ok=True)
    try:
        with reporting(copy), closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode=OFF")
            target.execute("PRAGMA fullfsync=ON")
            db.backup(target)
        sync_path(partial)
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)
    for folder in copy.relative_to(home).parents:
        sync_path(home / folder)


def _change(db: sqlite3.Connection, changes: Iterable[str]) -> None:
    db.execute("PRAGMA synchronous=FULL")
    db.execute("PRAGMA fullfsync=ON")
    db.execute("BEGIN")
    for sql in changes:
        db.execute(sql)
    db.execute(f"PRAGMA user_version={FORMAT}")
    db.execute("COMMIT")


def _drivers(home: Path) -> set[int]:
    """The processes that drive a Delivery here."""
    return {int(lock.stem.split("-")[0]) for lock in home.glob("owners/*-*.lock") if is_locked(lock)}


def in_use(home: Path, stores: Iterable[Path]) -> Refused:
    import psutil

    paths = set(map(str, stores))
    users = _drivers(home) | {
        process.pid
        for process in psutil.process_iter(["open_files"])
        if process.pid != os.getpid() and any(file.path in paths for file in process.info["open_files"] or ())
    }
    who = f" (process {', '.join(map(str, sorted(users)))})" if users else ""
    return Refused(
        "home_in_use",
        f"{home} must be migrated for this version of Jumar, but an earlier version or another program has it open"
        f"{who}. Nothing was changed. Let it finish or stop it, then try again; a stopped Delivery can be resumed.",
    )
