"""The time of day, and an event loop on which idle time is skipped."""

import asyncio
import functools
import math
import selectors
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

POLL_INTERVAL = 0.05
_TICK = 0.25
_STOPPED_AFTER = 1.0
"""A longer gap between two ticks means that the process was stopped."""


class VirtualTime(selectors.DefaultSelector):
    """Jumps to the next timer whenever the loop would sleep and no thread or process is being waited for."""

    def __init__(self, poll_interval: float = math.inf) -> None:
        super().__init__()
        self.poll_interval = poll_interval
        self.skipped = 0.0
        self._outside = 0

    def __enter__(self) -> "VirtualTime":
        self._outside += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._outside -= 1

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self._outside or not timeout:
            return super().select(timeout)
        if not (ready := super().select(0)):
            self.skipped += timeout
        return ready

    def monotonic(self) -> float:
        return time.monotonic() + self.skipped

    def now(self) -> float:
        return time.time() + self.skipped

    def run(self, main: Callable[[], Awaitable[T]]) -> T:
        class Loop(asyncio.SelectorEventLoop):
            time = staticmethod(self.monotonic)

        async def start() -> T:
            _virtual.set(self)
            return await main()

        with asyncio.Runner(loop_factory=lambda: Loop(self)) as runner:
            return runner.run(start())


class _RunningTime:
    """The monotonic clock, less the stops of this process. It sees one only while someone reads it at each tick."""

    def __init__(self) -> None:
        self.readers: set[object] = set()
        self._last = (time.monotonic(), 0.0)
        """When it was read, and how long it had been stopped by then. One value, since threads read it too."""

    def read(self) -> tuple[float, float]:
        """The time, and how much of it the process was stopped for."""
        (before, stopped), now = self._last, time.monotonic()
        if now - before > _STOPPED_AFTER and self.readers:
            stopped += now - before - _TICK
        self._last = (now, stopped)
        return now, stopped


_running_time = _RunningTime()
_virtual: ContextVar[VirtualTime | None] = ContextVar("virtual time", default=None)
_REAL = nullcontext()


def now() -> float:
    virtual = _virtual.get()
    return virtual.now() if virtual else time.time()


def monotonic() -> float:
    """For durations. `anyio.current_time` looks for its backend each time, at ten times the cost."""
    if virtual := _virtual.get():
        return virtual.monotonic()
    now, lost = _running_time.read()
    return now - lost


def stopped() -> float:
    """Seconds for which this process is known to have been stopped."""
    return 0 if _virtual.get() else _running_time.read()[1]


@contextmanager
def noticing_stops() -> Iterator[float]:
    """Inside it, `monotonic` leaves out stops of this process. Gives the seconds within which to read that again."""
    if _virtual.get():
        yield math.inf
        return
    _running_time.read()
    _running_time.readers.add(reader := object())
    try:
        yield _TICK
    finally:
        _running_time.readers.remove(reader)


def outside() -> AbstractContextManager[object]:
    """Marks a wait for a thread or a process, during which virtual time must not jump."""
    return _virtual.get() or _REAL


def poll_interval() -> float:
    """How often to look for what other processes wrote."""
    virtual = _virtual.get()
    return virtual.poll_interval if virtual else POLL_INTERVAL


@functools.cache
def boot() -> str:
    """Names this boot of the machine."""
    if sys.platform == "darwin":  # its time of boot moves whenever the clock is corrected
        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True).strip()
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        import psutil

        return str(round(psutil.boot_time()))
