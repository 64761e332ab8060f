"""Fault points. They are found by watching what the interpreter does, so a new write is covered by itself."""

import io
import os
import re
import subprocess
import sys
import threading
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from jumar_actors.storage import store

_OURS = re.compile("jumar|dulwich")
_AT_WORK = "SELECT 1 FROM deliveries WHERE status = 'running' AND proposal IS NULL"
_CHANGES = {
    *("os.chmod", "os.kill", "os.killpg", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir"),
    *("os.symlink", "os.truncate", "os.utime", "sqlite3.connect"),
}


class Points:
    """Calls `reached(label, nth, number)` at each: it is the `nth` with that label, and the `number`th of all.

    A system call that is atomic has one point, before it: what it leaves is what the next point finds.
    """

    def __init__(self, log, reached):
        self._log = log
        self._reached = reached
        self._counts = Counter()
        self._lock = threading.RLock()
        self._paused = False

    @contextmanager
    def paused(self):
        with self._lock:
            was, self._paused = self._paused, True
            try:
                yield
            finally:
                self._paused = was

    def reach(self, label):
        with self._lock:
            if not self._paused:
                with self.paused():
                    self._counts[label] += 1
                    self._reached(label, self._counts[label], self._counts.total())

    def install(self):
        """For good, so only in a process that is thrown away."""
        commit_batch, start, open_file = store.commit_batch, subprocess.Popen.__init__, io.open

        def committing(writes, staged, db):
            name = Path(db.execute("PRAGMA database_list").fetchone()[2]).name
            try:
                self.reach(f"before commit {name}")
            except db.Error as error:
                db.rollback()
                return [error] * len(writes)
            results = commit_batch(writes, staged, db)
            self._log.add("commit", name)
            # The Coordinator also commits while branches run, to show a request.
            if name == "coordinator.db" and not db.execute(_AT_WORK).fetchone():
                self._log.add("stopped", "")
            self.reach(f"after commit {name}")
            return results

        def starting(process, argv, *arguments, **options):
            self.reach(f"before start {_program(argv)}")
            start(process, argv, *arguments, **options)
            self.reach(f"after start {_program(argv)}")

        def opening(file, mode="r", *arguments, **options):
            opened = open_file(file, mode, *arguments, **options)
            if "w" in mode and not isinstance(file, int):
                self.reach("after open")  # it is empty now
            return opened

        store.commit_batch, subprocess.Popen.__init__, io.open = committing, starting, opening
        sys.dont_write_bytecode = True  # or a first import would add points
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        if event == "open":
            if not isinstance(arguments[0], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.reach("before open")
        elif event in _CHANGES and not (event == "os.mkdir" and os.path.isdir(arguments[0])):
            self.reach(f"before {event}")


def _program(argv):
    if argv[0] != "git":
        return "step"
    return "git " + next(word for word in argv[1:] if word != "-c" and "=" not in word)


def route():
    """Names the chain of calls in Jumar and dulwich that led here."""
    frames = traceback.walk_stack(None)
    lines = [
        (frame.f_code.co_filename, line) for frame, line in frames if _OURS.match(frame.f_globals.get("__name__", ""))
    ]
    return hash(tuple(lines))


def fingerprint(folder):
    """Two points with the same one leave the same disk behind."""
    found = []
    for parent, folders, files in os.walk(folder):
        found.append((parent, *sorted(folders)))
        for name in files:
            try:
                status = os.lstat(f"{parent}/{name}")
            except FileNotFoundError:
                continue
            found.append((name, status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns))
    return hash(tuple(found))
