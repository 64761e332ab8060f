"""Undoes an agent's edits of installed packages and of ignored files that were copied in. Blocking.

The result holds none of them, so no later check may pass on one. Their text is kept in one database, which costs far
less than a copy of each file.
"""

import hashlib
import os
import sqlite3
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from jumar_actors.custody import ignored, packages, scope
from jumar_actors.custody.backups import copy_files
from jumar_actors.git import disk
from jumar_actors.git.program import BIG_FILE
from jumar_actors.kernel.stamps import is_settled, settled_before
from jumar_actors.language import globs
from jumar_actors.system.workspace_paths import WorkspacePaths

_TABLES = """
CREATE TABLE IF NOT EXISTS stamps (path BLOB PRIMARY KEY, stamp TEXT, mode INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS texts (path BLOB PRIMARY KEY, text BLOB);
CREATE TABLE IF NOT EXISTS places (path BLOB PRIMARY KEY);
"""


class Installed:
    def __init__(self, paths: WorkspacePaths, notices: list[str]) -> None:
        self._paths, self._notices = paths, notices
        self._top = bytes(paths.root.resolve()) + b"/"
        self._folder = paths.private / "installed"

    @property
    def is_open(self) -> bool:
        """Whether an agent may have edited what was noted."""
        return bool(self._open_attempts())

    def note(self, attempt: str, exempt: Collection[bytes]) -> None:
        """Before an agent starts. While another is at work, what was noted for that one holds for both."""
        if not self.is_open:
            if not (places := self._places(exempt)):
                return
            self._folder.mkdir(exist_ok=True)
            with self._database() as database:
                self._take(database, places)
        disk.write(self._mark(attempt), b"")
        disk.sync([self._paths.private])

    def put_back(self, attempt: str | None, patches: Callable[[], bytes] = bytes) -> tuple[str, ...]:
        """After that attempt's agent, or after every one. An edit that one of the result's patches has may stay."""
        marks = [mark for mark in self._open_attempts() if attempt is None or mark == self._mark(attempt)]
        if not marks:
            return ()
        with self._database() as database:
            edited = self._edited(database) if self._paths.has_worktree() else []
            patched = patches() if edited else b""
            edited = [path for path in edited if not _is_patched(path, patched)]
            folder = self._paths.kept_folder / f"edited-{marks[0].suffix[1:]}"
            copy_files(self._paths, edited, folder)
            for path in edited:
                self._restore(database, path)
        if edited:
            copies = f" The edits are kept in {folder}" if folder.exists() else ""
            self._notices.append(
                f"An agent changed these ignored files, and they were put back: {scope.listing(edited)}.{copies}"
            )
        for mark in marks:
            mark.unlink()
        disk.sync([self._folder])
        return scope.printable(edited)

    def _places(self, exempt: Collection[bytes]) -> set[bytes]:
        found = packages.places(self._top, exempt)
        if self._paths.own:  # in place, the user may be editing these
            copied = globs.matcher(self._paths.workspace.copy)
            names = [path for path in exempt if not path.endswith(b"/")]
            found |= {path for path in names if os.path.basename(path).startswith(b".env")}
            folders = [path for path in exempt if path.endswith(b"/")]
            outermost = [*folders, *(path for path in names if not scope.is_within(path, folders))]
            sources = ignored.sources(self._paths.root, outermost) if self._paths.workspace.copy else ()
            found |= {path for path in sources if copied(os.fsdecode(path))}
        return found

    def _take(self, database: sqlite3.Connection, places: set[bytes]) -> None:
        database.execute("DELETE FROM places")
        database.executemany("INSERT INTO places VALUES (?)", zip(places))
        stale = dict(database.execute("SELECT path, stamp FROM stamps"))
        settled = settled_before()
        for path, status in self._statuses(places).items():
            if stale.pop(path, None) == _stamp(status):
                continue
            text = self._read(path) if status.st_size <= BIG_FILE else None
            if text is None or b"\0" in text[:8000]:
                text = None  # only a build changes such a file
            elif status.st_nlink > 1:
                # uv and pnpm link it to their cache and to the user's other environments, which an edit would reach.
                with suppress(PermissionError):
                    self._write(path, text, status.st_mode, status.st_mtime_ns)
                    status = os.lstat(self._top + path)
            stamp = _stamp(status) if is_settled(status, settled) else f"{_stamp(status)} recent"
            database.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", (path, stamp, status.st_mode))
            database.execute("INSERT OR REPLACE INTO texts VALUES (?, ?)", (path, text))
        for table in ("stamps", "texts"):
            database.executemany(f"DELETE FROM {table} WHERE path = ?", zip(stale))

    def _edited(self, database: sqlite3.Connection) -> list[bytes]:
        before: dict[bytes, str] = dict(database.execute("SELECT path, stamp FROM stamps"))
        places = {path for (path,) in database.execute("SELECT path FROM places")}
        if removed := tuple(path for path in places if path.endswith(b"/") and not os.path.isdir(self._top + path)):
            before = {path: stamp for path, stamp in before.items() if not path.startswith(removed)}
        now = {path: _stamp(status) for path, status in self._statuses(places).items()}
        if not (doubtful := {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}):
            return []
        touched = {path for path in doubtful if before.get(path, "").removesuffix(" recent") != now.get(path)}
        doubtful -= packages.installed_anew(before, touched, lambda path: _text(database, path), self._read)
        folders = set(map(os.path.dirname, before))

        def is_edited(path: bytes) -> bool:
            if path not in before:
                return packages.is_code(path) and os.path.dirname(path) in folders
            return (text := _text(database, path)) is not None and text != self._read(path)

        # What lies behind a link is not the workspace's.
        edited = filter(is_edited, doubtful)
        return sorted(path for path in edited if packages.is_free_of_links(os.path.dirname(self._top + path)))

    def _restore(self, database: sqlite3.Connection, path: bytes) -> None:
        file = Path(os.fsdecode(self._top + path))
        if (text := _text(database, path)) is None:
            file.unlink(missing_ok=True)
        else:
            with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                file.parent.mkdir(parents=True, exist_ok=True)
                self._write(
                    path, text, database.execute("SELECT mode FROM stamps WHERE path = ?", (path,)).fetchone()[0]
                )
        for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):  # Python compares only whole seconds
            compiled.unlink()
        disk.sync([file, file.parent])

    def _statuses(self, places: set[bytes]) -> dict[bytes, os.stat_result]:
        found = {}
        for path in packages.files(self._top, places):
            with suppress(OSError):
                if stat.S_ISREG((status := os.lstat(self._top + path)).st_mode):
                    found[path] = status
        return found

    def _read(self, path: bytes) -> bytes | None:
        try:
            return b"".join(disk.pieces(self._top + path))
        except OSError:
            return None

    def _write(self, path: bytes, text: bytes, mode: int, modified_ns: int | None = None) -> None:
        """As a new file. The draft is on the worktree's file system, and where no step would commit it."""
        folder = self._folder if self._paths.own else (self._paths.root / os.fsdecode(path)).parent
        draft = folder / f"{disk.DRAFT_PREFIX}draft"
        draft.unlink(missing_ok=True)
        draft.write_bytes(text)
        draft.chmod(stat.S_IMODE(mode))
        if modified_ns:
            os.utime(draft, ns=(modified_ns, modified_ns))
        os.replace(draft, self._top + path)

    def _mark(self, attempt: str) -> Path:
        return self._folder / f"open.{hashlib.sha256(attempt.encode()).hexdigest()[:10]}"

    def _open_attempts(self) -> list[Path]:
        return sorted(self._folder.glob("open.*")) if self._folder.exists() else []

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._folder / "files.sqlite")) as database, database:
                database.executescript(_TABLES)
                yield database
        except sqlite3.Error as error:  # most likely the disk is full
            raise OSError(f"{self._folder / 'files.sqlite'}: {error}") from error


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def _text(database: sqlite3.Connection, path: bytes) -> bytes | None:
    row = database.execute("SELECT text FROM texts WHERE path = ?", (path,)).fetchone()
    return row[0] if row else None


def _is_patched(path: bytes, patches: bytes) -> bool:
    """As patch-package writes it."""
    return b"node_modules/" in path and b" b/node_modules/%b\n" % path.partition(b"node_modules/")[2] in patches
