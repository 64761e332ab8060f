"""An actor's supervised children. Each owns its state, and has a mailbox of its own.

A child handles its messages one at a time, in its own task. A message that names a job is long work: it keeps that
task, and the child starts another for later messages, so that it can still be told to stop. An idle child has no task.

A refusal is only a reply. A bug crashes the child: its jobs are cancelled, its state is dropped, and after a short wait
its callers send again, to a new child that reads the store. Its siblings notice nothing.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from types import CoroutineType
from typing import Any, TypeAlias

import anyio
import msgspec
from anyio.abc import TaskGroup

from jumar_actors.kernel.failures import as_refusal, is_bug
from jumar_actors.kernel.mailbox import ActorDied, OpenCall
from jumar_actors.kernel.one_shot import asyncio_loop
from jumar_schemas.base import Message
from jumar_schemas.errors import Refused

MAX_CRASHES = 3
"""At this many crashes of one child, its caller is told of the bug instead of sending again."""
FIRST_BACKOFF = 0.05

Handlers: TypeAlias = Mapping[type, Callable[[Any], Any]]


class Stopped(Refused):
    def __init__(self) -> None:
        super().__init__("stopped", "The work was stopped before it ended.")


class Child:
    crashed = False
    """Lets a handler that is being cancelled tell a crash from an orderly stop."""
    is_kept = False
    """Whether its state stays in memory while it has nothing to do."""

    def handlers(self) -> Handlers:
        """Each gives its reply, or a coroutine that will."""
        return {}

    async def give_up(self, message: Message[Any], bug: Refused) -> Any:
        """Replies, on a new child, to a message that crashed the earlier ones."""
        raise bug


class ToChild(msgspec.Struct, gc=False):
    """Where a message goes: to the child of this name in this group, which `make` builds if there is none."""

    make: Callable[[], Child]
    group: str
    name: Hashable | None = ""
    """None asks for a child that handles this message alone, so that it waits behind no other."""


class _Handling(msgspec.Struct, gc=False):
    """One run of a handler, and the calls that wait for its reply."""

    calls: list[OpenCall]
    scope: anyio.CancelScope


class _Cell:
    """A child, with its mailbox and the handlers that are running."""

    __slots__ = ("child", "group", "handlers", "has_reader", "mailbox", "make", "name", "running")

    def __init__(self, to: ToChild, name: Hashable) -> None:
        self.make, self.group, self.name = to.make, to.group, name
        self.child = to.make()
        self.handlers = self.child.handlers()
        self.mailbox: list[OpenCall] = []
        self.has_reader = False
        self.running: dict[Hashable, _Handling] = {}
        """By job. The one that is no job is under None."""


class Children:
    def __init__(
        self, parent: str, tasks: TaskGroup, on_reply: Callable[[], None], on_crash: Callable[[str, Refused], None]
    ) -> None:
        self.unanswered = 0
        self._parent = parent
        self._tasks = tasks
        self._loop = asyncio_loop()
        self._is_closed = False
        self._new_scope = type(anyio.CancelScope())  # anyio would look for its backend at each one
        self._on_reply = on_reply
        self._on_crash = on_crash
        self._cells: dict[str, dict[Hashable, _Cell]] = {}
        self._crashes: Counter[tuple[str, Hashable]] = Counter()

    def has(self, group: str, name: Hashable = "") -> bool:
        return name in self._cells.get(group, ())

    def has_any(self) -> bool:
        return bool(self._cells)

    def send(self, call: OpenCall, to: ToChild) -> None:
        group, name = to.group, call if to.name is None else to.name
        if (cell := self._cells.get(group, {}).get(name)) is None:
            cell = _Cell(to, name)
            self._cells.setdefault(group, {})[name] = cell
        cell.mailbox.append(call)
        self.unanswered += 1
        self._start_reader(cell)

    async def stop_jobs(self, group: str, chosen: Callable[[Any], bool] = lambda job: True) -> None:
        """Cancel the jobs of a group's children, and wait for them. Their calls fail with `Stopped`."""
        stopped: list[_Handling] = []
        for cell in self._cells.get(group, {}).values():
            stopped += (handling for job, handling in cell.running.items() if job is not None and chosen(job))
            # Also jobs that are still queued, except behind a running handler: that one called this, before they came.
            if None not in cell.running:
                for call in [call for call in cell.mailbox if (job := call.message.job()) and chosen(job)]:
                    cell.mailbox.remove(call)
                    self._reply(call, None, Stopped())
        await _cancel(stopped)

    def mark_crashed(self) -> None:
        for cell in self._all():
            cell.child.crashed = True

    async def close(self) -> None:
        """Cancel every handler, and wait for it. All calls fail, so that they are sent again."""
        self._is_closed = True
        await _cancel([handling for cell in self._all() for handling in cell.running.values()])
        for cell in self._all():
            self._drop(cell)

    def _all(self) -> list[_Cell]:
        return [cell for cells in self._cells.values() for cell in cells.values()]

    def _start_reader(self, cell: _Cell) -> None:
        if cell.mailbox and not (cell.has_reader or cell.child.crashed or self._is_closed):
            cell.has_reader = True
            name = f"jumar {self._parent}/{cell.group}"
            if self._loop:
                # A fifth of the cost of anyio's task. Not `create_task`, which a host may have made eager.
                asyncio.Task(self._read(cell), loop=self._loop, name=name)
            else:
                self._tasks.start_soon(self._read, cell, name=name)

    async def _read(self, cell: _Cell) -> None:
        while cell.mailbox and not (cell.child.crashed or self._is_closed):
            call = cell.mailbox.pop(0)
            if call.abandoned:
                self._reply(call, None, None)
            elif (job := call.message.job()) is None:
                await self._handle(cell, None, call)
            elif joined := cell.running.get(job):
                joined.calls.append(call)
            else:
                cell.has_reader = False
                self._start_reader(cell)
                await self._handle(cell, job, call)
                break
        else:
            cell.has_reader = False
        if not (cell.has_reader or cell.running or cell.child.is_kept or cell.child.crashed):
            self._drop(cell)

    async def _handle(self, cell: _Cell, job: Hashable, call: OpenCall) -> None:
        cell.running[job] = handling = _Handling([call], self._new_scope())
        value = None
        error: Exception | None = ActorDied()
        try:
            with handling.scope:
                try:
                    value = cell.handlers[type(call.message)](call.message)
                    value, error = await value if isinstance(value, CoroutineType) else value, None
                    # Not for a job: after a crash it may reply that its end is unknown, and then meet the bug again.
                    if self._crashes and job is None:
                        self._crashes.pop((cell.group, type(call.message)), None)
                except Exception as raised:
                    if not is_bug(raised):
                        raise
                    value, error = await self._crash(cell, handling, as_refusal(raised))
            if handling.scope.cancelled_caught and not (cell.child.crashed or self._is_closed):
                error = Stopped()
        except Exception as raised:  # noqa: BLE001 - it is the reply
            error = as_refusal(raised)
        finally:
            del cell.running[job]
            for each in handling.calls:
                self._reply(each, value, error)

    async def _crash(self, cell: _Cell, handling: _Handling, bug: Refused) -> tuple[Any, Exception | None]:
        """The reply to the call that met the bug."""
        if cell.child.crashed:
            return None, ActorDied()
        cell.child.crashed = True
        self._on_crash(cell.group, bug)
        message = handling.calls[0].message
        key = (cell.group, message.job() or type(message))
        self._crashes[key] = crashes = self._crashes[key] + 1
        try:
            await _cancel([other for other in cell.running.values() if other is not handling])
            if crashes < MAX_CRASHES:
                await anyio.sleep(FIRST_BACKOFF * 4 ** (crashes - 1))
                return None, ActorDied()
            del self._crashes[key]
            return await cell.make().give_up(message, bug), None
        finally:
            self._drop(cell)

    def _drop(self, cell: _Cell) -> None:
        if (cells := self._cells.get(cell.group, {})).get(cell.name) is cell:
            del cells[cell.name]
            if not cells:
                del self._cells[cell.group]
        while cell.mailbox:
            self._reply(cell.mailbox.pop(0), None, ActorDied())

    def _reply(self, call: OpenCall, value: Any, error: Exception | None) -> None:
        call.finish(value, error)
        self.unanswered -= 1
        self._on_reply()


async def _cancel(running: list[_Handling]) -> None:
    for handling in running:
        handling.scope.cancel()
    # No deadline: each ends once its commit is done or its processes are dead, and nothing may overlap with that.
    with anyio.CancelScope(shield=True):
        for handling in running:
            await handling.calls[0].wait()
