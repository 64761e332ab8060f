"""An actor: one task that drains a mailbox. It answers look-ups itself, and passes all other messages to a child.

Its own handlers never wait and keep no state, so a bug in one fails only that call. The actor crashes when its store
or its background task fails; then every call that it holds fails, and the supervisor starts a new one.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio

from jumar_actors.kernel.children import Children, Handlers, ToChild
from jumar_actors.kernel.failures import as_refusal
from jumar_actors.kernel.mailbox import Mailbox, OpenCall
from jumar_schemas.base import Message
from jumar_schemas.errors import Refused

MAX_UNANSWERED = 16_384
"""When the children hold this many calls, more work stays in the mailbox."""


class Actor:
    children: Children

    def handlers(self) -> Handlers:
        """Each gives its reply at once, or a `ToChild`."""
        return {}

    def child_for(self, message: Message[Any]) -> ToChild:
        """Where a message goes that the actor has no handler for."""
        raise _wrong_channel(message, type(self))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Opens what the actor owns. Entered before the first message, and left after the last child has ended."""
        yield

    async def background(self) -> None:
        """Runs beside the children. If it raises, the actor has crashed."""

    async def serve(
        self, name: str, mailbox: Mailbox, on_crash: Callable[[str, Refused], None], most: int = MAX_UNANSWERED
    ) -> None:
        """`on_crash` is told the group and the bug when a child crashes."""
        handlers, urgent, work = self.handlers(), mailbox.urgent, mailbox.work
        async with anyio.create_task_group() as tasks:
            self.children = children = Children(name, tasks, lambda: mailbox.wake() if work.calls else None, on_crash)
            tasks.start_soon(self._run_background)
            try:
                while True:
                    while urgent.calls:
                        self._dispatch(handlers, urgent.take())
                    while work.calls and children.unanswered < most:
                        self._dispatch(handlers, work.take())
                    await mailbox.woken()
            finally:
                await children.close()

    async def _run_background(self) -> None:
        try:
            await self.background()
        except Exception:
            self.children.mark_crashed()
            raise

    def _dispatch(self, handlers: Handlers, call: OpenCall) -> None:
        if call.abandoned:
            return
        message = call.message
        try:
            if not isinstance(message, call.accepts):
                raise _wrong_channel(message, call.accepts)
            reply = handlers.get(type(message), self.child_for)(message)
            if isinstance(reply, ToChild):
                self.children.send(call, reply)
            else:
                call.finish(reply)
        except Exception as raised:  # noqa: BLE001 - a bad message fails alone
            call.finish(error=as_refusal(raised))


def _wrong_channel(message: Message[Any], receiver: type) -> Refused:
    return Refused("wrong_channel", f"{type(message).__name__} is not a message of {receiver.__name__}.")
