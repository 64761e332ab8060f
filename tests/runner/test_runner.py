"""The edges of the Python API: a call that meets another, or a closed System."""

import pytest

from jumar_actors.coordinator.ledger import Ledger
from tests.support.lab import refusal

pytestmark = pytest.mark.anyio

WAITS = "steps: {ask: {wait: Ship, next: success}}"


async def test_an_answer_that_comes_as_its_run_lets_go_is_not_left_lying(lab, monkeypatch):
    release = Ledger.release

    async def answer_first(*arguments):
        monkeypatch.setattr(Ledger, "release", release)
        await system.answer("d", {"approved": True})
        await release(*arguments)

    async with lab.given(WAITS).open() as system:
        monkeypatch.setattr(Ledger, "release", answer_first)
        assert (await system.runner.execute(await lab.admit(system, repo=None))).status == "success"


async def test_a_closed_system_says_so_whatever_it_is_asked(lab):
    async with lab.given(WAITS).open() as system:
        await system.runner.execute(activation := await lab.admit(system, repo=None))
    calls = [
        system.list(),
        system.activation("other"),
        system.answer("d", {"approved": True}),
        system.fork("d", "ask"),
        lab.admit(system, repo=None, id="new"),
        system.runner.execute(activation),
        system.runner.inspect("d"),
        system.runner.cancel("d"),
    ]
    assert [(await refusal(call)).code for call in calls] == ["runner_closed"] * len(calls)


async def test_an_async_observer_is_refused_since_nothing_would_await_it(lab):
    async def observe(event):
        pass

    refused = await refusal(lab.given(WAITS).run(repo=None, on_event=observe))
    assert (refused.code, "on_event" in refused.message) == ("invalid_config", True)


async def test_a_script_named_without_its_provider_is_told_how(lab):
    refused = await refusal(lab.given("steps: {a: {role: engineer, prompt: p, next: success}}").run(agent="r.yaml"))
    assert "script:r.yaml" in refused.message
