"""Hosts asyncio-only libraries: on the running loop under asyncio, and on a private loop thread under trio."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Self, TypeVar

from anyio.lowlevel import current_token

from jumar_actors.kernel.one_shot import OneShot
from jumar_actors.kernel.tasks import cleaning_up

T = TypeVar("T")


class BridgeCall:
    """One coroutine that runs on the asyncio side. Through `back`, it has work done in the task that sent it."""

    def __init__(self, to_host: Callable[[Callable[[], None]], object]) -> None:
        self._to_host = to_host
        self.requests: deque[tuple[Callable[[], Awaitable[Any]], asyncio.Future[Any]]] = deque()
        self.task: asyncio.Task[Any] | None = None
        self.ended = False
        self._woken = OneShot()

    async def back(self, work: Callable[[], Awaitable[T]]) -> T:
        reply: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self.requests.append((work, reply))
        self._to_host(self._wake)
        return await reply

    def begin(self, main: Callable[["BridgeCall"], Coroutine[Any, Any, Any]]) -> None:
        # An empty context, so that the library does not take this for part of a run of the host's own.
        self.task = asyncio.get_running_loop().create_task(main(self), context=contextvars.Context())
        self.task.add_done_callback(lambda _: self._to_host(self._end))

    def cancel(self) -> None:
        assert self.task
        self.task.cancel()
        while self.requests:
            self.requests.popleft()[1].cancel()

    async def woken(self) -> None:
        await self._woken.wait()
        self._woken = OneShot()

    def _wake(self) -> None:
        self._woken.set()

    def _end(self) -> None:
        self.ended = True
        self._wake()


class AsyncioBridge:
    """A context manager, entered from the host's event loop."""

    def __enter__(self) -> Self:
        native: Any = current_token().native_token
        self._thread = None
        self._to_host: Callable[..., object] = _directly
        self._to_asyncio: Callable[..., object] = _directly
        if not isinstance(native, asyncio.AbstractEventLoop):
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._loop.run_forever, name="jumar asyncio", daemon=True)
            self._thread.start()
            self._to_host = native.run_sync_soon
            self._to_asyncio = self._loop.call_soon_threadsafe
        return self

    def __exit__(self, *_: object) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def run(self, main: Callable[[BridgeCall], Coroutine[Any, Any, T]]) -> T:
        """Run `main` on asyncio. If the caller is cancelled, or work sent back raises, `main` is cancelled."""
        call = BridgeCall(self._to_host)
        self._to_asyncio(call.begin, main)
        try:
            while not call.ended:
                await call.woken()
                while call.requests:
                    work, reply = call.requests.popleft()
                    self._to_asyncio(_reply, reply, await work())
        except BaseException:
            with cleaning_up():
                while not call.ended:
                    self._to_asyncio(call.cancel)
                    await call.woken()
            if call.ended and call.task and not call.task.cancelled():
                call.task.exception()  # marks it as seen
            raise
        assert call.task
        result: T = call.task.result()
        call.task = None  # its context leads back here, so all that the run held would wait for the garbage collector
        return result


def _directly(function: Callable[..., object], *args: object) -> None:
    function(*args)


def _reply(future: asyncio.Future[T], value: T) -> None:
    if not future.done():
        future.set_result(value)
