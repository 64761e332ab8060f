"""An event for the paths that every step takes. On asyncio a bare future costs a third of what `anyio.Event` does."""

import asyncio
import sys
from collections.abc import Awaitable

import anyio


class OneShot:
    """Is set once. Waiting for one that is already set does not yield to the event loop."""

    __slots__ = ("_wakers", "is_set")

    def __init__(self) -> None:
        self.is_set = False
        self._wakers: list[asyncio.Future[None] | anyio.Event] = []

    def set(self) -> None:
        self.is_set = True
        for waker in self._wakers:
            if not isinstance(waker, asyncio.Future):
                waker.set()
            elif not waker.done():
                waker.set_result(None)

    def wait(self, loop: asyncio.AbstractEventLoop | None = None) -> Awaitable[None]:
        """A caller that knows `asyncio_loop()` passes it, since asking for it costs a system call."""
        if self.is_set:
            return _at_once()
        if loop := loop or asyncio_loop():
            future: asyncio.Future[None] = asyncio.Future(loop=loop)
            self._wakers.append(future)
            return future
        self._wakers.append(event := anyio.Event())
        return event.wait()


def asyncio_loop() -> asyncio.AbstractEventLoop | None:
    """None under trio, which can run as a guest of an asyncio loop, and is then in none of its tasks."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return None
    return loop if "trio" not in sys.modules or asyncio.current_task(loop) else None


async def _at_once() -> None:
    pass
