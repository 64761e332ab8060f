"""The Coordinator actor: the Runner's three operations arrive here."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import msgspec

from jumar_actors.coordinator import history, ledger, status
from jumar_actors.coordinator.drive import Drive, quiesce
from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.actor import Actor, Handlers, as_refusal
from jumar_actors.kernel.files import Life
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.store import Migrations, open_store, statements
from jumar_schemas.activation import Activation, Manifest
from jumar_schemas.channels import runner_coordinator as channel
from jumar_schemas.channels.coordinator_custody import InspectCustody
from jumar_schemas.channels.coordinator_host import InspectThread
from jumar_schemas.channels.coordinator_interpreter import Compile
from jumar_schemas.channels.coordinator_invocation import InspectActions, InspectPause
from jumar_schemas.channels.operator import ReadRequests, Requests
from jumar_schemas.errors import Refused, Unready
from jumar_schemas.events import Event
from jumar_schemas.plan import Plan
from jumar_schemas.ports import Mail
from jumar_schemas.reports import Error, Report, Status
from jumar_schemas.snapshot import TERMINALS

_NO_MAIL = Mail(False, {})
MIGRATIONS: Migrations = {1: (*ledger.TABLES, history.INDEX)}


class Coordinator(Actor):
    def __init__(self, home: Path, guest: Guest, life: Life, peers: Peers) -> None:
        super().__init__()
        self._home = home
        self._guest = guest
        self._life = life
        self._peers = peers
        self._drives: dict[str, Drive] = {}
        self._busy = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "coordinator.db", self._guest, *statements(MIGRATIONS)) as store:
            self._ledger = ledger.Ledger(store, self._life, self._peers.unreleased)
            self._history = history.History(store, self._ledger, self._standing)
            self._mail_position, _ = self._peers.inbox.news(None)
            yield

    def handlers(self) -> Handlers:
        return {
            channel.Execute: self._execute,
            channel.ExecuteCancelled: self._execute,
            channel.Interrupt: self._interrupt,
            channel.Cancel: self._cancel,
            channel.Inspect: lambda message: self._report(message.delivery),
            ReadRequests: self._read_requests,
            **self._history.handlers(),
        }

    async def background(self) -> None:
        """Watches for what other processes put in the inbox, for as long as there is a Delivery to tell."""
        while True:
            if not self._drives and not self._ledger.unreleased:
                self._busy = anyio.Event()
                await self._busy.wait()
            await anyio.sleep(clock.poll_interval())
            self._mail_position, deliveries = self._peers.inbox.news(self._mail_position)
            for delivery in sorted(deliveries & self._drives.keys()):
                self._drives[delivery].notice_mail()
            for delivery in sorted(self._ledger.unreleased):
                if delivery in self._ledger.unreleased:
                    await self._ledger.release(delivery)

    async def _execute(self, message: channel.Execute) -> Report:
        delivery = message.delivery
        plan = await self._peers.interpreter.call(Compile(delivery, message.activation))
        self._check_engine(plan.manifest)
        drive = error = None
        self._check_admitted(message.activation)
        try:
            found = await self._claim(message.activation)
            if not found.is_settled:
                self._drives[delivery] = drive = Drive(self._peers, self._ledger, plan, found)
                self._busy.set()
                self._peers.emit(Event("started", delivery, text=plan.graphs[0].workflow.name))
                if report := await drive.run():
                    return _counted(plan, report)
                await self._ledger.release(delivery, error := drive.bridges.error)
        except Unready:
            with anyio.CancelScope(shield=True):
                await self._ledger.note(delivery, found.status, found.pending)
                await self._ledger.release(delivery)
            raise
        except anyio.get_cancelled_exc_class():
            # After a crash the caller sends again, and finds the work still going.
            if not self.crashed:
                await self._let_go(delivery)
            raise
        except Exception as raised:
            refusal = as_refusal(raised)
            if drive is None:
                await self._let_go(delivery)  # a claim that was reported to have failed may have landed
                raise
            error = Error(refusal.code, _with_advice(refusal, delivery))
            await self._let_go(delivery, error)
        finally:
            self._drives.pop(delivery, None)
        report = await self._report(delivery)
        report = _counted(plan, report) if drive else report
        return msgspec.structs.replace(report, error=error) if error and report.status not in TERMINALS else report

    def _check_admitted(self, activation: Activation) -> None:
        """An activation outlives a prune in its holder's memory, and must not start its Delivery over."""
        if self._peers.resolver.activation(activation.delivery).signature != activation.signature:
            raise Refused("unknown_delivery", f"That {activation.delivery} was pruned, and another has its id now.")

    async def _claim(self, activation: Activation) -> ledger.Record:
        found = await self._ledger.claim(activation.delivery)
        if not found.claims:
            try:
                self._check_admitted(activation)  # a prune may have erased its settlement since the first look
            except Refused:
                with anyio.CancelScope(shield=True):
                    await self._history.withdraw_claim(activation.delivery)
                raise
        return found

    async def _interrupt(self, message: channel.Interrupt) -> None:
        await self.stop_jobs(message.delivery)
        if message.delivery not in self._drives:
            await self._let_go(message.delivery)

    async def _let_go(self, delivery: str, error: Error | None = None) -> None:
        with anyio.CancelScope(shield=True):
            if self._ledger.is_mine(self._ledger.read(delivery)):
                # What cannot be stopped now is found, and reported, by the next owner.
                with suppress(Refused):
                    await quiesce(self._peers, delivery)
                await self._ledger.release(delivery, error)
                self._busy.set()

    async def _cancel(self, message: channel.Cancel) -> None:
        self._check_engine(self._peers.resolver.activation(message.delivery).manifest)
        if not self._ledger.read(message.delivery).is_settled:
            await self._peers.inbox.cancel(message.delivery)
            if drive := self._drives.get(message.delivery):
                drive.notice_mail()

    def _check_engine(self, manifest: Manifest) -> None:
        if manifest.engine != self._peers.engine:
            raise Refused(
                "engine_mismatch",
                f"{manifest.delivery} began on the engine {manifest.engine}, and this Runner has {self._peers.engine}. "
                f"Open one with Config(engine={manifest.engine!r}).",
            )

    async def _report(self, delivery: str) -> Report:
        peers = self._peers
        if settlement := self._ledger.settlement(delivery):
            return settlement.report
        workspace = peers.resolver.activation(delivery).manifest.workspace
        progress = await peers.host.call(InspectThread(delivery))
        usage = await peers.invocation.call(InspectActions(delivery))
        published = await peers.custody.call(InspectCustody(delivery)) if workspace else None
        paused = await peers.invocation.call(InspectPause(delivery))
        record, state, mail = self._standing(delivery)
        if record.is_settled:
            return await self._report(delivery)
        return Report(
            delivery,
            state,
            progress.path,
            progress.results,
            list(status.unanswered(record.pending, mail)),
            worktree=workspace.worktree if workspace else None,
            publication=published.publication if published else None,
            usage=status.shown(usage),
            error=record.error if state != "ready" else None,
            paused=paused if state == "running" else None,
        )

    def _standing(self, delivery: str) -> tuple[ledger.Record, Status, Mail]:
        record = self._ledger.read(delivery)
        is_driven = self._ledger.is_driven(delivery, record)
        # An owner that finished between the two looks is not one that died.
        if record.owner and not is_driven and self._ledger.read(delivery) != record:
            return self._standing(delivery)
        mail = self._peers.inbox.read(delivery) if record.pending else _NO_MAIL
        return record, status.status_of(record, is_driven, mail), mail

    async def _read_requests(self, message: ReadRequests) -> Requests:
        record, state, _ = self._standing(message.delivery)
        return Requests(state, record.pending, status.order_in_advance(record) if state == "interrupted" else None)


def _with_advice(refusal: Refused, delivery: str) -> str:
    if refusal.code == "store_corrupt":
        return refusal.message  # it has its own, and a resume would not help
    if refusal.code == "unknown_savepoint":
        return (
            f"{refusal.message}\n"
            "Resuming will not help while custody.db is older than host.db, as after a partial restore. "
            f"Restore the whole home, or start a new Delivery. Committed work is still under refs/jumar/{delivery}/."
        )
    return f"{refusal.message}\nThe Delivery can go on: jumar resume {delivery}"


def _counted(plan: Plan, report: Report) -> Report:
    labels = {"gen_ai.workflow.name": plan.graphs[0].workflow.name, "jumar.status": report.status}
    telemetry.measure("jumar.deliveries", 1, labels)
    return report
