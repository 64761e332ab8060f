"""The fleet as any machine sees it. The server says who holds a Delivery, and that worker says where it stands."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, cast

import anyio
from msgspec.structs import replace
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from jumar.fleet import messages
from jumar.fleet.connection import RPC_TIMEOUT, address_of, reaching, signal
from jumar.fleet.flow import DeliveryFlow, WorkerRequestFlow
from jumar.fleet.messages import Course, FleetStanding, WorkerReply, WorkerRequest
from jumar_actors.language import types
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error, Report, Status
from jumar_schemas.snapshot import TERMINALS

UNKNOWN = cast(Status, "unknown")
"""The one status that only a fleet has: its worker does not answer, or no longer has it."""
WORKER_TIMEOUT = timedelta(seconds=10)
MOVE_SECONDS = 60.0
LONGEST_POLL = 1.0
ASK_EVERY = 15.0
MAX_OFFERS = 6
_TERMINATED = Error(
    "terminated", "Its workflow was ended in Temporal itself, so only its worker's home can tell what became of it."
)


class FleetReport(NamedTuple):
    standing: FleetStanding
    report: Report


class _Record(NamedTuple):
    standing: FleetStanding
    state: WorkflowExecutionStatus | None
    queue: str
    has_news: bool = False
    """Whether something has happened to it that no worker has yet looked at."""

    @property
    def is_open(self) -> bool:
        return self.state in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


class Fleet:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.address, self.namespace = address_of(client), client.namespace

    async def submit(self, course: Course, queue: str) -> tuple[FleetStanding, bool]:
        """Also says whether it is new."""
        delivery = course.standing.delivery
        with reaching(self._client), suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                DeliveryFlow.run,
                course,
                id=messages.workflow_id(delivery),
                task_queue=queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                memo={messages.MEMO: course.standing},
                rpc_timeout=RPC_TIMEOUT,
            )
            return course.standing, True
        known = await self.standing(delivery)
        if known.fingerprint != course.standing.fingerprint:
            why = f"{delivery} exists, with another package, inputs, bindings, repository or base. Choose another id."
            raise Refused("id_conflict", why)
        return known, False

    async def standing(self, delivery: str) -> FleetStanding:
        return (await self._record(delivery)).standing

    async def unserved_queue(self, delivery: str) -> str | None:
        """The task queue of an open Delivery, if the server has seen no worker on it in the last few minutes."""
        # This is only for advice, so a server that will not tell is no error.
        with suppress(RPCError, Refused):
            if (record := await self._record(delivery)).is_open:
                request = DescribeTaskQueueRequest(
                    namespace=self.namespace,
                    task_queue=TaskQueue(name=record.queue),
                    task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
                )
                described = await self._client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
                return None if described.pollers else record.queue
        return None

    async def look(self, delivery: str) -> FleetReport:
        return await self._with_report(await self._record(delivery))

    async def answer(self, delivery: str, text: str, request: str | None) -> tuple[str, Status]:
        """The Delivery then goes on. Gives the id of the request that was answered."""
        reply = await self._send(await self._record(delivery), WorkerRequest("answer", (delivery,), text, request))
        assert reply.request and reply.report
        return reply.request, reply.report.status

    async def resume(
        self,
        delivery: str,
        order: dict[str, Any] | None = None,
        request: str | None = None,
        on_report: Callable[[Report], None] = lambda _: None,
    ) -> FleetReport:
        """Have its worker go on now, and wait for the next stable point. `on_report` gets some of those before."""
        record = await self._record(delivery)
        if order:
            await self._send(record, WorkerRequest("order", (delivery,), types.to_text(order), request))
        else:
            await signal(self._client, delivery, DeliveryFlow.wake)
        return await self._until_stable(record, on_report)

    async def cancel(self, delivery: str) -> FleetReport:
        """The server keeps the cancellation for a worker that is away."""
        record = await self._record(delivery)
        await signal(self._client, delivery, DeliveryFlow.cancel)
        if not record.standing.worker:
            with anyio.move_on_after(WORKER_TIMEOUT.total_seconds()):
                return await self._until_stable(record)
            if (now := await self._record(delivery)).has_news:
                return await self._with_report(now)
        return await self._until_stable(record)

    async def move(self, delivery: str) -> FleetStanding:
        """Stop its worker from publishing, and have another begin anew. If it has published, that result stands."""
        record = await self._record(delivery)
        before = record.standing
        if not record.is_open or not before.worker:
            why = "has ended" if not record.is_open else "is held by no worker, so any can take it"
            raise Refused("not_held", f"{delivery} {why}. See: jumar status {delivery}")
        await signal(self._client, delivery, DeliveryFlow.move, before.execution)
        follow = f"Do not give it again. Follow it with: jumar resume {delivery}"
        with anyio.move_on_after(MOVE_SECONDS):
            while (record := await self._record(delivery)).is_open:
                if (now := record.standing).execution > before.execution:
                    break
                if now.turns > before.turns and now.is_resting and now.error:
                    why = f"{now.error.message}\nThe order stands, and is tried again until that is fixed. {follow}"
                    raise Refused(now.error.code, why)
                await anyio.sleep(0.2)
            return record.standing
        why = f"No worker on the task queue {record.queue} has carried the order out yet. It stands until one does."
        raise Refused("worker_unreachable", f"{why} {follow}")

    async def list(
        self, wanted: Callable[[FleetStanding], bool], statuses: tuple[str, ...], limit: int, stuck: bool = False
    ) -> list[FleetStanding]:
        """In the order of the server's index, which may lag by a moment. A `limit` of 0 is none.

        `stuck` adds to those statuses each open one that has an error or an open request.
        """
        query = f"WorkflowType = '{messages.DELIVERY}' AND ExecutionStatus != 'ContinuedAsNew'"
        found: dict[str, FleetStanding] = {}
        held: dict[str, list[str]] = {}
        with reaching(self._client):
            async for execution in self._client.list_workflows(query, rpc_timeout=RPC_TIMEOUT):
                standing = (record := await _read(execution)).standing
                if not wanted(standing) or found.setdefault(standing.delivery, standing) is not standing:
                    continue
                if record.is_open and standing.worker:
                    held.setdefault(standing.worker, []).append(standing.delivery)
                elif not record.is_open and standing.status not in TERMINALS:
                    standing.status, standing.error = UNKNOWN, _TERMINATED
                if len(found) == limit and not statuses:
                    break
        replies = await asyncio.gather(
            *(self._ask(worker, WorkerRequest("list", tuple(held[worker]))) for worker in held)
        )
        for deliveries, reply in zip(held.values(), replies, strict=True):
            for delivery in deliveries:
                standing, status = found[delivery], reply.statuses.get(delivery) if reply else None
                report = _report_of(
                    standing, reply and replace(reply, report=Report(delivery, status) if status else None)
                )
                standing.status, standing.error = report.status, report.error
                standing.paused = reply.pauses.get(delivery) if reply else None
        asking = {delivery for reply in replies if reply for delivery in reply.asking}
        kept = [
            each
            for each in found.values()
            if not statuses
            or each.status in statuses
            or (stuck and (each.error or each.delivery in asking) and each.status not in TERMINALS)
        ]
        return kept[: limit or None]

    async def _until_stable(self, before: _Record, on_report: Callable[[Report], None] = lambda _: None) -> FleetReport:
        """The server is cheap to ask, and the worker is asked only now and then, to learn that it is still there."""
        pause, ask_at = 0.05, anyio.current_time() + 2
        while True:
            record = await self._record(before.standing.delivery)
            now = record.standing
            # The worker that it left may get its task a few times before another worker does.
            turns = MAX_OFFERS if now.error and now.error.code == "no_other_worker" else 1
            has_rested = now.is_resting and now.turns >= before.standing.turns + turns
            if not record.is_open or has_rested or anyio.current_time() > ask_at:
                report = (found := await self._with_report(record)).report
                needs_help = report.status in ("waiting", "intervention") or report.error
                if not record.is_open or is_away(report) or (has_rested and needs_help):
                    return found
                on_report(report)
                ask_at = anyio.current_time() + ASK_EVERY
            await anyio.sleep(pause := min(pause * 1.5, LONGEST_POLL))

    async def _with_report(self, record: _Record) -> FleetReport:
        standing, delivery = record.standing, record.standing.delivery
        if record.state == WorkflowExecutionStatus.COMPLETED:
            with reaching(self._client):
                return FleetReport(standing, await self._handle(delivery).result(rpc_timeout=RPC_TIMEOUT))
        if not record.is_open:
            return FleetReport(standing, Report(delivery, UNKNOWN, error=_TERMINATED))
        reply = await self._ask(standing.worker, WorkerRequest("inspect", (delivery,)))
        if reply is None and not (latest := await self._record(delivery)).is_open:
            return await self._with_report(latest)
        return FleetReport(standing, _report_of(standing, reply))

    async def _send(self, record: _Record, asked: WorkerRequest) -> WorkerReply:
        standing = record.standing
        if len(asked.text.encode()) > messages.MAX_ANSWER:
            why = f"Temporal has room for {messages.MAX_ANSWER // 1024} KiB of an answer or a result. Shorten it."
            raise Refused("too_large", why)
        reply = await self._ask(standing.worker, asked)
        if reply and reply.refusal:
            raise Refused(reply.refusal.code, reply.refusal.message)
        if reply is None and record.is_open:
            why = f"The worker {standing.worker} does not answer. Give this again when it is back; that is safe."
            raise Refused("worker_unreachable", why)
        if reply is None or reply.report is None:
            if record.is_open and (lost := _lost_error(standing)):
                raise Refused(lost.code, lost.message)
            state = "has not begun" if record.is_open else "has ended"
            raise Refused("nothing_pending", f"{standing.delivery} {state}, and asks nothing.")
        return reply

    async def _ask(self, worker: str | None, asked: WorkerRequest) -> WorkerReply | None:
        """None if the worker does not answer. With no worker, the reply is empty."""
        if not worker:
            return WorkerReply()
        with reaching(self._client), suppress(WorkflowFailureError):
            return await self._client.execute_workflow(
                WorkerRequestFlow.run,
                asked,
                id=f"jumar-errand/{secrets.token_hex(12)}",
                task_queue=messages.own_queue(worker),
                execution_timeout=WORKER_TIMEOUT,
                rpc_timeout=RPC_TIMEOUT,
            )
        return None

    async def _record(self, delivery: str) -> _Record:
        with reaching(self._client):
            try:
                described = await self._handle(delivery).describe(rpc_timeout=RPC_TIMEOUT)
                has_news = described.raw_description.HasField("pending_workflow_task")
                return (await _read(described))._replace(has_news=has_news)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND or error.message.startswith("Namespace"):
                    raise
        why = f"The namespace {self.namespace} at {self.address} has no Delivery {delivery!r}, or no longer keeps it."
        raise Refused("unknown_delivery", f"{why} See those that it has with: jumar list")

    def _handle(self, delivery: str) -> WorkflowHandle[DeliveryFlow, Report]:
        return self._client.get_workflow_handle_for(DeliveryFlow.run, messages.workflow_id(delivery))


async def _read(execution: WorkflowExecution) -> _Record:
    if execution.workflow_type != messages.DELIVERY:
        raise Refused("id_conflict", f"The workflow {execution.id} is not Jumar's. Choose another id.")
    return _Record(
        await execution.memo_value(messages.MEMO, type_hint=FleetStanding), execution.status, execution.task_queue
    )


def is_away(report: Report) -> bool:
    return report.error is not None and report.error.code == "worker_unreachable"


def _report_of(standing: FleetStanding, reply: WorkerReply | None) -> Report:
    """Where an open Delivery stands, from what the server has and what its worker replied."""
    if reply is None:
        why = f"The worker {standing.worker} holds it, and does not answer. It goes on when that worker is back."
        advice = f"If it is lost for good: jumar resume {standing.delivery} --elsewhere"
        return Report(standing.delivery, UNKNOWN, error=Error("worker_unreachable", f"{why} {advice}"))
    if reply.refusal:
        return Report(standing.delivery, UNKNOWN, error=reply.refusal)
    if reply.report is None and (lost := _lost_error(standing)):
        return Report(standing.delivery, UNKNOWN, error=standing.error or lost)
    report = reply.report or Report(standing.delivery, "ready")
    is_past = report.status == "running" and not standing.is_resting
    return replace(report, error=report.error or (None if is_past else standing.error))


def _lost_error(standing: FleetStanding) -> Error | None:
    """For a Delivery that its worker does not have. None if the worker may be about to admit it."""
    had_begun = standing.status not in ("ready", "running")
    if standing.worker and (had_begun or (standing.error and standing.error.code == "facts_missing")):
        return messages.facts_missing(standing.delivery, standing.worker)
    return None
