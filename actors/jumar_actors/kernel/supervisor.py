"""One-for-one supervision: ordered start, reverse stop, and a restart limit past which everything stops."""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel import telemetry
from jumar_actors.kernel.actor import Actor, as_refusal, log
from jumar_actors.kernel.mailbox import Mailbox
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused, closed_refusal
from jumar_schemas.events import Emit, Event

MAX_RESTARTS = 5
RESTART_WINDOW = 10.0


class _Slot:
    def __init__(self, name: str, make: Callable[[], Actor]) -> None:
        self.name = name
        self.make = make
        self.mailbox = Mailbox()
        self.actor: Actor | None = None
        self.serving = anyio.CancelScope()
        self.stopping = False
        self.started = anyio.Event()
        self.ended: anyio.Event | None = None
        self.start_failure: Refused | None = None


class Supervisor:
    def __init__(self, emit: Emit, on_stopped: Callable[[], None] = lambda: None) -> None:
        self.crashes = 0
        self._emit = emit
        self._on_stopped = on_stopped
        self._slots: dict[str, _Slot] = {}
        self._restarts: deque[float] = deque()

    def add(self, name: str, make: Callable[[], Actor]) -> Mailbox:
        """Actors start in the order they were added, so add each after those that it calls."""
        self._slots[name] = slot = _Slot(name, make)
        return slot.mailbox

    def depths(self) -> dict[str, int]:
        """The most that each mailbox has held since the last look."""
        depths = {}
        for name, slot in self._slots.items():
            depths[name], slot.mailbox.deepest = slot.mailbox.deepest, 0
        return depths

    def kill(self, name: str) -> None:
        """End an actor as a crash would."""
        slot = self._slots[name]
        if slot.actor:
            slot.actor.crashed = True
            slot.serving.cancel()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with task_group() as tasks:
            try:
                for slot in self._slots.values():
                    slot.ended = anyio.Event()
                    tasks.start_soon(self._keep, slot, slot.ended, tasks, name=f"jumar {slot.name}")
                    await slot.started.wait()
                    if slot.start_failure:
                        raise slot.start_failure
                yield
            finally:
                await self._stop(closed_refusal())

    async def _stop(self, why: Refused) -> None:
        with anyio.CancelScope(shield=True):
            for slot in reversed(self._slots.values()):
                slot.stopping = True
                slot.mailbox.close(why)
                slot.serving.cancel()
                if slot.ended:
                    await slot.ended.wait()
            self._on_stopped()

    async def _keep(self, slot: _Slot, ended: anyio.Event, tasks: TaskGroup) -> None:
        # Shielded, so that a cancelled host still stops the actors one by one.
        with anyio.CancelScope(shield=True):
            try:
                while not slot.stopping:
                    cause = await self._run_once(slot)
                    if not slot.started.is_set():
                        slot.start_failure = cause
                        return
                    if not slot.stopping and not self._may_restart(slot, cause):
                        why = Refused(
                            "runner_failed",
                            f"The {slot.name} crashed too often, so the Runner stopped. Every Delivery can be resumed "
                            f"from a new one. The last cause: {cause}",
                        )
                        slot.mailbox.close(why)
                        tasks.start_soon(self._stop, why)
                        return
            finally:
                slot.started.set()
                ended.set()

    async def _run_once(self, slot: _Slot) -> Refused:
        slot.serving = anyio.CancelScope()
        try:
            slot.actor = actor = slot.make()
            async with actor.running():
                slot.started.set()
                with slot.serving:
                    await actor.serve(slot.mailbox)
        except Exception as error:  # noqa: BLE001 - this is where a crash is meant to arrive
            return as_refusal(error)
        finally:
            slot.actor = None
            slot.mailbox.fail_queued()
        return Refused("killed", "it was killed")

    def _may_restart(self, slot: _Slot, cause: Refused) -> bool:
        self.crashes += 1
        now = anyio.current_time()
        self._restarts.append(now)
        while self._restarts[0] < now - RESTART_WINDOW:
            self._restarts.popleft()
        telemetry.measure("jumar.actor.restarts", 1, {"jumar.actor": slot.name})
        log.warning("the %s crashed: %s", slot.name, cause)
        self._emit(Event("restarted", None, text=f"the {slot.name} crashed: {cause}"))
        return len(self._restarts) <= MAX_RESTARTS
