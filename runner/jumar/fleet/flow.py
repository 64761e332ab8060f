"""The Temporal workflows. They know which worker holds a Delivery and when to call it, and nothing of its steps.

A Delivery goes in turns, each one activity that Temporal never retries. The first is offered on the shared task queue.
The worker that gets it claims the Delivery by an update before it admits it, and from then on every turn goes to that
worker's own queue. A turn only calls `execute`, so one that is lost or doubled repeats no step.

Temporal replays this code, so a change in the order of its commands needs `workflow.patched`.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, WorkflowAlreadyStartedError

from jumar.fleet import messages
from jumar.fleet.messages import Claim, Course, Outcome, Revocation, Revoked, WorkerReply, WorkerRequest, WorkerTurn
from jumar_schemas.reports import Error, Report
from jumar_schemas.workspace import Remote

HEARTBEAT_TIMEOUT = timedelta(seconds=15)
LONGEST_PAUSE = 120.0
_UNBOUNDED = timedelta(days=3650)
_LONGEST_CALL = timedelta(hours=2)
_DISMISSAL_TIMEOUT = timedelta(days=30)
_ONCE = RetryPolicy(maximum_attempts=1)


@workflow.defn(name=messages.DELIVERY)
class DeliveryFlow:
    @workflow.init
    def __init__(self, course: Course) -> None:
        self._course, self._standing = course, course.standing
        self._is_woken = False

    @workflow.run
    async def run(self, course: Course) -> Report:
        while True:
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(course)
            try:
                if report := await self._advance():
                    self._standing.status = report.status
                    self._update_memo(report.error)
                    return report
            except asyncio.CancelledError:  # by Temporal's own tools
                self.cancel()

    @workflow.update
    def claim(self, claim: Claim) -> bool:
        course, standing = self._course, self._standing
        is_open = claim.turn == standing.turns and not (course.is_cancelled or course.is_moving)
        if not is_open or standing.worker not in (None, claim.worker):
            return False
        standing.worker, standing.status = claim.worker, "running"
        self._update_memo(None)
        return True

    @workflow.signal
    def admitted(self, run: str) -> None:
        """Sent before the first step. No later turn can admit it again, even in a home from which it was pruned."""
        if run == self._remote().run:
            self._course.is_admitted = True

    @workflow.signal
    def wake(self) -> None:
        self._is_woken = True

    @workflow.signal
    def cancel(self) -> None:
        self._is_woken = self._course.is_cancelled = True

    @workflow.signal
    def move(self, execution: int) -> None:
        if execution == self._standing.execution and self._standing.worker:
            self._is_woken = self._course.is_moving = True

    async def _advance(self) -> Report | None:
        course, standing = self._course, self._standing
        self._is_woken = False
        if standing.is_resting:
            self._update_memo(standing.error)
        if course.submission.format > messages.FORMAT and not standing.worker:
            return Report(standing.delivery, "failure", reason=messages.REFUSED, error=messages.TOO_NEW)
        if course.is_moving:
            return await self._move()
        if course.is_cancelled and not standing.worker:
            return Report(standing.delivery, "cancelled", reason="It was cancelled while no worker held it.")
        if (outcome := await self._take_turn()) is None:
            return None
        if outcome.final:
            return outcome.final
        if course.is_cancelled and outcome.error and outcome.error.code == "facts_missing":
            course.is_moving = True  # only the seal can still tell whether it had published
            return None
        if outcome.is_declined:
            standing.worker, standing.status = None, "ready"
        elif outcome.status:
            course.is_admitted, standing.status = True, outcome.status
        if outcome.status in ("waiting", "intervention"):
            course.failed_turns = 0
            left = max((outcome.wake_at - workflow.now()).total_seconds(), 1) if outcome.wake_at else None
            await self._rest(left, None)
        elif outcome.error and outcome.error.code in messages.NEEDS_RESUME:
            await self._rest(None, outcome.error)
        else:
            await self._rest(self._back_off(), outcome.error)
        return None

    async def _take_turn(self) -> Outcome | None:
        """None if it was lost, or an order has overtaken it."""
        course, standing = self._course, self._standing
        turn = WorkerTurn(
            number=standing.turns,
            delivery=standing.delivery,
            remote=self._remote(),
            submission=None if course.is_admitted else course.submission,
            cancel=course.is_cancelled,
            left=course.left,
        )
        running = workflow.start_activity(
            "turn",
            turn,
            result_type=Outcome,
            task_queue=standing.worker and messages.own_queue(standing.worker),
            start_to_close_timeout=_UNBOUNDED,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_ONCE,
        )
        try:
            await workflow.wait_condition(
                lambda: running.done() or course.is_moving or course.is_cancelled != turn.cancel
            )
        finally:
            standing.turns += 1
            running.cancel()
        (outcome,) = await asyncio.gather(running, return_exceptions=True)
        if isinstance(outcome, Outcome):
            return outcome
        await self._sleep(self._back_off())
        return None

    async def _move(self) -> Report | None:
        course, standing, remote = self._course, self._standing, self._remote()
        assert standing.worker
        if standing.worker not in course.left:
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    WorkerRequestFlow.run,
                    WorkerRequest("dismiss", (standing.delivery,), remote.run),
                    id=f"jumar-dismissal/{remote.run}",
                    task_queue=messages.own_queue(standing.worker),
                    execution_timeout=_DISMISSAL_TIMEOUT,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
            course.left += (standing.worker,)
        try:
            revoked: Revoked = await workflow.execute_local_activity(
                "revoke",
                Revocation(remote, course.submission.base, course.submission.branch),
                result_type=Revoked,
                start_to_close_timeout=_LONGEST_CALL,
                retry_policy=_ONCE,
            )
        except ActivityError:  # its worker was stopped
            revoked = Revoked(error=Error("interrupted", "The order was interrupted, and is tried again."))
        standing.turns += 1
        if revoked.publication:
            why = f"The worker {standing.worker} had pushed its result before the order. Its home has the full report."
            return Report(
                standing.delivery, "success", reason=why, publication=revoked.publication, error=revoked.error
            )
        if revoked.error:
            await self._rest(self._back_off(), revoked.error)
            return None
        if course.is_cancelled:
            why = f"It was cancelled without its worker {standing.worker}, which can no longer publish it."
            return Report(standing.delivery, "cancelled", reason=why)
        standing.execution, standing.worker, standing.status = standing.execution + 1, None, "ready"
        course.is_admitted, course.is_moving, course.failed_turns = False, False, 0
        self._update_memo(None)
        return None

    def _remote(self) -> Remote:
        standing = self._standing
        run = f"{workflow.info().first_execution_run_id}.{standing.execution}"
        return Remote(standing.repo, f"refs/jumar/{standing.delivery}/seal-{standing.execution}", run)

    def _back_off(self) -> float:
        self._course.failed_turns += 1
        return min(LONGEST_PAUSE, 0.5 * 1.5 ** min(self._course.failed_turns, 20))

    async def _rest(self, seconds: float | None, error: Error | None) -> None:
        if not self._is_woken:
            self._update_memo(error, is_resting=True)
            await self._sleep(seconds)

    async def _sleep(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self._is_woken, timeout=seconds)

    def _update_memo(self, error: Error | None, is_resting: bool = False) -> None:
        self._standing.error = error and Error(error.code, error.message[: messages.MAX_MEMO_ERROR])
        self._standing.is_resting = is_resting
        workflow.upsert_memo({messages.MEMO: self._standing})


@workflow.defn(name=messages.WORKER_REQUEST)
class WorkerRequestFlow:
    """Runs on one worker's own queue, so it adds nothing to a Delivery's history, and times out if that one is away."""

    @workflow.run
    async def run(self, asked: WorkerRequest) -> WorkerReply:
        reply: WorkerReply = await workflow.execute_local_activity(
            messages.REQUEST_ACTIVITY, asked, result_type=WorkerReply, start_to_close_timeout=_LONGEST_CALL
        )
        return reply
