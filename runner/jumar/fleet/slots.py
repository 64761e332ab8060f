"""A worker's limit on how many Deliveries run at once. One that is paused gives its slot to another."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio

from jumar_actors.kernel.tasks import Locks


class WorkerSlots:
    def __init__(self, count: int) -> None:
        self._free = anyio.Semaphore(count)
        self._taking = Locks()
        self._on_pause: dict[str, Callable[[], None]] = {}
        self._held: set[str] = set()
        self.is_draining = False

    def is_paused(self, delivery: str) -> bool:
        return delivery in self._on_pause and delivery not in self._held

    @asynccontextmanager
    async def hold(self, delivery: str, on_pause: Callable[[], None]) -> AsyncIterator[None]:
        await self._free.acquire()
        self._held.add(delivery)
        self._on_pause[delivery] = on_pause
        try:
            yield
        finally:
            del self._on_pause[delivery]
            self._release(delivery)

    def give_up(self, delivery: str) -> None:
        if self._release(delivery):
            self._on_pause[delivery]()

    async def take(self, delivery: str) -> None:
        """While the worker drains, a paused Delivery stays paused, for the worker's next start."""
        async with self._taking.hold(delivery):
            if self.is_paused(delivery):
                await self._free.acquire()
                if self.is_draining:
                    self._free.release()
                    await anyio.sleep_forever()
                self._held.add(delivery)

    def _release(self, delivery: str) -> bool:
        if was_held := delivery in self._held:
            self._held.remove(delivery)
            self._free.release()
        return was_held
