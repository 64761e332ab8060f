"""A quick proof that a short command left no process behind, without reading every process on the machine. Blocking.

Linux gives out process numbers in order, so a command's descendants are among the numbers given out since it began.
In any doubt the answer is no, and the reaper looks at every process.
"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

YOUNG = 2.0
"""Seconds. Forks that fail use up numbers without being counted, but too slowly to go through them all in this time."""
_ROUNDS = 5
_STATE, _SESSION, _FLAGS, _THREADS, _CODE, _VARIABLES_START, _VARIABLES_END = 0, 3, 6, 17, 23, 47, 48
"""Fields of /proc/PID/stat, counted from after the name."""
_OF_KERNEL = 0x200000


class Moment(NamedTuple):
    at: float
    forks: int


def now() -> Moment | None:
    """Take it before the command starts. None where /proc does not tell."""
    try:
        return Moment(time.monotonic(), int(_read("/proc/stat").partition(b"\nprocesses ")[2].partition(b"\n")[0]))
    except (OSError, ValueError):
        return None


def has_left_none(pid: int, mark: str, before: Moment) -> bool:
    """Whether the child with this number has ended, and no process is in its session or has its mark."""
    with suppress(OSError, ValueError):
        most, checked = int(_read("/proc/sys/kernel/pid_max")) // 16, pid - 1
        for _ in range(_ROUNDS):
            # Again, until no new one has appeared: a process may fork and end while the others are read.
            if (last := int(_read("/proc/sys/kernel/ns_last_pid"))) == checked:
                after = now()
                return bool(after and after.at - before.at < YOUNG and after.forks - before.forks < most)
            if not 0 < last - checked < 1000 or any(_belongs(each, pid, mark) for each in range(checked + 1, last + 1)):
                break
            checked = last
    return False


def _belongs(number: int, session: int, mark: str) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        for _ in range(50):
            fields = _read(f"/proc/{number}/stat").rpartition(b")")[2].split()
            if not fields or int(fields[_FLAGS]) & _OF_KERNEL or (fields[_STATE], fields[_THREADS]) == (b"Z", b"1"):
                return False
            if int(fields[_SESSION]) == session:
                return True
            has_none = int(fields[_CODE]) and fields[_VARIABLES_START] == fields[_VARIABLES_END]
            if (variables := _read(f"/proc/{number}/environ")) or has_none:
                return f"{mark}=".encode() in variables
            time.sleep(0.001)  # it is between two programs, or on its way out
        return True
    return False


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b""))
    finally:
        os.close(descriptor)
