"""A Delivery's working time, on which `budget.time` and the timeouts of enclosing steps are reckoned.

A Delivery works in lanes: one, and one more for each further branch or item that runs beside it. The clock stands
still while every lane is paused.
"""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from jumar_actors.kernel import clock
from jumar_actors.kernel.time_limits import TimeLimit, time_limit


class WorkClock:
    def __init__(self, worked: float) -> None:
        self._origin = clock.monotonic() - worked
        self._stopped_at: float | None = None
        self._working = 1
        self._limits: list[TimeLimit] = []
        self.on_stop: Callable[[], None] | None = None
        self.on_change: Callable[[bool], None] | None = None
        """Is told whether any lane works."""

    @property
    def worked(self) -> float:
        """Seconds, in any process."""
        return (clock.monotonic() if self._stopped_at is None else self._stopped_at) - self._origin

    def add_lanes(self, count: int) -> None:
        """A negative count takes lanes away."""
        self._working += count
        if self._working and self._stopped_at is not None:
            self._origin, self._stopped_at = self._origin + clock.monotonic() - self._stopped_at, None
        elif not self._working and self._stopped_at is None:
            self._stopped_at = clock.monotonic()
            if self.on_stop:
                self.on_stop()
        if self.on_change:
            self.on_change(self._stopped_at is None)
        self.move_deadlines()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.add_lanes(-1)
        try:
            yield
        finally:
            self.add_lanes(1)

    def give_back(self, seconds: float) -> None:
        """Time that the calling lane lost to failed requests. It still counts if another lane was at work."""
        if self._working == 1:
            self._origin += seconds
            self.move_deadlines()

    @asynccontextmanager
    async def limit(self, time_left: Callable[[], float]) -> AsyncIterator[None]:
        """Leave the block once no working time is left."""
        async with time_limit(lambda: time_left() if self._stopped_at is None else math.inf) as limit:
            self._limits.append(limit)
            try:
                yield
            finally:
                self._limits.remove(limit)

    def move_deadlines(self) -> None:
        for limit in self._limits:
            limit.look_again()
