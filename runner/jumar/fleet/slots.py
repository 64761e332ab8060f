"""A worker's limit on how many Deliveries run at once. One that is paused gives its slot to another."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from temporalio import worker

from jumar_actors.kernel.tasks import Locks

INTAKE_INTERVAL = 0.05


class WorkerSlots:
    def __init__(self, count: int) -> None:
        self.count = count
        self.new: set[str] = set()
        """Deliveries that came by the shared queue, for as long as that activity lasts."""
        self.busy: set[str] = set()
        """Those that have a slot, or wait for one."""
        self._free = anyio.Semaphore(count)
        self._taking = Locks()
        self._on_pause: dict[str, Callable[[], None]] = {}
        self._held: set[str] = set()
        self.is_draining = False

    def is_paused(self, delivery: str) -> bool:
        return delivery in self._on_pause and delivery not in self._held

    @asynccontextmanager
    async def hold(self, delivery: str, on_pause: Callable[[], None]) -> AsyncIterator[None]:
        self.busy.add(delivery)
        try:
            await self._free.acquire()
            self._held.add(delivery)
            self._on_pause[delivery] = on_pause
            yield
        finally:
            self._on_pause.pop(delivery, None)
            self._release(delivery)

    def give_up(self, delivery: str) -> None:
        if self._release(delivery):
            self._on_pause[delivery]()

    async def take(self, delivery: str) -> None:
        """While the worker drains, a paused Delivery stays paused, for the worker's next start."""
        async with self._taking.hold(delivery):
            if self.is_paused(delivery):
                self.busy.add(delivery)
                await self._free.acquire()
                if self.is_draining:
                    self._free.release()
                    await anyio.sleep_forever()
                self._held.add(delivery)

    def _release(self, delivery: str) -> bool:
        self.busy.discard(delivery)
        if was_held := delivery in self._held:
            self._held.remove(delivery)
            self._free.release()
        return was_held


class IntakeSlots(worker.CustomSlotSupplier):
    """Lets Temporal ask the shared queue only for as many Deliveries as the worker has room for.

    Temporal's own count would miss those that came by the worker's own queue, after an answer or a pause.
    """

    def __init__(self, slots: WorkerSlots) -> None:
        self._slots = slots
        self._permits: set[worker.SlotPermit] = set()
        """One for each poll, and for each activity that a poll brought. Temporal's own threads take them out."""

    async def reserve_slot(self, ctx: worker.SlotReserveContext) -> worker.SlotPermit:
        while len(self._permits) + len(self._slots.busy - self._slots.new) >= self._slots.count:
            await anyio.sleep(INTAKE_INTERVAL)
        self._permits.add(permit := worker.SlotPermit())
        return permit

    def try_reserve_slot(self, ctx: worker.SlotReserveContext) -> None:
        """Only for activities that a worker's own workflows start, and this one has none."""

    def mark_slot_used(self, ctx: worker.SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: worker.SlotReleaseContext) -> None:
        self._permits.discard(ctx.permit)
