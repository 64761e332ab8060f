"""Shows the requests that branches and items make while others still work, and passes on their answers at once."""

import textwrap

import anyio
from anyio.abc import TaskGroup

from jumar_actors.coordinator import status
from jumar_actors.coordinator.bridges import Bridges
from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import committing, task_group
from jumar_schemas.channels.coordinator_host import RecordAnswer, StartThread, Suspension, WatchRequests
from jumar_schemas.ending import Proposal
from jumar_schemas.events import Event
from jumar_schemas.plan import Plan
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Pending
from jumar_schemas.snapshot import ParallelStep, WorkflowStep
from jumar_schemas.wording import either, how_to


def may_overlap(plan: Plan) -> bool:
    return any(
        isinstance(step, ParallelStep) or (isinstance(step, WorkflowStep) and step.max_concurrency > 1)
        for graph in plan.graphs
        for step in graph.workflow.steps
    )


async def hand_over(peers: Peers, delivery: str, request: Pending, answer: Answer) -> None:
    if request.kind == "intervention":
        answer = Answer({"recover": answer.value["recover"], "result": answer.value.get("result")})
    await peers.host.call(RecordAnswer(delivery, request.request, request.kind, answer))


class LiveRequests:
    def __init__(
        self, peers: Peers, ledger: Ledger, bridges: Bridges, start: StartThread, pending: tuple[Pending, ...]
    ) -> None:
        self._peers = peers
        self._ledger = ledger
        self._bridges = bridges
        self._start = start
        self._delivery = start.delivery
        self.pending = pending
        """As the ledger has them."""

    async def run(self, bridge_calls: TaskGroup) -> Proposal | Suspension:
        async with task_group() as tasks:
            tasks.start_soon(self._watch, tasks, bridge_calls)
            outcome = await self._peers.host.call(self._start)
            tasks.cancel_scope.cancel()
        return outcome

    async def _watch(self, tasks: TaskGroup, bridge_calls: TaskGroup) -> None:
        known: tuple[str, ...] | None = None
        while True:
            if (pending := await self._peers.host.call(WatchRequests(self._delivery, known))) is None:
                await anyio.sleep(clock.POLL_INTERVAL)  # the run is ending, or the Host is starting it again
                continue
            # `--recover` is applied when the run stops, since only then is it known how many attempts it covers.
            await self._show(
                tuple(each for each in pending if each.kind != "intervention" or not self._start.supervised)
            )
            if known is None:
                tasks.start_soon(self._attend, bridge_calls)
            known = tuple(each.request for each in pending)

    async def _show(self, pending: tuple[Pending, ...]) -> None:
        if pending == self.pending:
            return
        with committing():
            await self._ledger.note(self._delivery, "running", pending)
        earlier, self.pending = {each.request for each in self.pending}, pending
        for each in pending:
            if each.request not in earlier:
                self._peers.emit(Event("suspended", self._delivery, each.step, each.kind))
                if each.kind not in self._peers.bridges:
                    self._peers.emit(Event("notice", self._delivery, each.step, self._how_to_answer(each)))
        self._bridges.wake()

    async def _attend(self, bridge_calls: TaskGroup) -> None:
        handed: set[str] = set()
        while True:
            mail = await self._bridges.look(pending := self.pending)
            for each in pending:
                if (answer := mail.answers.get(each.request)) and each.request not in handed:
                    await hand_over(self._peers, self._delivery, each, answer)
                    handed.add(each.request)
            self._bridges.ask(unanswered := status.unanswered(pending, mail), bridge_calls)
            await self._bridges.sleep(unanswered)

    def _how_to_answer(self, pending: Pending) -> str:
        if pending.kind == "intervention":
            return f"{pending.step} needs a decision, while other steps go on. See: {how_to('status', self._delivery)}"
        return (
            f"{pending.step} asks, while other steps go on: {textwrap.shorten(pending.prompt[:1000], 300)}\n"
            + either(
                f"Answer with: jumar answer {self._delivery} VALUE --request {pending.request}",
                f"Its request is {pending.request}.",
            )
        )
