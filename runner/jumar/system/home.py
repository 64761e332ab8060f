"""The System as Jumar's own clients have it: the command line, the page, the fleet and `jumar test`. Not public."""

from pathlib import Path
from typing import Any

from jumar.admission.orders import Order
from jumar.history.events.stream import EventStream
from jumar.system.public import Parts, System
from jumar_actors.kernel.drain import Drain
from jumar_actors.kernel.sink import Sink
from jumar_actors.kernel.supervisor import Supervisor
from jumar_actors.language.turning_point import turning_point
from jumar_schemas.errors import Refused
from jumar_schemas.events import Event
from jumar_schemas.reports import Report
from jumar_schemas.script import Script
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.told import Told
from jumar_schemas.wording import how_to


class Home(System):
    def __init__(self, parts: Parts, sink: Sink[Event], supervisor: Supervisor, drain: Drain) -> None:
        super().__init__(parts)
        self.history = parts.history
        self.admission = parts.admission
        self.scheduler = parts.scheduler
        self.sink = sink
        self.notifier = parts.notifier
        self.works = parts.works
        self.supervisor = supervisor
        self._drain = drain

    async def drain(self, seconds: float) -> None:
        """Start no more steps, and wait up to so long for those that run. Call it only before closing the home."""
        self.scheduler.stop()
        await self._drain.run(seconds)

    async def admit_scripted(
        self, id: str, workflow: Snapshot, inputs: dict[str, Any], repo: Path, script: Script
    ) -> None:
        """As `admit`, with every Role played by a script that is in no file."""
        await self.admission.admit(Order(workflow, inputs, repo, {"*": script}, id))

    def unread(self, delivery: str) -> list[Told]:
        """The messages that no agent has had."""
        return [each for each in self.admission.messages.read(delivery) if not each.taken_by]

    async def failed_step(self, delivery: str) -> str | None:
        """The step to fork from after an end that is no success."""
        visit = turning_point(self.history.activation(delivery).definition, await self.history.commits(delivery))
        return visit.step if visit else None

    def events(self, id: str, *, after: int = 0) -> EventStream:
        """As the System's, with a stream that can also tell when it has caught up."""
        return self.history.events(id, after)

    async def inspect(self, id: str) -> Report:
        return await self.runner.inspect(id)

    async def cancel(self, id: str) -> Report:
        """As the Runner's, on the engine that the Delivery began on."""
        return await self._parts.runner_for(self.history.activation(id).manifest.engine).cancel(id)

    async def order_recovery(self, delivery: str, order: dict[str, Any], request: str | None = None) -> None:
        """Answers each open Intervention with the order. If none is open, it applies to the interrupted attempts."""
        if request is not None:
            await self.answer(delivery, order, request)
            return
        report = await self.runner.inspect(delivery)
        requests = [pending.request for pending in report.pending if pending.kind == "intervention"]
        if report.status == "running":
            why = f"Another process is driving {delivery}. See how far it is with: {how_to('status', delivery)}"
            raise Refused("busy", why)
        if report.status == "waiting":
            raise Refused(
                "nothing_pending", f"{delivery} waits for an answer, not a recovery. See: {how_to('status', delivery)}"
            )
        # One result cannot belong to two attempts, so `answer` refuses that as ambiguous.
        if report.status != "intervention" or (len(requests) > 1 and "result" in order):
            await self.answer(delivery, order)
            return
        for each in requests:
            await self.answer(delivery, order, each)
