"""Drives a Delivery: passes on its answers, runs the Host, waits for the bridges, and settles it at its end."""

import secrets
from contextlib import suppress

import anyio
import msgspec
from anyio.abc import TaskGroup

from jumar_actors.coordinator import status
from jumar_actors.coordinator.bridges import Bridges
from jumar_actors.coordinator.ending import propose, settle
from jumar_actors.coordinator.ledger import Ledger, Record
from jumar_actors.coordinator.live_requests import LiveRequests, hand_over, may_overlap
from jumar_actors.coordinator.owners import announce_orphans
from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.language.rules.interventions import RETRY, is_coordinators, order_schema
from jumar_schemas.channels.coordinator_host import InspectThread, StartThread, Stop, Suspension
from jumar_schemas.channels.coordinator_invocation import CancelActions
from jumar_schemas.ending import Ending, Proposal
from jumar_schemas.errors import Refused, Uncertain
from jumar_schemas.events import Event
from jumar_schemas.plan import Plan
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Pending, Report


async def stop_everything(peers: Peers, delivery: str) -> None:
    """Return once nothing of this Delivery runs, whoever started it. The Host goes first, so it starts nothing new."""
    try:
        await peers.host.call(Stop(delivery))
    finally:
        await peers.invocation.call(CancelActions(delivery))


class Drive:
    def __init__(self, peers: Peers, ledger: Ledger, plan: Plan, found: Record) -> None:
        self._peers = peers
        self._ledger = ledger
        self._plan = plan
        self._delivery = plan.manifest.delivery
        self._found = found
        self._pending = found.pending
        self._is_noted_running = found.claims == 0
        # If only the Coordinator crashed, the Host is still running this Delivery, and should go on.
        self._may_have_orphans = found.claims > 0 and not (ledger.is_mine(found) and found.status == "running")
        self._proposal: Proposal | None = None
        self._cancelling = False
        self._host_call: anyio.CancelScope | None = None
        self._uncertain_codes: set[str] = set()
        self.bridges = Bridges(peers, self._delivery)

    def notice_mail(self) -> None:
        self.bridges.wake()
        if self._host_call and not self._cancelling:
            with suppress(Refused):  # after a failed read, `_run_host` must look again
                if not self._peers.inbox.read(self._delivery).cancelled:
                    return
            self._host_call.cancel()

    async def run(self) -> Report | None:
        """The report if it settled; None if it needs a person."""
        async with task_group() as tasks:
            outcome = await self._run(tasks)
            tasks.cancel_scope.cancel()
        return outcome

    async def _run(self, tasks: TaskGroup) -> Report | None:
        """`tasks` holds the calls to the bridges."""
        order = None
        if self._found.owner and self._may_have_orphans:
            await announce_orphans(self._peers, self._delivery)
        if self._found.claims:
            order = self._peers.inbox.read(self._delivery).answers.get(status.order_in_advance(self._found).request)
            self._proposal = self._ledger.proposal(self._delivery)
        ordered_at = await self._position() if order else None
        outcome = await self._advance(tasks, supervised=order is not None)
        if isinstance(outcome, Report):
            return outcome
        # `--recover` applies only to attempts that were already interrupted, not to a later step or crash.
        order = order if order and await self._position() == ordered_at else None
        return await self._run_with_bridges(tasks, outcome, order)

    async def _position(self) -> tuple[int, int]:
        """Changes with each step and each crash."""
        progress = await self._peers.host.call(InspectThread(self._delivery))
        return len(progress.path), self._peers.crashes()

    async def _run_with_bridges(
        self, tasks: TaskGroup, outcome: Report | Suspension, order: Answer | None
    ) -> Report | None:
        while isinstance(outcome, Suspension):
            self._pending, self._is_noted_running = outcome.pending, False
            await self._ledger.note(self._delivery, status.suspended_as(self._pending), self._pending)
            if order:
                await self._apply(order)
                order = None
            for request in self._pending:
                self._peers.emit(Event("suspended", self._delivery, request.step, request.kind))
            if not await self.bridges.wait(self._pending, tasks, self._cancelling):
                break
            outcome = await self._advance(tasks, supervised=False)
        return outcome if isinstance(outcome, Report) else None

    async def _apply(self, order: Answer) -> None:
        interventions = [request for request in self._pending if request.kind == "intervention"]
        # One result cannot be the result of two attempts.
        if len(interventions) == 1 or order.value["recover"] != "done":
            for request in interventions:
                await self.bridges.offer(request, order.value)

    async def _advance(self, tasks: TaskGroup, supervised: bool) -> Report | Suspension:
        try:
            if self._pending or not self._is_noted_running:
                await self._hand_over_answers()
            if (proposal := self._proposal) is None:
                outcome = await self._run_host(tasks, supervised)
                if isinstance(outcome, Suspension):
                    return outcome
                await propose(self._ledger, self._plan, outcome)
                proposal = self._proposal = outcome
            else:
                self._cancelling = self._peers.inbox.read(self._delivery).cancelled
            # It is short, and ownership must not pass while Custody is in the middle of it.
            with committing():
                return await settle(self._peers, self._ledger, self._plan, proposal, self._cancelling)
            raise AssertionError
        except Uncertain as uncertain:
            self._may_have_orphans = True
            # A sibling branch's agent may still be at work, and a Delivery that waits holds no process.
            with suppress(Uncertain):
                await stop_everything(self._peers, self._delivery)
            return Suspension((self._intervention(uncertain),))

    async def _hand_over_answers(self) -> None:
        delivery = self._delivery
        await self.bridges.expire(self._pending)
        mail = self._peers.inbox.read(delivery)
        own = {request.request for request in self._pending if is_coordinators(request)}
        for request in self._pending:
            if (answer := mail.answers.get(request.request)) and request.request not in own:
                await hand_over(self._peers, delivery, request, answer)
        if not self._is_noted_running:
            self._pending = tuple(each for each in status.unanswered(self._pending, mail) if each.request not in own)
            await self._ledger.note(delivery, "running", self._pending)
            self._is_noted_running = True

    async def _run_host(self, tasks: TaskGroup, supervised: bool) -> Proposal | Suspension:
        while True:
            if not self._cancelling and self._peers.inbox.is_cancelled(self._delivery):
                self._cancelling = self._may_have_orphans = True
            if self._may_have_orphans:
                await stop_everything(self._peers, self._delivery)
                self._may_have_orphans = False
                continue
            with anyio.CancelScope() as self._host_call:
                outcome = await self._call_host(tasks, supervised)
            if self._host_call.cancelled_caught:
                continue
            # A cancellation that was recorded before the Host replied takes precedence over that reply.
            is_cancelled = self._peers.inbox.is_cancelled(self._delivery)
            if isinstance(outcome, Suspension) and is_cancelled and not self._cancelling:
                continue
            if isinstance(outcome, Proposal) and is_cancelled and outcome.ending.status != "cancelled":
                return msgspec.structs.replace(outcome, ending=Ending("cancelled", "It was cancelled at its end."))
            return outcome

    async def _call_host(self, tasks: TaskGroup, supervised: bool) -> Proposal | Suspension:
        shown = tuple(each.request for each in self._pending)
        max_pause = self._peers.carried.get(self._delivery)
        start = StartThread(self._delivery, self._plan, self._cancelling, supervised, shown, max_pause=max_pause)
        if not may_overlap(self._plan):
            if self._cancelling and self._pending:  # the Host asks again if one of them is the clean-up's own
                self._pending = ()
                await self._ledger.note(self._delivery, "running", ())
            return await self._peers.host.call(start)
        live = LiveRequests(self._peers, self._ledger, self.bridges, start, self._pending)
        try:
            return await live.run(tasks)
        finally:
            self._pending = live.pending

    def _intervention(self, uncertain: Uncertain) -> Pending:
        request = f"{RETRY}{secrets.token_hex(4)}"
        # A bridge that always says "continue" must not spin on a problem that nobody fixes.
        if uncertain.code in self._uncertain_codes:
            self.bridges.leave_out(request)
        self._uncertain_codes.add(uncertain.code)
        prompt = (
            "Known: every step that committed is safe, and nothing more was started.\n"
            f"Not known: whether the last action is complete. {uncertain.message}\n"
            f"Fix the problem, then try again:\n  jumar resume {self._delivery} --recover continue --request {request}"
        )
        return Pending(request, "intervention", None, prompt, order_schema(["continue"], None), None)
