"""One-for-one supervision: ordered start, reverse stop, restarts with back-off, and a limit on those."""

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel import telemetry
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.failures import as_refusal, log
from jumar_actors.kernel.mailbox import Mailbox
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused, closed_refusal
from jumar_schemas.events import Emit, Event

BACKOFF = (0.0, 0.05, 0.2, 0.5, 1.0, 2.0, 4.0)
"""The waits before an actor's restarts within `RESTART_WINDOW`. One more crash stops the Runner."""
RESTART_WINDOW = 30.0


class _Slot:
    def __init__(self, name: str, make: Callable[[], Actor]) -> None:
        self.name = name
        self.make = make
        self.mailbox = Mailbox()
        self.actor: Actor | None = None
        self.scope = anyio.CancelScope()
        """Around the actor's work, or else the wait before its restart."""
        self.stopping = False
        self.started = anyio.Event()
        self.ended: anyio.Event | None = None
        self.start_failure: Refused | None = None
        self.crashed_at: deque[float] = deque()


class Supervisor:
    def __init__(self, emit: Emit, on_stopped: Callable[[], None] = lambda: None) -> None:
        self.crashes = 0
        """Of actors and of their children."""
        self._emit = emit
        self._on_stopped = on_stopped
        self._slots: dict[str, _Slot] = {}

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
            slot.actor.children.mark_crashed()
            slot.scope.cancel()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If an actor crashes too often, this cancels the block and raises `Refused` (`runner_failed`)."""
        async with task_group() as tasks:
            try:
                for slot in self._slots.values():
                    slot.ended = anyio.Event()
                    tasks.start_soon(self._keep_alive, slot, slot.ended, tasks, name=f"jumar {slot.name}")
                    await slot.started.wait()
                    if slot.start_failure:
                        raise slot.start_failure
                yield
            finally:
                # In a task, since a shield would not hold against the `Task.cancel()` of an asyncio host.
                tasks.start_soon(self._stop, closed_refusal())

    async def _stop(self, why: Refused) -> None:
        # No deadline: an actor ends only after its commits, and after its processes are dead.
        with anyio.CancelScope(shield=True):
            for slot in reversed(self._slots.values()):
                slot.stopping = True
                slot.mailbox.close(why)
                slot.scope.cancel()
                if slot.ended:
                    await slot.ended.wait()
            self._on_stopped()

    async def _fail(self, why: Refused) -> None:
        await self._stop(why)
        raise why

    async def _keep_alive(self, slot: _Slot, ended: anyio.Event, tasks: TaskGroup) -> None:
        # Shielded, so that a cancelled host still stops the actors one by one.
        with anyio.CancelScope(shield=True):
            try:
                while not slot.stopping:
                    cause = await self._run_once(slot)
                    if not slot.started.is_set():
                        slot.start_failure = cause
                        return
                    if not slot.stopping and not await self._back_off(slot, cause):
                        why = Refused(
                            "runner_failed",
                            f"The {slot.name} crashed too often, so the Runner stopped. Every Delivery can be resumed "
                            f"from a new one. The last cause: {cause}",
                        )
                        slot.mailbox.close(why)
                        tasks.start_soon(self._fail, why)
                        return
            finally:
                slot.mailbox.close(closed_refusal())
                slot.started.set()
                ended.set()

    async def _run_once(self, slot: _Slot) -> Refused:
        slot.scope = anyio.CancelScope()
        try:
            actor = slot.make()
            async with actor.running():
                slot.actor = actor
                slot.started.set()
                with slot.scope:
                    await actor.serve(slot.name, slot.mailbox, lambda group, bug: self._report(slot.name, group, bug))
        except Exception as error:  # noqa: BLE001 - this is where a crash is meant to arrive
            return as_refusal(error)
        finally:
            slot.actor = None
            slot.mailbox.fail_queued()
        return Refused("killed", "it was killed")

    async def _back_off(self, slot: _Slot, cause: Refused) -> bool:
        """Whether the actor may start again."""
        self._report(slot.name, None, cause)
        slot.crashed_at.append(now := anyio.current_time())
        while slot.crashed_at[0] < now - RESTART_WINDOW:
            slot.crashed_at.popleft()
        if len(slot.crashed_at) > len(BACKOFF):
            return False
        with anyio.CancelScope() as slot.scope:
            await anyio.sleep(BACKOFF[len(slot.crashed_at) - 1])
        return True

    def _report(self, name: str, group: str | None, cause: Refused) -> None:
        self.crashes += 1
        telemetry.measure("jumar.actor.restarts", 1, {"jumar.actor": name})
        text = f"the {name}{f' of {group}' if group else ''} crashed: {cause}"
        log.warning("%s", text)
        self._emit(Event("restarted", group or None, text=text))
