"""A worker's activities: all that Temporal can ask of the Runner in this home."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup
from temporalio import activity
from temporalio.client import Client, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.service import RPCError

from jumar.admission import clones
from jumar.fleet import messages, packing
from jumar.fleet.connection import RPC_TIMEOUT, signal
from jumar.fleet.flow import DeliveryFlow
from jumar.fleet.messages import Claim, Outcome, Revocation, Revoked, Submission, WorkerReply, WorkerRequest, WorkerTurn
from jumar.fleet.slots import WorkerSlots
from jumar.package.given import Written
from jumar.system.home import Home
from jumar_actors.kernel.failures import as_refusal
from jumar_actors.kernel.tasks import Locks
from jumar_actors.kernel.threads import in_checkout_thread, in_thread
from jumar_actors.language import types
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error, Report
from jumar_schemas.snapshot import TERMINALS

_PERMANENT = frozenset(
    {"already_ran", "publish_diverged", "snapshot_mismatch", "resource_mismatch", "invalid_remote", "invalid_base"}
)
"""Refusals at admission that no other worker and no later try would fix."""
WAKE_DELAY = 1.0
"""Seconds in which Temporal usually sends a turn by itself. A second signal would cost a second turn."""


class Holder:
    """A turn's work belongs to the worker, not to its activity. When Temporal gives an activity up, as it does after
    its server was away, the Delivery runs on, and the next turn finds it."""

    def __init__(
        self, name: str, home: Home, client: Client, tasks: TaskGroup, slots: WorkerSlots, log: Callable[[str], None]
    ) -> None:
        self._name, self._home, self._client, self._tasks, self._log = name, home, client, tasks, log
        self._admission, self._slots = home.admission, slots
        self._driving, self._admitting, self._fetching = Locks(), Locks(), Locks()
        self._running: dict[asyncio.Future[Outcome | None], WorkerTurn] = {}
        self._answered_early: set[str] = set()
        """Deliveries whose last turn told Temporal `running` at a pause, and so never told how it ended."""
        self.drained: set[str] = set()

    async def drain(self) -> None:
        """Start no more, and return once what runs has reached a stable point or is paused."""
        self._slots.is_draining = True
        while any(turn.cancel or not self._slots.is_paused(turn.delivery) for turn in self._running.values()):
            await anyio.sleep(0.1)

    async def wake(self, delivery: str) -> None:
        """For the scheduler, which has found an answer or a deadline in this home: Temporal then sends a turn."""
        await anyio.sleep(WAKE_DELAY)
        with suppress(Refused, RPCError):
            is_left = (await self._home.scheduler.outlook(delivery)).cause
            if is_left and all(turn.delivery != delivery for turn in self._running.values()):
                await signal(self._client, delivery, DeliveryFlow.wake)

    @activity.defn(name="turn")
    async def first_turn(self, turn: WorkerTurn) -> Outcome:
        """A turn from the shared queue. The worker may have become full while its poll was open."""
        slots = self._slots
        if len((slots.busy | slots.new) - {turn.delivery}) >= slots.count:
            return Outcome(is_declined=True)
        slots.new.add(turn.delivery)
        try:
            return await self.turn(turn)
        finally:
            slots.new.discard(turn.delivery)

    @activity.defn
    async def turn(self, turn: WorkerTurn) -> Outcome:
        ended: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        self._running[ended] = turn
        self._tasks.start_soon(self._run_turn, turn, ended)
        # A turn that a drain has put off returns only at shutdown. Otherwise Temporal would send it again at once.
        while not (ended.done() and (ended.result() or activity.is_worker_shutdown())):
            activity.heartbeat()
            await (asyncio.sleep(0.1) if ended.done() else asyncio.wait([ended], timeout=1))
        return ended.result() or Outcome()

    @activity.defn(name=messages.REQUEST_ACTIVITY)
    async def reply(self, asked: WorkerRequest) -> WorkerReply:
        try:
            return await self._reply_to(asked)
        except Exception as error:  # noqa: BLE001 - the caller is told
            return WorkerReply(refusal=self._error(error))

    @activity.defn
    async def revoke(self, order: Revocation) -> Revoked:
        try:
            late = await in_checkout_thread(
                clones.revoke, order.remote, order.base, order.branch, self._admission.environment
            )
        except Exception as error:  # noqa: BLE001 - it is shown, and tried again
            return Revoked(error=self._error(error))
        if late is None:
            return Revoked()
        return Revoked(late.publication, Error("publication_conflict", late.why) if late.why else None)

    async def _run_turn(self, turn: WorkerTurn, ended: asyncio.Future[Outcome | None]) -> None:
        def on_pause() -> None:
            """Ends a first turn, which frees its place on the shared queue. The next comes by the worker's own."""
            if turn.submission and not ended.done():
                ended.set_result(Outcome(status="running"))
                self._answered_early.add(turn.delivery)

        outcome = None
        try:
            outcome = await (self._cancel(turn) if turn.cancel else self._drive(turn, on_pause))
        except Exception as error:  # noqa: BLE001 - one bad Delivery must not take the worker down
            outcome = Outcome(error=self._error(error))
        finally:
            del self._running[ended]
            if not ended.done():
                ended.set_result(outcome)
        if outcome and (outcome.status or outcome.error):
            why = f": {outcome.error.message}" if outcome.error else ""
            self._log(f"{turn.delivery}: {outcome.status or 'not run'}{why}")
            if self._slots.is_draining:
                self.drained.add(turn.delivery)

    async def _drive(self, turn: WorkerTurn, on_pause: Callable[[], None]) -> Outcome | None:
        joins = any(other.delivery == turn.delivery and other is not turn for other in self._running.values())
        async with self._driving.hold(turn.delivery), self._slots.hold(turn.delivery, on_pause):
            joins |= turn.delivery in self._answered_early
            self._answered_early.discard(turn.delivery)
            if joins and self._holds(turn):
                # The turn before it may have stopped for a person, so this turn must not resume it.
                stopped = await self._home.inspect(turn.delivery)
                if stopped.error and stopped.error.code in messages.NEEDS_RESUME:
                    return _outcome(stopped)
            if self._slots.is_draining:
                report = await self._home.inspect(turn.delivery) if self._holds(turn) else None
                return _outcome(report) if report and report.status in TERMINALS else None
            async with self._admitting.hold(turn.delivery):
                if not self._holds(turn) and (declined := await self._take(turn)):
                    return declined
            if turn.submission:
                await signal(self._client, turn.delivery, DeliveryFlow.admitted, turn.remote.run)
            self._log(f"{turn.delivery}: running")
            return _outcome(await self._home.resume(turn.delivery))

    async def _cancel(self, turn: WorkerTurn) -> Outcome:
        async with self._admitting.hold(turn.delivery):
            if not self._holds(turn):
                self._submission(turn)
                return Outcome(is_declined=True)
        return _outcome(await self._home.cancel(turn.delivery))

    def _holds(self, turn: WorkerTurn) -> bool:
        return _run_of(self._home.history.find(turn.delivery)) == turn.remote.run

    def _submission(self, turn: WorkerTurn) -> Submission:
        if turn.submission is None:
            error = messages.facts_missing(turn.delivery, self._name)
            raise Refused(error.code, error.message)
        return turn.submission

    async def _take(self, turn: WorkerTurn) -> Outcome | None:
        """Claim and admit it, or say why not. A worker stores nothing of a Delivery before its claim is accepted."""
        submission, admission = self._submission(turn), self._admission
        folder, environment = admission.home, admission.environment
        try:
            if self._name in turn.left:
                raise Refused("no_other_worker", f"It was ordered away from {self._name}. Start another worker.")
            async with self._fetching.hold(submission.repo):
                cache = await in_checkout_thread(clones.fetch, folder, submission.repo, submission.base, environment)
            remote = await in_checkout_thread(clones.look, cache, turn.remote, submission.branch, environment)
            if self._home.history.find(turn.delivery):
                raise Refused("id_conflict", f"The worker {self._name} has another Delivery with this id. Prune it.")
            order = await in_thread(packing.unpack, submission, cache, remote)
            if packing.may_publish(order.workflow):
                await in_checkout_thread(clones.rehearse, cache, remote, environment)
            if not await self._claim(turn):
                return Outcome(is_declined=True)
            await admission.admit(order)
        except Refused as refusal:
            if self._holds(turn):
                raise
            error = self._error(refusal)
            final = Report(turn.delivery, "failure", reason=messages.REFUSED, error=error)
            return Outcome(final=final if error.code in _PERMANENT else None, error=error, is_declined=True)
        return None

    async def _claim(self, turn: WorkerTurn) -> bool:
        handle = self._client.get_workflow_handle(messages.workflow_id(turn.delivery))
        # If the reply is lost, the claim may still hold. Declining releases it; else the next turn admits.
        with suppress(RPCError, WorkflowUpdateRPCTimeoutOrCancelledError):
            return await handle.execute_update(
                DeliveryFlow.claim, Claim(turn.number, self._name), rpc_timeout=RPC_TIMEOUT
            )
        return False

    async def _reply_to(self, asked: WorkerRequest) -> WorkerReply:
        home, delivery = self._home, asked.deliveries[0]
        if asked.kind == "list":
            here = filter(self._home.history.find, asked.deliveries)
            reports = {each: await home.inspect(each) for each in here}
            return WorkerReply(
                statuses={each: report.status for each, report in reports.items()},
                pauses={each: report.paused for each, report in reports.items() if report.paused},
                asking=tuple(each for each, report in reports.items() if report.pending),
            )
        if asked.kind == "dismiss":
            async with self._admitting.hold(delivery):
                is_here = _run_of(self._home.history.find(delivery)) == asked.text
            if is_here:
                self._log(f"{delivery}: {(await home.cancel(delivery)).status}, as it was ordered elsewhere")
            return WorkerReply()
        if not self._home.history.find(delivery):
            return WorkerReply()
        request = None
        if asked.kind == "answer":
            request = await home.answer(delivery, Written(asked.text), asked.request)
        elif asked.kind == "order":
            await home.order_recovery(delivery, types.from_text(asked.text), asked.request)
        if asked.kind != "inspect":
            # The worker sends this, so that the answer is acted on even if the caller goes away.
            await signal(self._client, delivery, DeliveryFlow.wake)
        return WorkerReply(report=messages.fitted(await home.inspect(delivery)), request=request)

    def _error(self, error: Exception) -> Error:
        refusal = as_refusal(error)
        return Error(refusal.code, self._admission.environment.redact(refusal.message)[:8000])


def _run_of(activation: Activation | None) -> str | None:
    workspace = activation.manifest.workspace if activation else None
    return workspace.remote.run if workspace and workspace.remote else None


def _outcome(report: Report) -> Outcome:
    report = messages.fitted(report)
    if report.status in TERMINALS:
        return Outcome(status=report.status, final=report)
    deadlines = [pending.expires_at for pending in report.pending if pending.expires_at]
    return Outcome(status=report.status, wake_at=min(deadlines, default=None), error=report.error)
