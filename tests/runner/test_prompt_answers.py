"""Whoever follows the events may answer a request before the Coordinator has listed it."""

import anyio
import pytest

from jumar_actors.coordinator.ledger import Ledger
from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]


@pytest.mark.parametrize("is_interrupted", [False, True])
async def test_a_request_can_be_answered_as_soon_as_an_event_tells_of_it(lab, monkeypatch, is_interrupted):
    lab.given("steps: {ask: {wait: Go, next: success}}")
    note, answered = Ledger.note, anyio.Event()

    async def late(ledger, delivery, status, *more):
        if status == "waiting":
            await answered.wait()
        await note(ledger, delivery, status, *more)

    monkeypatch.setattr(Ledger, "note", late)
    async with lab.open() as system:
        activation = await lab.admit(system, repo=None)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, activation)
            async for event in system.events("d"):
                if event.request:
                    break
            assert (await refusal(system.answer("d", {"approved": True}, "ask-0"))).code == "nothing_pending"
            await system.answer("d", {"approved": True}, event.request.request)
            tasks.cancel_scope.cancel() if is_interrupted else answered.set()
        answered.set()
        report = await (system.resume if is_interrupted else system.runner.inspect)("d")
    assert (report.status, report.results) == ("success", {"ask": {"approved": True}})
