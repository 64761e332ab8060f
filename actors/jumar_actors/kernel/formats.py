"""Looks at the format of every store before any is opened, so that a home which is too new is left as it was."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from jumar_actors.kernel.store import FORMAT
from jumar_schemas.errors import Refused


def refuse_newer(stores: Iterable[Path]) -> None:
    """Blocking."""
    for path in stores:
        if (found := _format_of(path)) > FORMAT:
            raise Refused(
                "store_too_new",
                f"{path} has format {found}, and this Jumar reads up to {FORMAT}. Nothing was changed. Upgrade Jumar.",
            )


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
