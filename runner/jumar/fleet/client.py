"""The fleet as any machine sees it. The server says who holds a Delivery, and that worker says where it stands."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, cast

import anyio
from msgspec.structs import replace
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from jumar.fleet import messages
from jumar.fleet.connection import PATIENCE, address_of, reaching, signal
from jumar.fleet.flow import DeliveryFlow, ErrandFlow
from jumar.fleet.messages import Course, Errand, Reply, Standing
from jumar_actors.language import types
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error, Report, Status
from jumar_schemas.snapshot import TERMINALS

UNKNOWN = cast(Status, "unknown")
"""The one status that only a fleet has: its worker does not answer."""
WORKER_PATIENCE = timedelta(seconds=10)
LONGEST_POLL = 1.0
ASK_EVERY = 15.0
OFFERS = 6


class Sight(NamedTuple):
    standing: Standing
    report: Report


class _Record(NamedTuple):
    standing: Standing
    state: WorkflowExecutionStatus | None
    has_news: bool = False
    """Whether something has happened to it that no worker has yet looked at."""

    @property
    def is_open(self) -> bool:
        return self.state in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


class Fleet:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.address, self.namespace = address_of(client), client.namespace

    async def submit(self, course: Course, queue: str) -> tuple[Standing, bool]:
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
                rpc_timeout=PATIENCE,
            )
            return course.standing, True
        known = await self.standing(delivery)
        if known.fingerprint != course.standing.fingerprint:
            why = f"{delivery} exists, with another package, inputs, bindings, repository or base. Choose another id."
            raise Refused("id_conflict", why)
        return known, False

    async def standing(self, delivery: str) -> Standing:
        return (await self._record(delivery)).standing

    async def look(self, delivery: str) -> Sight:
        return await self._sight(await self._record(delivery))

    async def answer(self, delivery: str, text: str, request: str | None) -> tuple[str, Status]:
        """The Delivery then goes on. Gives the id of the request that was answered."""
        reply = await self._tell(await self._record(delivery), Errand("answer", (delivery,), text, request))
        assert reply.request and reply.report
        return reply.request, reply.report.status

    async def resume(self, delivery: str, order: dict[str, Any] | None = None) -> Sight:
        """Have its worker go on now, and wait for the next stable point."""
        record = await self._record(delivery)
        if order:
            await self._tell(record, Errand("order", (delivery,), types.to_text(order)))
        else:
            await signal(self._client, delivery, DeliveryFlow.wake)
        return await self._stable(record)

    async def cancel(self, delivery: str) -> Sight:
        """The server keeps the cancellation for a worker that is away."""
        record = await self._record(delivery)
        await signal(self._client, delivery, DeliveryFlow.cancel)
        if not record.standing.worker:
            with anyio.move_on_after(WORKER_PATIENCE.total_seconds()):
                return await self._stable(record)
            if (now := await self._record(delivery)).has_news:
                return await self._sight(now)
        return await self._stable(record)

    async def move(self, delivery: str) -> Standing:
        """Bar its worker from publishing, and have another begin anew. Too late for that, it ends as it had ended."""
        record = await self._record(delivery)
        before = record.standing
        if not record.is_open or not before.worker:
            why = "has ended" if not record.is_open else "is held by no worker, so any can take it"
            raise Refused("not_held", f"{delivery} {why}. See: jumar status {delivery}")
        await signal(self._client, delivery, DeliveryFlow.move, before.execution)
        with anyio.move_on_after(3 * PATIENCE.total_seconds()):
            while (record := await self._record(delivery)).is_open:
                if (now := record.standing).execution > before.execution:
                    break
                if now.turns > before.turns and now.is_resting and now.error:
                    why = f"{now.error.message}\nThe order stands, and is tried again until that is mended."
                    raise Refused(now.error.code, why)
                await anyio.sleep(0.2)
            return record.standing
        raise Refused("worker_unreachable", "No worker has carried the order out yet. It stands until one does.")

    async def list(self, wanted: Callable[[Standing], bool], statuses: tuple[str, ...], limit: int) -> list[Standing]:
        """In the order of the server's index, which may lag by a moment. A `limit` of 0 is none."""
        query = f"WorkflowType = '{messages.DELIVERY}' AND ExecutionStatus != 'ContinuedAsNew'"
        found: dict[str, Standing] = {}
        held: dict[str, list[str]] = {}
        with reaching(self._client):
            async for execution in self._client.list_workflows(query, rpc_timeout=PATIENCE):
                standing = (record := await _read(execution)).standing
                if not wanted(standing) or found.setdefault(standing.delivery, standing) is not standing:
                    continue
                if record.is_open and standing.worker:
                    held.setdefault(standing.worker, []).append(standing.delivery)
                elif not record.is_open and standing.status not in TERMINALS:
                    standing.status = UNKNOWN
                if len(found) == limit and not statuses:
                    break
        replies = await asyncio.gather(*(self._ask(worker, Errand("list", tuple(held[worker]))) for worker in held))
        for deliveries, reply in zip(held.values(), replies, strict=True):
            for delivery in deliveries:
                found[delivery].status = reply.statuses.get(delivery, UNKNOWN) if reply else UNKNOWN
        kept = [each for each in found.values() if not statuses or each.status in statuses]
        return kept[: limit or None]

    async def _stable(self, before: _Record) -> Sight:
        """The server is cheap to ask, and the worker is asked only now and then, to learn that it is still there."""
        pause, ask_at = 0.05, anyio.current_time() + 2
        while True:
            record = await self._record(before.standing.delivery)
            now = record.standing
            # The worker that it left may draw it a few times before another does.
            turns = OFFERS if now.error and now.error.code == "no_other_worker" else 1
            has_rested = now.is_resting and now.turns >= before.standing.turns + turns
            if not record.is_open or has_rested or anyio.current_time() > ask_at:
                report = (sight := await self._sight(record)).report
                needs_help = report.status in ("waiting", "intervention") or report.error
                if not record.is_open or report.status == UNKNOWN or (has_rested and needs_help):
                    return sight
                ask_at = anyio.current_time() + ASK_EVERY
            await anyio.sleep(pause := min(pause * 1.5, LONGEST_POLL))

    async def _sight(self, record: _Record) -> Sight:
        standing, delivery = record.standing, record.standing.delivery
        if record.state == WorkflowExecutionStatus.COMPLETED:
            with reaching(self._client):
                return Sight(standing, await self._handle(delivery).result(rpc_timeout=PATIENCE))
        if not record.is_open:
            why = "Its workflow was ended in Temporal itself, so only its worker's home can tell what became of it."
            return Sight(standing, Report(delivery, UNKNOWN, error=Error("terminated", why)))
        reply = await self._ask(standing.worker, Errand("inspect", (delivery,))) if standing.worker else Reply()
        if reply is None:
            if not (latest := await self._record(delivery)).is_open:
                return await self._sight(latest)
            return Sight(standing, Report(delivery, UNKNOWN, error=_away(standing)))
        report = reply.report or Report(delivery, "ready", error=reply.refusal)
        is_past = report.status == "running" and not standing.is_resting
        return Sight(standing, replace(report, error=report.error or (None if is_past else standing.error)))

    async def _tell(self, record: _Record, errand: Errand) -> Reply:
        standing = record.standing
        if len(errand.text.encode()) > messages.MAX_ANSWER:
            why = f"Temporal has room for {messages.MAX_ANSWER // 1024} KiB of an answer or a result. Shorten it."
            raise Refused("too_large", why)
        reply = await self._ask(standing.worker, errand) if standing.worker else Reply()
        if reply and reply.refusal:
            raise Refused(reply.refusal.code, reply.refusal.message)
        if reply is None and record.is_open:
            why = f"The worker {standing.worker} does not answer. Give this again when it is back; that is safe."
            raise Refused("worker_unreachable", why)
        if reply is None or reply.report is None:
            state = "has not begun" if record.is_open else "has ended"
            raise Refused("nothing_pending", f"{standing.delivery} {state}, and asks nothing.")
        return reply

    async def _ask(self, worker: str, errand: Errand) -> Reply | None:
        """None if the worker does not answer."""
        with reaching(self._client), suppress(WorkflowFailureError):
            return await self._client.execute_workflow(
                ErrandFlow.run,
                errand,
                id=f"jumar-errand/{secrets.token_hex(12)}",
                task_queue=messages.own_queue(worker),
                execution_timeout=WORKER_PATIENCE,
                rpc_timeout=PATIENCE,
            )
        return None

    async def _record(self, delivery: str) -> _Record:
        with reaching(self._client):
            try:
                described = await self._handle(delivery).describe(rpc_timeout=PATIENCE)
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
    return _Record(await execution.memo_value(messages.MEMO, type_hint=Standing), execution.status)


def _away(standing: Standing) -> Error:
    return Error(
        "worker_unreachable",
        f"The worker {standing.worker} holds it, and does not answer. It goes on when that worker is back. "
        f"If it is lost for good: jumar resume {standing.delivery} --elsewhere",
    )
