"""A private, bounded mailbox, and the channels that lead into it."""

from collections import deque
from typing import Any

import anyio

from jumar_actors.kernel.one_shot import OneShot, asyncio_loop
from jumar_schemas.base import Message
from jumar_schemas.errors import Refused

LANE_CAPACITY = 1024


class ActorDied(Exception):
    """The actor crashed before it replied."""


class OpenCall(OneShot):
    """One message, the channel it came by, and room for one reply. Waiting on it waits for that reply."""

    __slots__ = ("abandoned", "accepts", "error", "message", "value")
    value: Any
    error: Exception | None

    def __init__(self, message: Message[Any], accepts: type) -> None:
        OneShot.__init__(self)
        self.message = message
        self.accepts = accepts
        self.abandoned = False

    def finish(self, value: Any = None, error: Exception | None = None) -> None:
        self.value, self.error = value, error
        self.set()


class _Lane:
    def __init__(self, capacity: int) -> None:
        self.calls: deque[OpenCall] = deque()
        self.room = anyio.Semaphore(capacity, fast_acquire=True)

    def take(self) -> OpenCall:
        self.room.release()
        return self.calls.popleft()


class Mailbox:
    """Holds calls until the actor's task takes them. It outlives a restart of the actor, so channels stay good."""

    def __init__(self, capacity: int = LANE_CAPACITY) -> None:
        self.urgent = _Lane(capacity)
        self.work = _Lane(capacity)
        self.deepest = 0
        self.loop = asyncio_loop()
        self._woken: OneShot | None = None
        self._closed: Refused | None = None

    def channel(self, accepts: type) -> "Channel":
        return Channel(self, accepts)

    async def post(self, call: OpenCall) -> None:
        """Waits while the lane is full."""
        lane = self.urgent if call.message.urgent else self.work
        await lane.room.acquire()
        if self._closed:
            lane.room.release()
            raise Refused(self._closed.code, self._closed.message)
        lane.calls.append(call)
        self.deepest = max(self.deepest, len(lane.calls))
        self.wake()

    def wake(self) -> None:
        if self._woken:
            self._woken.set()
            self._woken = None

    async def woken(self) -> None:
        self._woken = OneShot()
        await self._woken.wait(self.loop)

    def fail_queued(self) -> None:
        for lane in (self.urgent, self.work):
            while lane.calls:
                lane.take().finish(error=ActorDied())

    def close(self, why: Refused) -> None:
        self._closed = self._closed or why
        self.fail_queued()


class Channel:
    """The send end of one channel: the capability to make its calls, and no others."""

    def __init__(self, mailbox: Mailbox, accepts: type) -> None:
        self._mailbox = mailbox
        self._accepts = accepts

    async def call(self, message: Message[Any]) -> Any:
        """Send and wait for the reply; send again if the actor dies first. Giving up stops no work that has begun."""
        while True:
            await self._mailbox.post(call := OpenCall(message, self._accepts))
            try:
                await call.wait(self._mailbox.loop)
            finally:
                # Work whose caller has left is dropped, or it could start after the urgent message that stops it.
                call.abandoned = not message.urgent
            if call.error is None:
                return call.value
            if not isinstance(call.error, ActorDied):
                raise call.error
