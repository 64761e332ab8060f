"""Limits on how long work may take. Time for which this process was stopped, as by Ctrl-Z, does not count.

A cancel scope's deadline would pass during such a stop, and on waking it would fire before anyone saw that the work had
ended in time.
"""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import task_group

_SHORTEST_SLEEP = 0.001
"""A shorter one may end before the clock has moved."""


class TimeLimit:
    def __init__(self, time_left: Callable[[], float]) -> None:
        self._time_left = time_left
        self.has_passed = False
        self._sleep: anyio.CancelScope | None = None

    def reset(self, seconds: float | None) -> None:
        self._time_left = _countdown(seconds)
        self.look_again()

    def look_again(self) -> None:
        """Call it when the time that is left may have become less than was expected."""
        if self._sleep:
            self._sleep.cancel()

    async def enforce(self, scope: anyio.CancelScope, tick: float) -> None:
        while (left := self._time_left()) > 0:
            with anyio.CancelScope() as self._sleep:
                await anyio.sleep(min(max(left, _SHORTEST_SLEEP), tick))
        self.has_passed = True
        scope.cancel()


@asynccontextmanager
async def time_limit(limit: float | Callable[[], float] | None) -> AsyncIterator[TimeLimit]:
    """As `anyio.move_on_after`. A function gives the seconds that are left, reckoned on `clock.monotonic`."""
    timer = TimeLimit(limit if callable(limit) else _countdown(limit))
    with clock.noticing_stops() as tick:
        async with task_group() as tasks:
            tasks.start_soon(timer.enforce, tasks.cancel_scope, tick)
            yield timer
            tasks.cancel_scope.cancel()


def _countdown(seconds: float | None) -> Callable[[], float]:
    end = math.inf if seconds is None else anyio.current_time() - clock.stopped() + seconds
    return lambda: end - anyio.current_time() + clock.stopped()
