"""An event for the paths that every step takes. On asyncio a bare future costs a third of what `anyio.Event` does."""

import asyncio
import sys

import anyio


class Bell:
    """Rings once. Waiting for one that has rung is no checkpoint."""

    __slots__ = ("_waiters", "has_rung")

    def __init__(self) -> None:
        self.has_rung = False
        self._waiters: list[asyncio.Future[None] | anyio.Event] = []

    def ring(self) -> None:
        self.has_rung = True
        for waiter in self._waiters:
            if not isinstance(waiter, asyncio.Future):
                waiter.set()
            elif not waiter.done():
                waiter.set_result(None)
        self._waiters.clear()

    async def wait(self) -> None:
        if self.has_rung:
            return
        # trio can run as a guest of an asyncio loop, and is then in none of its tasks.
        if (loop := asyncio._get_running_loop()) and ("trio" not in sys.modules or asyncio.current_task(loop)):
            self._waiters.append(future := loop.create_future())
            await future
        else:
            self._waiters.append(event := anyio.Event())
            await event.wait()
