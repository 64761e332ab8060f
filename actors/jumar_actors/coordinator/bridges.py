"""Puts pending requests to the host's bridges, while answers, deadlines and cancellation may come from elsewhere."""

import copy
import logging
import math

import anyio
import msgspec
from anyio.abc import TaskGroup

from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel import clock
from jumar_actors.language.rules.interventions import for_caller
from jumar_schemas.errors import Refused
from jumar_schemas.ports import Bridge, Mail
from jumar_schemas.reports import Error, Pending, Request

log = logging.getLogger("jumar.bridges")


class Bridges:
    """A call goes on while the Delivery runs again, so one branch's answer never withdraws another's question."""

    def __init__(self, peers: Peers, delivery: str) -> None:
        self._peers = peers
        self._delivery = delivery
        self._asked: set[str] = set()
        self._open: dict[str, anyio.CancelScope] = {}
        self._woken: anyio.Event | None = None
        self.error: Error | None = None
        """Why an answer that was offered was not taken."""

    def wake(self) -> None:
        if self._woken:
            self._woken.set()

    def leave_out(self, request: str) -> None:
        self._asked.add(request)

    async def expire(self, pending: tuple[Pending, ...]) -> None:
        for request in pending:
            if request.expires_at and request.expires_at.timestamp() <= clock.now():
                await self._peers.inbox.expire(self._delivery, request.request)

    async def offer(self, pending: Pending, value: object) -> None:
        try:
            await self._peers.inbox.answer(self._delivery, pending, value)
        except Refused as refusal:
            self.error = Error(refusal.code, refusal.message)

    async def wait(self, pending: tuple[Pending, ...], tasks: TaskGroup, cancelling: bool) -> bool:
        """Whether there is something new to go on with. False once no bridge is still waiting for an answer."""
        requests = {request.request for request in pending}
        while True:
            mail = await self.look(pending)
            if requests & mail.answers.keys() or mail.cancelled > cancelling:
                return True
            self.ask(pending, tasks)
            if not requests & self._open.keys():
                return False
            self._peers.drain.note(self._delivery, is_working=False)
            await self.sleep(pending)
            self._peers.drain.note(self._delivery, is_working=True)

    async def look(self, pending: tuple[Pending, ...]) -> Mail:
        """Reads the inbox, and withdraws each call whose request is answered, has expired or is gone."""
        self._woken = anyio.Event()
        await self.expire(pending)
        mail, requests = self._peers.inbox.read(self._delivery), {each.request for each in pending}
        for request, scope in self._open.items():
            if request in mail.answers or request not in requests:
                scope.cancel()
        return mail

    def ask(self, pending: tuple[Pending, ...], tasks: TaskGroup) -> None:
        for each in pending:
            if (bridge := self._peers.bridges.get(each.kind)) and each.request not in self._asked:
                self._asked.add(each.request)
                self._open[each.request] = scope = anyio.CancelScope()
                tasks.start_soon(self._ask, bridge, each, scope)

    async def sleep(self, pending: tuple[Pending, ...]) -> None:
        """Until the first deadline, or until something has happened since the last `look`."""
        assert self._woken
        deadline = min((each.expires_at.timestamp() for each in pending if each.expires_at), default=math.inf)
        with anyio.move_on_after(deadline - clock.now()):
            await self._woken.wait()

    async def _ask(self, bridge: Bridge, pending: Pending, scope: anyio.CancelScope) -> None:
        # A copy, so that a bridge cannot alter the type that its answer is held to.
        request = Request(**copy.deepcopy(msgspec.structs.asdict(for_caller(pending))), delivery=self._delivery)
        try:
            with scope:
                if (value := await bridge(request)) is not None:
                    await self.offer(pending, value)
        except Exception as error:
            log.warning("the %s bridge raised", pending.kind, exc_info=True)
            self.error = Error("bridge_failed", f"on_{pending.kind} raised {type(error).__name__}: {error}")
        finally:
            del self._open[pending.request]
            self.wake()
