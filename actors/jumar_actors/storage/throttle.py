"""Back-pressure for a whole Runner: new steps wait in line while its stores are behind.

Without it, one commit would wake thousands of Deliveries in one turn of the event loop, and starve the host's own
tasks. A step that waits for an agent, a command or a person writes nothing, so it holds nobody up.

Steps go before new Deliveries, so that under load few are half done. Each of those costs memory.
"""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

import anyio

from jumar_actors.kernel.one_shot import OneShot
from jumar_actors.kernel.tasks import task_group

BACKLOG = 64
"""Unacknowledged writes past which nothing new begins."""
BURST = 32
TICK = 0.002
LONGEST_PAUSE = 0.2
"""Seconds for which one cancel may pause new steps."""

_current: ContextVar["WriteThrottle | None"] = ContextVar("throttle", default=None)


class WriteThrottle:
    def __init__(self) -> None:
        self.writes = 0
        self._passed = 0
        """Steps let through since the last commit or tick. They may not have written yet."""
        self._line: deque[OneShot] = deque()
        self._beginners: deque[OneShot] = deque()
        self._has_committed = False
        """Since the last tick."""
        self._wanted = OneShot()
        self._urgent: list[float] = []
        self._is_running = False

    @staticmethod
    def current() -> "WriteThrottle":
        """The throttle of the Runner that this task belongs to."""
        return _current.get() or WriteThrottle()

    @contextmanager
    def inherited(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with task_group() as tasks:
            tasks.start_soon(self._let_through)
            self._is_running = True
            try:
                yield
            finally:
                tasks.cancel_scope.cancel()

    def turn(self, *, is_new: bool = False) -> Awaitable[None] | None:
        """What to wait for before a step, or before a new admission or run. None if there is room."""
        line = self._beginners if is_new else self._line
        if self._is_running and (line or self._line or self._room() <= 0):
            line.append(turn := OneShot())
            self._wanted.set()
            return turn.wait()
        self._passed += 1
        return None

    def committed(self, writes: int) -> None:
        self.writes -= writes
        self._passed, self._has_committed = 0, True

    @contextmanager
    def pausing_steps(self) -> Iterator[None]:
        """New steps wait during the block, so that a cancel does not compete with them."""
        self._urgent.append(until := anyio.current_time() + LONGEST_PAUSE)
        try:
            yield
        finally:
            self._urgent.remove(until)

    def _room(self) -> int:
        return min(BACKLOG - self.writes, BURST) - self._passed

    async def _let_through(self) -> None:
        try:
            while True:
                if not (self._line or self._beginners):
                    self._wanted = OneShot()
                    await self._wanted.wait()
                await anyio.sleep(TICK)
                # Wait only for the cancels that are running now, or a stream of them would pause steps for ever.
                urgent = set(self._urgent)
                while any(until > anyio.current_time() for until in urgent.intersection(self._urgent)):
                    await anyio.sleep(TICK)
                self._passed = 0
                # One begins even if the steps take all the room, or endless loops would keep it out for ever.
                _release(self._beginners, max(self._room() - len(self._line), self._has_committed))
                _release(self._line, self._room())
                self._has_committed = False
        finally:
            self._is_running = False
            for line in (self._line, self._beginners):
                _release(line, len(line))


def _release(line: deque[OneShot], most: int) -> None:
    for _ in range(min(most, len(line))):
        line.popleft().set()
