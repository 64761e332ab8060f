"""An actor: each call goes to its handler, and one that must wait does so in a child task, and replies later.

A handler that raises fails its own calls and no others. The actor itself dies only when its loop or one of its own
tasks does; then every call that it holds fails, and the supervisor starts a new one.
"""

import contextvars
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Mapping
from contextlib import asynccontextmanager
from types import CoroutineType
from typing import Any, TypeAlias

import anyio

from jumar_actors.kernel.bell import Bell
from jumar_actors.kernel.mailbox import ActorDied, Call, Mailbox
from jumar_schemas.errors import Refused, io_refusal

MAX_CHILDREN = 16_384
"""Past this, work stays in the mailbox."""

MAX_IDLE_TASKS = 256

Handlers: TypeAlias = Mapping[type, Callable[[Any], Any]]
"""Each gives its reply, or a coroutine that will."""

log = logging.getLogger("jumar.kernel")


class Stopped(Refused):
    def __init__(self) -> None:
        super().__init__("stopped", "The work was stopped before it ended.")


class _Child:
    """A task. It stays for the next call, since starting one costs more than most calls do."""

    __slots__ = ("calls", "job", "scope", "wanted", "work")
    work: Coroutine[Any, Any, Any]
    job: Hashable
    """The message's own, or else the call, which nothing shares or stops."""
    calls: list[Call]

    def __init__(self) -> None:
        self.scope = anyio.CancelScope()
        self.wanted = Bell()


class Actor:
    """Subclasses name their handlers, and open what they own in `running`."""

    def __init__(self) -> None:
        self.crashed = False
        """Lets a child that is being cancelled tell a crash from an orderly stop."""
        self._children: dict[str, dict[Hashable, _Child]] = {}
        self._idle: list[_Child] = []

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
                ends.append(child.calls[0])
        for end in ends:
            await end.wait()

    async def serve(self, mailbox: Mailbox, max_children: int = MAX_CHILDREN) -> None:
        self._handlers, self._mailbox, self._room = self.handlers(), mailbox, max_children
        # A child inherits from its actor, and never from the sender whose call happened to start it.
        self._context = contextvars.copy_context()
        try:
            async with anyio.create_task_group() as self._tasks:
                self._tasks.start_soon(self._run_background)
                mailbox.taker = self._take
                try:
                    while True:
                        while mailbox.urgent.calls:
                            self._dispatch(mailbox.urgent.take())
                        while mailbox.work.calls and self._room > 0:
                            self._dispatch(mailbox.work.take())
                        await mailbox.stirred()
                finally:
                    mailbox.taker = None
        finally:
            # Those whose task was cancelled before it could begin.
            for child in [child for children in self._children.values() for child in children.values()]:
                child.work.close()
                self._finish(child, None, ActorDied())

    async def _run_background(self) -> None:
        try:
            await self.background()
        except Exception:
            self.crashed = True
            raise

    def _take(self, call: Call) -> bool:
        mailbox = self._mailbox
        if mailbox.urgent.calls or (not call.message.urgent and (mailbox.work.calls or self._room <= 0)):
            return False
        self._dispatch(call)
        return True

    def _dispatch(self, call: Call) -> None:
        if call.abandoned:
            return
        message = call.message
        handler = self._handlers.get(type(message))
        if handler is None or not isinstance(message, call.accepts):
            why = f"{type(message).__name__} is not a message of the channel {call.accepts.__name__}."
            call.finish(error=Refused("wrong_channel", why))
            return
        job = message.job()
        if job and (running := self._children.get(message.delivery, {}).get(job)):
            running.calls.append(call)
            return
        try:
            reply = handler(message)
        except Exception as raised:  # noqa: BLE001 - one bad Delivery must not take down its neighbours
            call.finish(error=as_refusal(raised))
            return
        if not isinstance(reply, CoroutineType):
            call.finish(reply)
            return
        if self._idle:
            child = self._idle.pop()
            child.wanted.ring()
        else:
            self._context.run(self._tasks.start_soon, self._run_child, child := _Child())
        child.work, child.job, child.calls = reply, job or call, [call]
        self._children.setdefault(message.delivery, {})[child.job] = child
        self._room -= 1

    async def _run_child(self, child: _Child) -> None:
        with child.scope:
            while True:
                value = None
                error: Exception | None = None
                try:
                    value = await child.work
                except Exception as raised:  # noqa: BLE001 - as in `_dispatch`
                    error = as_refusal(raised)
                except BaseException:
                    is_stopped = child.scope.cancel_called and self._mailbox.taker and not self.crashed
                    error = Stopped() if is_stopped else ActorDied()
                    raise
                finally:
                    self._finish(child, value, error)
                if child.scope.cancel_called or len(self._idle) >= MAX_IDLE_TASKS:
                    return
                child.wanted = Bell()
                self._idle.append(child)
                await child.wanted.wait()

    def _finish(self, child: _Child, value: Any, error: Exception | None) -> None:
        delivery = child.calls[0].message.delivery
        children = self._children[delivery]
        del children[child.job]
        if not children:
            del self._children[delivery]
        self._room += 1
        for call in child.calls:
            call.finish(value, error)
        del child.calls, child.job
        if self._mailbox.work.calls:
            self._mailbox.stir()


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
