"""The System as Jumar's own clients have it: the command line, the page, the fleet and `jumar test`. Not public."""

import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jumar.admission.orders import Order
from jumar.history.events.stream import EventStream
from jumar.package.locate import SHIPPED, locate
from jumar.system.public import Parts, System
from jumar_actors.kernel.drain import Drain
from jumar_actors.kernel.sink import Sink
from jumar_actors.kernel.supervisor import Supervisor
from jumar_actors.kernel.threads import import_in_thread, in_thread
from jumar_actors.language import types
from jumar_actors.language.turning_point import turning_point
from jumar_schemas.errors import Refused
from jumar_schemas.events import Event
from jumar_schemas.reports import Report
from jumar_schemas.script import Script
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.told import Told
from jumar_schemas.wording import how_to

if TYPE_CHECKING:
    from jumar.admission.offers import Offers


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

    async def note_package(self, delivery: str, package: str) -> None:
        """Remember the file that its package was read from, so that the page can read it again for another run."""
        found = locate(package)
        file = found.parent.resolve() / found.name
        if not file.is_relative_to(SHIPPED.resolve()) and str(file).isprintable():
            await self.admission.records.summaries.note_package(delivery, str(file))

    async def offers(self) -> "Offers":
        """What the page may start. Its methods block."""
        await import_in_thread("jumar.admission.offers")
        from jumar.admission.offers import Offers

        return await in_thread(Offers, self.admission)

    async def admit_offered(
        self, id: str, package: str, repo: str | None, inputs: Any, agents: Mapping[str, str]
    ) -> list[str]:
        """As `admit`, with names from `offers`. Gives what admission has to remark."""
        offers, notices = await self.offers(), list[Event]()
        order = await in_thread(offers.order, package, repo, inputs, agents, id)
        await dataclasses.replace(self.admission, emit=notices.append).admit(order)
        if file := offers.packages[package].file:
            await self.admission.records.summaries.note_package(id, file)
        return [each.text for each in notices if each.text]

    def input_types(self, delivery: str) -> Any:
        """As a JSON Schema."""
        return types.from_text(self.history.activation(delivery).definition.workflows[0].inputs)

    def repos(self) -> list[str]:
        return self.history.choices()["repos"]

    def admitted_at(self, delivery: str) -> datetime | None:
        """None if the home has no such one."""
        found = self.history.find(delivery)
        return datetime.fromtimestamp(found.manifest.admitted_ms / 1000, UTC) if found else None

    def told(self, delivery: str) -> list[Told]:
        """Every message for its agents."""
        return self.admission.messages.read(delivery)

    def unread(self, delivery: str) -> list[Told]:
        """The messages that no agent has had."""
        return [each for each in self.told(delivery) if not each.taken_by]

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
