"""Blocking work, on threads. Each kind has its own limit, so that slow work of one kind holds up no other.

Work runs to its end even if its caller is cancelled meanwhile, and takes none of the host's own thread slots.
"""

import importlib
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar

from jumar_actors.kernel import clock, workers
from jumar_actors.kernel.one_shot import asyncio_loop
from jumar_actors.kernel.tasks import committing

T = TypeVar("T")
Args = TypeVarTuple("Args")

LARGE = 65_536
_imported: set[str] = set()
"""`sys.modules` also has those that another thread is still loading."""


class Threads:
    """Call it with a function and its arguments. The limit is for each event loop."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._slots: RunVar[anyio.Semaphore] = RunVar("jumar threads")

    async def __call__(self, work: Callable[[*Args], T], *args: *Args) -> T:
        if (slots := self._slots.get(None)) is None:
            self._slots.set(slots := anyio.Semaphore(self.most, fast_acquire=True))
        with clock.outside():
            async with slots:
                return await _on_thread(work, *args)


async def _on_thread(work: Callable[[*Args], T], *args: *Args) -> T:
    if loop := asyncio_loop():
        with committing():
            result: T = await workers.start(loop, work, args)
        return result
    return await anyio.to_thread.run_sync(work, *args, limiter=anyio.CapacityLimiter(1))


in_thread = Threads(16)
"""Small file work, imports and decoding."""
in_git_thread = Threads(16)
in_checkout_thread = Threads(8)
"""Git work that copies a whole tree or talks to a remote. A cancel needs git too, and must not wait for this."""
in_seal_thread = Threads(8)
"""The small write to a remote that ends a Delivery with no result. A cancel needs it, and must not wait for pushes."""
in_process_thread = Threads(16)
"""Finding and ending processes."""


async def in_thread_if_large(size: int, work: Callable[[*Args], T], *args: *Args) -> T:
    """For work that grows with `size`, in bytes. A trip to a thread costs more than a small value does."""
    return await in_thread(work, *args) if size > LARGE else work(*args)


async def import_in_thread(module: str) -> None:
    """For a module that would hold the event loop while it loads."""
    if module not in _imported:
        await in_thread(importlib.import_module, module)
        _imported.add(module)
