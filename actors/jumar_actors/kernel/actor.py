"""An actor: it drains its mailbox in batches, and hands each call to a child task that replies later.

A child that raises fails its own calls and no others. The actor itself dies only when its loop or one of its own
tasks does; then every call that it holds fails, and the supervisor starts a new one.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel.bell import Bell
from jumar_actors.kernel.mailbox import ActorDied, Call, Mailbox
from jumar_schemas.errors import Refused, io_refusal

MAX_CHILDREN = 16_384
"""Past this, work stays in the mailbox."""

MAX_IDLE_TASKS = 256
_UNSTOPPABLE = nullcontext()

Handlers: TypeAlias = Mapping[type, Callable[[Any], Awaitable[Any]]]

log = logging.getLogger("jumar.kernel")


class Stopped(Refused):
    def __init__(self) -> None:
        super().__init__("stopped", "The work was stopped before it ended.")


class _Child:
    __slots__ = ("calls", "handler", "job", "scope")

    def __init__(self, handler: Callable[[Any], Awaitable[Any]], job: Hashable | None, call: Call) -> None:
        self.handler = handler
        self.job = job or call
        self.calls = [call]
        self.scope = anyio.CancelScope() if job else None


class _IdleTask(Bell):
    __slots__ = ("child",)
    child: _Child


class Actor:
    """Subclasses name their handlers, and open what they own in `running`."""

    def __init__(self) -> None:
        self.crashed = False
        """Lets a child that is being cancelled tell a crash from an orderly stop."""
        self._children: dict[str, dict[Hashable, _Child]] = {}
        self._count = 0
        self._idle: list[_IdleTask] = []

    def handlers(self) -> Handlers:
        return {}

    def at_once(self, message: Any) -> Any:
        """The reply to a message that needs no waiting, which spares it a child. None leaves it to its handler."""
        return None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Entered before the first message, and left after the last child has ended."""
        yield

    async def background(self) -> None:
        """Runs beside the children. If it raises, the actor has crashed."""

    async def stop_jobs(self, delivery: str, chosen: Callable[[Any], bool] = lambda job: True) -> None:
        """Cancel a Delivery's children that have a job, and wait for them. Their calls fail with `Stopped`."""
        ends = []
        for job, child in self._children.get(delivery, {}).items():
            if child.scope and chosen(job):
                child.scope.cancel()
                ends.append(child.calls[0].done)
        for end in ends:
            await end.wait()

    async def serve(self, mailbox: Mailbox, max_children: int = MAX_CHILDREN) -> None:
        handlers = self.handlers()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._run_background)
                while True:
                    while mailbox.urgent.calls:
                        self._dispatch(mailbox.urgent.take(), handlers, tasks, mailbox)
                    while mailbox.work.calls and self._count < max_children:
                        self._dispatch(mailbox.work.take(), handlers, tasks, mailbox)
                    await mailbox.stirred()
        finally:
            # Those that were handed to a task which was cancelled before it could begin.
            for children in self._children.values():
                for call in (call for child in children.values() for call in child.calls):
                    call.finish(error=ActorDied())

    async def _run_background(self) -> None:
        try:
            await self.background()
        except Exception:
            self.crashed = True
            raise

    def _dispatch(self, call: Call, handlers: Handlers, tasks: TaskGroup, mailbox: Mailbox) -> None:
        if call.abandoned:
            return
        message = call.message
        handler = handlers.get(type(message))
        if handler is None or not isinstance(message, call.accepts):
            why = f"{type(message).__name__} is not a message of the channel {call.accepts.__name__}."
            call.finish(error=Refused("wrong_channel", why))
            return
        try:
            if (reply := self.at_once(message)) is not None:
                call.finish(reply)
                return
        except Exception as raised:  # noqa: BLE001 - as in a child
            call.finish(error=as_refusal(raised))
            return
        job = message.job()
        children = self._children.setdefault(message.delivery, {})
        if running := children.get(job):
            running.calls.append(call)
            return
        child = _Child(handler, job, call)
        children[child.job] = child
        self._count += 1
        if self._idle:
            task = self._idle.pop()
            task.child = child
            task.ring()
        else:
            tasks.start_soon(self._run_children, child, mailbox)

    async def _run_children(self, first: _Child, mailbox: Mailbox) -> None:
        """A task stays for the next call, since starting one costs more than most calls do."""
        turn = _IdleTask()
        turn.child = first
        del first
        while True:
            await self._run_child(turn.child, mailbox)
            if len(self._idle) >= MAX_IDLE_TASKS:
                return
            self._idle.append(turn := _IdleTask())
            await turn.wait()

    async def _run_child(self, child: _Child, mailbox: Mailbox) -> None:
        message = child.calls[0].message
        value = None
        error: Exception | None = ActorDied()
        try:
            with child.scope or _UNSTOPPABLE:
                value, error = await child.handler(message), None
            if child.scope and child.scope.cancelled_caught:
                error = Stopped()
        except Exception as raised:  # noqa: BLE001 - one bad Delivery must not take down its neighbours
            error = as_refusal(raised)
        finally:
            children = self._children[message.delivery]
            del children[child.job]
            if not children:
                del self._children[message.delivery]
            self._count -= 1
            for call in child.calls:
                call.finish(value, error)
            if mailbox.work.calls:
                mailbox.stir()


def sole(error: BaseException) -> BaseException:
    """The first exception in a group: task groups wrap even a lone one, and users never see a group."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def as_refusal(raised: Exception) -> Refused:
    error = sole(raised)
    if isinstance(error, Refused):
        return error
    if isinstance(error, OSError):
        return io_refusal(error)
    log.error("unexpected error", exc_info=error)
    refusal = Refused("internal_error", f"Jumar hit a bug, please report it: {type(error).__name__}: {error}")
    refusal.__cause__ = error
    return refusal
