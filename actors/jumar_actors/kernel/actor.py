"""An actor: it drains its mailbox in batches, and hands each call to a child task that replies later.

A child that raises fails its own calls and no others. The actor itself dies only when its loop or one of its own
tasks does; then every call that it holds fails, and the supervisor starts a new one.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel.mailbox import ActorDied, Call, Mailbox
from jumar_schemas.errors import Refused, io_refusal

MAX_CHILDREN = 16_384
"""Past this, work stays in the mailbox."""

Handlers: TypeAlias = Mapping[type, Callable[[Any], Awaitable[Any]]]

log = logging.getLogger("jumar.kernel")


class Stopped(Refused):
    def __init__(self) -> None:
        super().__init__("stopped", "The work was stopped before it ended.")


class _Child:
    __slots__ = ("calls", "scope")

    def __init__(self, call: Call) -> None:
        self.calls = [call]
        self.scope = anyio.CancelScope()


class Actor:
    """Subclasses name their handlers, and open what they own in `running`."""

    def __init__(self) -> None:
        self.crashed = False
        """Lets a child that is being cancelled tell a crash from an orderly stop."""
        self._children: dict[str, dict[Hashable, _Child]] = {}
        self._count = 0

    def handlers(self) -> Handlers:
        return {}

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
            if not isinstance(job, Call) and chosen(job):
                child.scope.cancel()
                ends.append(child.calls[0].done)
        for end in ends:
            await end.wait()

    async def serve(self, mailbox: Mailbox, max_children: int = MAX_CHILDREN) -> None:
        handlers = self.handlers()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._run_background)
            while True:
                while mailbox.urgent.calls:
                    self._dispatch(mailbox.urgent.take(), handlers, tasks, mailbox)
                while mailbox.work.calls and self._count < max_children:
                    self._dispatch(mailbox.work.take(), handlers, tasks, mailbox)
                await mailbox.stirred()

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
        job = message.job() or call
        children = self._children.setdefault(message.delivery, {})
        if running := children.get(job):
            running.calls.append(call)
            return
        children[job] = child = _Child(call)
        self._count += 1
        tasks.start_soon(self._run_child, handler, job, child, mailbox)

    async def _run_child(
        self, handler: Callable[[Any], Awaitable[Any]], job: Hashable, child: _Child, mailbox: Mailbox
    ) -> None:
        message = child.calls[0].message
        value = None
        error: Exception | None = ActorDied()
        try:
            with child.scope:
                value, error = await handler(message), None
            if child.scope.cancelled_caught:
                error = Stopped()
        except Exception as raised:  # noqa: BLE001 - one bad Delivery must not take down its neighbours
            error = as_refusal(raised)
        finally:
            children = self._children[message.delivery]
            del children[job]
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
