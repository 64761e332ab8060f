"""The Coordinator actor: the Runner's three operations arrive here, and go to the child of their Delivery."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from jumar_actors.coordinator import agenda_tables, history, ledger
from jumar_actors.coordinator.agenda import Agenda, AgendaCall
from jumar_actors.coordinator.delivery import CoordinatorChild, MailArrived
from jumar_actors.coordinator.peers import Peers
from jumar_actors.coordinator.reports import report_of
from jumar_actors.kernel import clock
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import Child, Handlers, ToChild
from jumar_actors.kernel.mailbox import OpenCall
from jumar_actors.storage.store import Migrations, open_store, statements
from jumar_actors.system.owner_lock import OwnerLock
from jumar_schemas.base import Message
from jumar_schemas.channels import runner_coordinator as channel
from jumar_schemas.channels.scheduler_coordinator import SchedulerToCoordinator

MIGRATIONS: Migrations = {
    1: (*ledger.TABLES, history.INDEX),
    2: (*agenda_tables.TABLES, *history.ENDINGS, *ledger.STOPS),
}


class Coordinator(Actor):
    def __init__(self, home: Path, lock: OwnerLock, peers: Peers) -> None:
        self._home = home
        self._lock = lock
        self._peers = peers
        self._has_work = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "coordinator.db", *statements(MIGRATIONS)) as self._store:
            self._ledger = ledger.Ledger(self._store, self._lock, self._peers.unreleased, self._peers.carried)
            self._agenda = Agenda(self._store, self._ledger, self._lock, self._peers)
            self._mail_position, _ = self._peers.inbox.news(None)
            yield

    def child_for(self, message: Message[Any]) -> ToChild:
        peers, delivery = self._peers, message.delivery
        match message:
            case channel.Execute() | channel.Interrupt() | MailArrived():
                self._has_work.set()
                return ToChild(lambda: CoordinatorChild(delivery, peers, self._ledger, self.children), delivery)
            case channel.Cancel() | channel.Inspect():
                return ToChild(lambda: _UrgentCall(self, peers, self._ledger), delivery, None)
            case SchedulerToCoordinator():
                return ToChild(lambda: AgendaCall(self._agenda), delivery, None)
        return ToChild(lambda: history.CoordinatorHistory(self._store, self._ledger, peers.inbox), delivery, None)

    def announce_mail(self, delivery: str) -> None:
        if self.children.has(delivery):
            message = MailArrived(delivery)
            self.children.send(OpenCall(message, MailArrived), self.child_for(message))

    async def background(self) -> None:
        """Watches for what other processes put in the inbox, for as long as there is a Delivery to tell."""
        while True:
            if not self.children.has_any() and not self._ledger.unreleased:
                self._has_work = anyio.Event()
                await self._has_work.wait()
            await anyio.sleep(clock.poll_interval())
            self._mail_position, deliveries = self._peers.inbox.news(self._mail_position)
            for delivery in sorted(deliveries):
                self.announce_mail(delivery)
            for delivery in sorted(self._ledger.unreleased):
                if delivery in self._ledger.unreleased:
                    await self._ledger.release(delivery)


class _UrgentCall(Child):
    """Apart from the Delivery's own child, so that a cancel or a report never waits for what that is doing."""

    def __init__(self, parent: Coordinator, peers: Peers, ledger: ledger.Ledger) -> None:
        self._parent = parent
        self._peers = peers
        self._ledger = ledger

    def handlers(self) -> Handlers:
        return {
            channel.Cancel: self._cancel,
            channel.Inspect: lambda message: report_of(self._peers, self._ledger, message.delivery),
        }

    async def _cancel(self, message: channel.Cancel) -> None:
        if not self._ledger.read(message.delivery).is_settled:
            await self._peers.inbox.cancel(message.delivery)
            self._parent.announce_mail(message.delivery)
