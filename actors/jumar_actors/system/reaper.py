"""Finds every process that descends from a child, kills them, and proves them dead. Blocking.

A process group is not enough, since `setsid` leaves it. So a process belongs to a child if it has the child's mark in
its environment, is in the child's session, or descends from one that does. They are stopped first, until no new one
appears, so that none can fork its way out.
"""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from jumar_actors.kernel import clock
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Uncertain

DEATH_TIMEOUT = 10.0


class Trace(Frozen, frozen=True):
    """How to know a child's processes again, from any other process."""

    mark: str
    """The name of a variable that they inherit."""
    pid: int | None = None
    born: float = 0
    """As the system keeps it, so that a change of the clock does not move it."""
    boot: str = ""
    folder: str = ""
    temporary: str = ""
    """A folder of its own, which a new owner removes."""


def trace(mark: str, pid: int, folder: str) -> Trace:
    try:
        return Trace(mark, pid, _born(psutil.Process(pid)), clock.boot(), os.path.realpath(folder))
    except psutil.NoSuchProcess:  # a signal ended it while it was held, as its exit status will say
        return Trace(mark)


def reap(traces: Sequence[Trace], *, just_ran: bool = False) -> None:
    """Raises `Uncertain` unless all are dead. `just_ran`: no pid can have been given out again yet."""
    found: set[psutil.Process] = set()
    deadline = time.monotonic() + DEATH_TIMEOUT
    while (new := _find(traces, found, just_ran) - found) and time.monotonic() < deadline:
        _signal(new, signal.SIGSTOP)
        found |= new
    _signal(found, signal.SIGKILL)
    while alive := [process for process in found | new if _is_alive(process)]:
        if time.monotonic() > deadline:
            pids = " ".join(str(process.pid) for process in alive)
            raise Uncertain(
                "process_alive",
                f"A process of an earlier attempt could not be stopped, and may change files. End it: kill -9 {pids}",
            )
        time.sleep(0.002)


def survivors(trace: Trace, *, just_ran: bool) -> list[str]:
    """The command line of each of its processes that is alive."""
    lines = []
    for process in sorted(_find([trace], set(), just_ran), key=lambda process: process.pid):
        with suppress(psutil.Error):
            lines.append(" ".join(process.cmdline()) or process.name())
    return lines


def is_running(trace: Trace) -> bool:
    """Whether its first process is alive."""
    with suppress(psutil.Error):
        process = psutil.Process(trace.pid)
        return trace.boot == clock.boot() and abs(_born(process) - trace.born) < 0.05 and _is_alive(process)
    return False


def terminate(trace: Trace, grace: float) -> None:
    """Ask its processes to end, and wait up to `grace` seconds until they have."""
    _signal(found := _find([trace], set(), just_ran=False), signal.SIGTERM)
    deadline = time.monotonic() + grace
    while any(map(_is_alive, found)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _find(traces: Sequence[Trace], known: set[psutil.Process], just_ran: bool) -> set[psutil.Process]:
    marks = {trace.mark for trace in traces}
    sessions = {trace.pid: trace for trace in traces if trace.pid and trace.boot == clock.boot()}
    found = set(known)
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid == os.getpid() or not _is_alive(process):
                continue
            children.setdefault(process.ppid(), []).append(process)
            session = sessions.get(os.getsid(pid))
            if (session and (just_ran or _is_same_session(process, session))) or marks & process.environ().keys():
                found.add(process)
    queue = list(found)
    while queue:
        descendants = children.pop(queue.pop().pid, [])
        found.update(descendants)
        queue += descendants
    return found


def _is_same_session(process: psutil.Process, trace: Trace) -> bool:
    """The number alone may by now be that of a person's shell."""
    try:
        return abs(_born(psutil.Process(trace.pid)) - trace.born) < 0.05
    except psutil.NoSuchProcess:
        return _born(process) >= trace.born - 0.05 and Path(process.cwd()).is_relative_to(trace.folder)


def _born(process: psutil.Process) -> float:
    # macOS keeps the time of day at which a process began, and Linux the time since boot.
    return process.create_time() - (0 if sys.platform == "darwin" else psutil.boot_time())


def _signal(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A zombie's other threads may still be on their way out.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False
