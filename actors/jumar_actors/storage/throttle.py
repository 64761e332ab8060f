"""Back-pressure for a whole Runner: new steps wait in line while its stores are behind.

Without it, one commit would wake thousands of Deliveries in one turn of the event loop, and starve the host's own
tasks. A step that waits for an agent, a command or a person writes nothing, so it holds nobody up.
"""

from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

import anyio

from jumar_actors.kernel.one_shot import OneShot
from jumar_actors.kernel.tasks import task_group

BACKLOG = 64
"""Unacknowledged writes past which nothing new begins."""
BURST = 32
TICK = 0.002
PRECEDENCE = 0.2
"""For how many seconds at most the line stands still for one urgent operation."""

_current: ContextVar["WriteThrottle | None"] = ContextVar("pacer", default=None)


class WriteThrottle:
    def __init__(self) -> None:
        self.writes = 0
        self._passed = 0
        """Let through since the last commit or tick, and maybe not yet at their first write."""
        self._line: deque[OneShot] = deque()
        self._wanted = OneShot()
        self._urgent: list[float] = []
        self._is_running = False

    @staticmethod
    def current() -> "WriteThrottle":
        """That of the Runner whose factory started this task."""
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

    async def turn(self) -> None:
        if self._is_running and (self._line or self._room() <= 0):
            self._line.append(bell := OneShot())
            self._wanted.ring()
            await bell.wait()
        else:
            self._passed += 1

    def committed(self, writes: int) -> None:
        self.writes -= writes
        self._passed = 0

    @contextmanager
    def precedence(self) -> Iterator[None]:
        self._urgent.append(until := anyio.current_time() + PRECEDENCE)
        try:
            yield
        finally:
            self._urgent.remove(until)

    def _room(self) -> int:
        return min(BACKLOG - self.writes, BURST) - self._passed

    async def _let_through(self) -> None:
        try:
            while True:
                if not self._line:
                    self._wanted = OneShot()
                    await self._wanted.wait()
                await anyio.sleep(TICK)
                # Only those that are under way now, so that no stream of them stops the line for good.
                urgent = set(self._urgent)
                while any(until > anyio.current_time() for until in urgent.intersection(self._urgent)):
                    await anyio.sleep(TICK)
                self._passed = 0
                for _ in range(min(self._room(), len(self._line))):
                    self._line.popleft().ring()
        finally:
            self._is_running = False
            while self._line:
                self._line.popleft().ring()
