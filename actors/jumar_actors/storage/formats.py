"""Brings a home to this version's format before any store is opened, and keeps it there while the home is in use.

Every opener shares a lock on the home, and a migration takes it alone. A home that is too new is left as it was.
"""

import fcntl
import sqlite3
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path

from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage import migration
from jumar_actors.storage.files import file_lock, folder_lock
from jumar_actors.storage.store import FORMAT, too_new


@asynccontextmanager
async def hold_home(home: Path, stores: Mapping[str, str]) -> AsyncIterator[None]:
    """`stores` has the name of each store, and of the module with its `MIGRATIONS`, in the order of opening."""
    owners = {home / f"{name}.db": module for name, module in stores.items()}
    while True:
        async with folder_lock(home, fcntl.LOCK_SH):
            if not _is_outdated(owners):
                yield
                return
        # Processes that found it outdated come here one at a time, and the later ones find it migrated.
        async with file_lock(home / "migration", ""):
            if _is_outdated(owners):
                try:
                    async with folder_lock(home, fcntl.LOCK_EX, migration.PATIENCE):
                        await in_thread(migration.migrate, home, owners)
                except TimeoutError:
                    raise await in_thread(migration.in_use, home, owners) from None


def _is_outdated(stores: Iterable[Path]) -> bool:
    """Refuses if any is too new."""
    formats = {path: _format_of(path) for path in stores}
    for path, found in formats.items():
        if found > FORMAT:
            raise too_new(path, found)
    return any(0 < found < FORMAT for found in formats.values())


def _format_of(path: Path) -> int:
    """0 if it is absent or unreadable, which its owner finds out for itself."""
    # A connection that may write folds the log into the store as it closes; one that only reads makes a log if there
    # is none. Where there is none, the file alone has the answer.
    query = "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{query}", uri=True)) as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.Error:
        return 0
