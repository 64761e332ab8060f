"""Weighing, erasing and compacting a store. A table belongs to Deliveries if it has the column `delivery`."""

import os
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from jumar_actors.kernel.children import Handlers
from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage.store import CommitLock, Store
from jumar_schemas.channels.records import Compact, Erase, Weigh

AMONG = "delivery IN (SELECT value FROM json_each(?))"
"""A condition whose parameter is `listed(...)`."""
MAX_COMPACTED = 256 << 20
"""Bytes in use. Other processes' writes wait while a store is rewritten, so a larger one keeps its room for reuse."""
_PATIENCE = 2.0
_COLUMNS = """SELECT tables.name, group_concat(columns.name, ' ')
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' GROUP BY tables.name HAVING sum(columns.name = 'delivery')"""


def handlers(store: Store) -> Handlers:
    """For an owner that retires."""
    return {
        Weigh: lambda message: weigh(store, message.deliveries),
        Erase: lambda message: erase_retired(store, message.deliveries),
        Compact: lambda _: compact(store),
    }


def listed(deliveries: Sequence[str]) -> str:
    return msgspec.json.encode(deliveries).decode()


def revision(store: Store) -> str:
    """Differs after any commit to the store, by any process."""
    return str(store.row("PRAGMA data_version")[0])


def weigh(store: Store, deliveries: Sequence[str]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for table, columns in store.rows(_COLUMNS):
        size = " + ".join(f'total(length("{column}"))' for column in columns.split())
        rows = store.rows(f"SELECT delivery, {size} FROM {table} WHERE {AMONG} GROUP BY delivery", listed(deliveries))
        sizes.update({delivery: int(total) for delivery, total in rows})
    return sizes


async def erase(store: Store, deliveries: Sequence[str]) -> None:
    """In one transaction."""
    chosen = (listed(deliveries),)
    await store.write(*((f"DELETE FROM {table} WHERE {AMONG}", chosen) for table, _ in store.rows(_COLUMNS)))


async def erase_retired(store: Store, deliveries: Sequence[str]) -> None:
    rows = store.rows(f"SELECT delivery FROM retirements WHERE done AND {AMONG}", listed(deliveries))
    await erase(store, [delivery for (delivery,) in rows])


async def compact(store: Store) -> None:
    await in_thread(_compact, store.path)


def _compact(path: Path) -> None:
    # VACUUM cannot run in the writer's transaction. If the store is busy or the disk is full, it changes nothing.
    with suppress(sqlite3.OperationalError), closing(_connect(path)) as db, closing(CommitLock(path)) as lock:
        pages, free, size = (
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        if free * 10 >= pages and (pages - free) * size <= MAX_COMPACTED:
            db.execute("PRAGMA synchronous=FULL")
            db.execute("PRAGMA fullfsync=ON")
            for sql in ("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
                with lock:
                    db.execute(sql)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)


def size_of(path: Path) -> int:
    """Of the files at or below it, without following a link. Blocking."""
    below = () if path.is_symlink() else (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    size = 0
    for file in below if path.is_dir() else [path]:
        with suppress(OSError):
            size += file.lstat().st_size
    return size
