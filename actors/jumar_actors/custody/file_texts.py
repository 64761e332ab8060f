"""The text of many ignored files, in one database, which costs far less than a copy of each. Blocking."""

import glob
import os
import sqlite3
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from jumar_actors.git import disk
from jumar_actors.git.program import BIG_FILE
from jumar_actors.kernel.stamps import is_settled, settled_before

RECENT = " recent"
"""Ends the stamp of a file that could still change and keep it."""
_TABLES = """
CREATE TABLE IF NOT EXISTS stamps (path BLOB PRIMARY KEY, stamp TEXT, mode INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS texts (path BLOB PRIMARY KEY, text BLOB);
CREATE TABLE IF NOT EXISTS places (path BLOB PRIMARY KEY);
"""


class FileTexts:
    def __init__(self, database: sqlite3.Connection, top: bytes, drafts: Path | None) -> None:
        self._database, self._top, self._drafts = database, top, drafts

    @property
    def places(self) -> set[bytes]:
        return {path for (path,) in self._database.execute("SELECT path FROM places")}

    def take(self, places: set[bytes], files: Iterable[bytes]) -> None:
        """Holds these files from now on, and no others. Those that have not changed are not read again."""
        database = self._database
        database.execute("DELETE FROM places")
        database.executemany("INSERT INTO places VALUES (?)", zip(places))
        stale, settled = self.old_stamps(), settled_before()
        for path, status in self._statuses(files).items():
            if stale.pop(path, None) == _stamp(status):
                continue
            text = self.new(path) if status.st_size <= BIG_FILE else None
            if text is None or b"\0" in text[:8000]:
                text = None  # only a build changes such a file
            elif status.st_nlink > 1:
                # uv and pnpm link it to their cache and to the user's other environments, which an edit would reach.
                with suppress(PermissionError):
                    self._write(path, text, status.st_mode, status.st_mtime_ns)
                    status = os.lstat(self._top + path)
            stamp = _stamp(status) if is_settled(status, settled) else _stamp(status) + RECENT
            database.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", (path, stamp, status.st_mode))
            database.execute("INSERT OR REPLACE INTO texts VALUES (?, ?)", (path, text))
        for table in ("stamps", "texts"):
            database.executemany(f"DELETE FROM {table} WHERE path = ?", zip(stale))

    def old_stamps(self) -> dict[bytes, str]:
        return dict(self._database.execute("SELECT path, stamp FROM stamps"))

    def new_stamps(self, files: Iterable[bytes]) -> dict[bytes, str]:
        return {path: _stamp(status) for path, status in self._statuses(files).items()}

    def old(self, path: bytes) -> bytes | None:
        row = self._database.execute("SELECT text FROM texts WHERE path = ?", (path,)).fetchone()
        return row[0] if row else None

    def new(self, path: bytes) -> bytes | None:
        try:
            return b"".join(disk.pieces(self._top + path))
        except OSError:
            return None

    def restore(self, path: bytes) -> None:
        """One that is not held is removed."""
        if (text := self.old(path)) is None:
            remove(self._top + path)
            return
        file = Path(os.fsdecode(self._top + path))
        with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
            file.parent.mkdir(parents=True, exist_ok=True)
            [mode] = self._database.execute("SELECT mode FROM stamps WHERE path = ?", (path,)).fetchone()
            self._write(path, text, mode, None)
        _settle(file)

    def _statuses(self, files: Iterable[bytes]) -> dict[bytes, os.stat_result]:
        found = {}
        for path in files:
            with suppress(OSError):
                if stat.S_ISREG((status := os.lstat(self._top + path)).st_mode):
                    found[path] = status
        return found

    def _write(self, path: bytes, text: bytes, mode: int, modified_ns: int | None) -> None:
        """As a new file."""
        draft = (self._drafts or Path(os.fsdecode(self._top + path)).parent) / f"{disk.DRAFT_PREFIX}draft"
        draft.unlink(missing_ok=True)
        draft.write_bytes(text)
        draft.chmod(stat.S_IMODE(mode))
        if modified_ns:
            os.utime(draft, ns=(modified_ns, modified_ns))
        os.replace(draft, self._top + path)


@contextmanager
def opened(folder: Path, top: bytes, *, is_beside_files: bool) -> Iterator[FileTexts]:
    """`is_beside_files` says that the folder is on their file system, so that drafts can be written there."""
    folder.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / "files.sqlite")) as database, database:
            database.executescript(_TABLES)
            yield FileTexts(database, top, folder if is_beside_files else None)
    except sqlite3.Error as error:  # most likely the disk is full
        raise OSError(f"{folder / 'files.sqlite'}: {error}") from error


def remove(path: bytes) -> None:
    (file := Path(os.fsdecode(path))).unlink(missing_ok=True)
    _settle(file)


def _settle(file: Path) -> None:
    # Python compares only whole seconds.
    for compiled in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
        compiled.unlink()
    disk.sync([file, file.parent])


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
