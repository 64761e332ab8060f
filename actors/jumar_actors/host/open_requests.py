"""The requests that are open while a Delivery runs: one branch has asked, and others are still at work."""

from collections.abc import Iterable

import anyio

from jumar_actors.host.log import Log
from jumar_schemas import address
from jumar_schemas.facts import Answered, Requested
from jumar_schemas.reports import Pending


class OpenRequests:
    def __init__(self) -> None:
        self.log: Log | None = None
        """None until the run has loaded it."""
        self._open: dict[str, Pending] = {}
        self._is_over = False
        self._changed: anyio.Event | None = None

    def begin(self, log: Log, shown: tuple[str, ...]) -> None:
        """Those that an earlier run left open stay so, while this one finds its way back to them."""
        self.log = log
        self.add(each.pending for each in (log.each(Requested) if shown else ()) if each.pending.request in shown)

    def end(self) -> None:
        self._is_over = True
        self._wake()

    def add(self, requests: Iterable[Pending]) -> None:
        self._open |= {each.request: each for each in requests if not self._is_answered(each)}
        self._wake()

    def close(self, request: str) -> None:
        self._open.pop(request, None)
        self._wake()

    def withdraw(self, attempt: str) -> None:
        """The attempt was rejected, so nothing will read the answers to what it asked."""
        for each in self.log.each(Requested) if self.log and self._open else ():
            if address.is_within(each.key, attempt):
                self.close(each.pending.request)

    async def other_than(self, known: tuple[str, ...] | None) -> tuple[Pending, ...] | None:
        """None once the run is over."""
        while not self._is_over and (self.log is None or tuple(self._open) == known):
            await self._change()
        return None if self._is_over else tuple(self._open.values())

    async def until_one_is_answered(self, requests: tuple[Pending, ...]) -> None:
        while not any(map(self._is_answered, requests)):
            await self._change()

    def _is_answered(self, pending: Pending) -> bool:
        return bool(self.log and self.log.find(Answered, pending.request))

    async def _change(self) -> None:
        self._changed = self._changed or anyio.Event()
        await self._changed.wait()

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None
