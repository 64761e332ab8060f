"""The Coordinator's child for one Delivery: it claims it, drives it, and releases it."""

from contextlib import suppress
from typing import Any

import anyio
import msgspec

from jumar_actors.coordinator.drive import Drive, stop_everything
from jumar_actors.coordinator.ledger import Ledger, Record
from jumar_actors.coordinator.owners import wake_if_stopped
from jumar_actors.coordinator.peers import Peers
from jumar_actors.coordinator.reports import report_of
from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.children import Child, Children, Handlers
from jumar_actors.kernel.failures import as_refusal, is_bug
from jumar_actors.kernel.tasks import committing
from jumar_schemas.activation import Activation
from jumar_schemas.base import Message
from jumar_schemas.channels.coordinator_custody import LetGo
from jumar_schemas.channels.coordinator_interpreter import Compile
from jumar_schemas.channels.runner_coordinator import Execute, ExecuteCancelled, Interrupt
from jumar_schemas.errors import Refused, Unready
from jumar_schemas.events import Event
from jumar_schemas.plan import Plan
from jumar_schemas.reports import Error, Report
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.wording import how_to


class MailArrived(Message[None], frozen=True):
    """The inbox has something new for the Delivery."""


class CoordinatorChild(Child):
    def __init__(self, delivery: str, peers: Peers, ledger: Ledger, children: Children) -> None:
        self._id = delivery
        self._peers = peers
        self._ledger = ledger
        self._children = children
        self._drive: Drive | None = None

    def handlers(self) -> Handlers:
        return {
            Execute: self._execute,
            ExecuteCancelled: self._execute,
            Interrupt: self._interrupt,
            MailArrived: lambda _: self._drive.notice_mail() if self._drive else None,
        }

    async def give_up(self, message: Message[Any], bug: Refused) -> Report:
        error = Error(bug.code, _with_advice(bug, self._id))
        await self._release(error)
        report = await self._report(error)
        if isinstance(message, Execute):
            self._peers.on_stop(message.activation.manifest, report)
        return report

    async def _execute(self, message: Execute) -> Report:
        plan = await self._peers.interpreter.call(Compile(self._id, message.activation))
        drive = error = None
        self._check_admitted(message.activation)
        # Cancelling must not need the host's code, so a clean-up step looks for its own only when it runs.
        lacks = None if isinstance(message, ExecuteCancelled) else self._peers.code.lacks(plan.manifest)
        if lacks and not self._ledger.read(self._id).is_settled:
            raise lacks
        try:
            if isinstance(message, ExecuteCancelled):
                await wake_if_stopped(self._peers, self._ledger, self._id)
            found = await self._claim(message.activation)
            if not found.is_settled:
                self._drive = drive = Drive(self._peers, self._ledger, plan, found)
                if not found.claims:
                    queued = clock.now() - plan.manifest.admitted_ms / 1000
                    telemetry.measure("jumar.queue.duration", max(0.0, queued), {"jumar.pool": "deliveries"})
                self._peers.emit(Event("started", self._id, text=plan.graphs[0].workflow.name))
                if report := await drive.run():
                    return self._stopped(plan, report)
                await self._let_go()
                await self._ledger.release(self._id, error := drive.bridges.error)
        except Unready:
            with committing():
                await self._ledger.note(self._id, found.status, found.pending)
                await self._ledger.release(self._id, is_orphan=found.owner is not None)
            raise
        except anyio.get_cancelled_exc_class():
            # After a crash the caller sends again, and finds the work still going.
            if not self.crashed:
                await self._release()
                if drive:
                    self._peers.on_stop(plan.manifest, None)
            raise
        except Exception as raised:
            if is_bug(raised):
                raise
            if drive is None:
                await self._release()  # a claim that was reported to have failed may have landed
                raise
            refusal = as_refusal(raised)
            await self._release(error := Error(refusal.code, _with_advice(refusal, self._id)))
        finally:
            self._drive = None
        report = await self._report(error)
        return self._stopped(plan, report) if drive else report

    def _stopped(self, plan: Plan, report: Report) -> Report:
        labels = {"gen_ai.workflow.name": plan.graphs[0].workflow.name, "jumar.status": report.status}
        telemetry.measure("jumar.deliveries", 1, labels)
        self._peers.on_stop(plan.manifest, report)
        return report

    async def _report(self, error: Error | None) -> Report:
        report = await report_of(self._peers, self._ledger, self._id)
        return msgspec.structs.replace(report, error=error) if error and report.status not in TERMINALS else report

    def _check_admitted(self, activation: Activation) -> None:
        """An activation outlives a prune in its holder's memory, and must not start its Delivery over."""
        if self._peers.resolver.signature(self._id) != activation.signature:
            raise Refused(
                "unknown_delivery", f"This activation's Delivery was pruned, and a new one is now {self._id}."
            )

    async def _claim(self, activation: Activation) -> Record:
        found = await self._ledger.claim(self._id)
        if not found.claims:
            try:
                self._check_admitted(activation)  # a prune may have erased its settlement since the first look
            except Refused:
                with committing():
                    await self._ledger.withdraw_claim(self._id)
                raise
        return found

    async def _interrupt(self, _: Interrupt) -> None:
        await self._children.stop_jobs(self._id)
        await self._release()

    async def _release(self, error: Error | None = None) -> None:
        if self._ledger.is_mine(self._ledger.read(self._id)):
            # The Host may be in the middle of a save, and no other owner may begin before that has ended.
            with committing():
                with suppress(Refused):  # what cannot be stopped now is found, and reported, by the next owner
                    await stop_everything(self._peers, self._id)
                await self._let_go()
                await self._ledger.release(self._id, error)

    async def _let_go(self) -> None:
        """Another process may be the one to end it, and this one would never hear of that."""
        with suppress(Refused):
            await self._peers.custody.call(LetGo(self._id))


def _with_advice(refusal: Refused, delivery: str) -> str:
    if refusal.code == "store_corrupt" or refusal.code == "code_missing":
        return refusal.message  # it has its own, and a resume would not help
    if refusal.code == "unknown_savepoint":
        return (
            f"{refusal.message}\n"
            "Resuming will not help while custody.db is older than host.db, as after a partial restore. "
            f"Restore the whole home, or start a new Delivery. Committed work is still under refs/jumar/{delivery}/."
        )
    return f"{refusal.message}\nThe Delivery can go on: {how_to('resume', delivery)}"
