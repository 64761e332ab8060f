"""The asyncio loop that users' graphs run on.

It is not the host's, so a node that blocks or calls `sys.exit` stalls no Delivery. It lasts as long as the process, as
a graph's module does, whose clients may be bound to the loop that first used them.
"""

import asyncio
import contextvars
import functools
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import anyio.to_thread

from jumar_actors.kernel.tasks import cleaning_up

T = TypeVar("T")


async def run(main: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """If the caller is cancelled, `main` is too, and is waited for."""
    loop, ended, tasks = _loop(), threading.Event(), list[asyncio.Task[T]]()

    def begin() -> None:
        tasks.append(loop.create_task(main(), context=contextvars.Context()))
        tasks[0].add_done_callback(lambda _: ended.set())

    async def wait() -> None:
        await anyio.to_thread.run_sync(ended.wait, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))

    loop.call_soon_threadsafe(begin)
    try:
        await wait()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        with cleaning_up():
            await wait()
        raise
    if tasks[0].cancelled():
        raise RuntimeError("the graph cancelled itself")
    return tasks[0].result()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # asyncio lets these two end the loop, after it has given them to the task that raised them.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name="jumar graphs", daemon=True).start()
    return loop
