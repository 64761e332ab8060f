"""Invariant 17 on each real program: an attempt outlasts its model's faults, and a rejection, in one session."""

import re

import anyio
import pytest

from jumar_actors.invocation import pauses
from tests.contract.agents import CLAUDE, DSH, KEY, KEY_VARIABLE, NATIVE
from tests.contract.stage import PATIENCE, SUBMIT, on, one_step
from tests.support.model_server import Error

pytestmark = pytest.mark.anyio

SAYS = {429: "Rate limit reached", 503: "Service unavailable"}
"""An ACP agent may pass on only the words."""


async def until_paused(stage, times=1, id="d"):
    with anyio.fail_after(PATIENCE):
        while len(seen := [each for each in stage.events if each.paused and each.delivery == id]) < times:
            await anyio.sleep(0.05)
    return seen[-1].paused


@pytest.mark.parametrize(("status", "reason"), [(429, "usage_limit"), (503, "outage")])
async def test_a_lasting_fault_pauses_the_attempt_which_goes_on_in_its_session(stage, server, status, reason):
    stage.given(one_step())
    server.add(stage.create("src/b.py", "y = 1"), server.failing(Error(status, SAYS[status], retry_after=1)), *SUBMIT)
    async with stage.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await stage.admit(system))
        pause = await until_paused(stage, times=2)
        report = await system.runner.inspect("d")
        assert (report.status, report.paused.reason, pause.step) == ("running", reason, "work")
        server.fault = None
    assert (await stage.resume()).status == "success"
    assert (stage.changed(), len(stage.agent_attempts()), stage.kept()) == (["src/b.py"], 1, [])
    conversation = server.requests[-1].conversation
    assert conversation.count("Do the task.") == 1 and "as you left them" in conversation


async def test_a_bad_key_keeps_the_work_until_a_person_has_fixed_it(stage, agent, server, monkeypatch):
    stage.given(one_step())
    server.add(stage.create("src/b.py", "y = 1"), server.failing(Error(401, f"Your api key {KEY} is invalid")), *SUBMIT)
    report = await stage.run()
    assert (report.status, report.error.code) == ("interrupted", "provider_refused")
    assert "Check the API key" in report.error.message and not stage.files_holding(KEY) and not stage.processes()
    server.fault = None
    monkeypatch.setenv(agent.settings("")["api_key_env"], "sk-another-0123456789")
    assert ((await stage.resume()).status, stage.changed(), len(stage.agent_attempts())) == ("success", ["src/b.py"], 1)
    last = server.requests[-1]
    assert last.key == "sk-another-0123456789" and last.conversation.count("Do the task.") == 1


async def test_an_endpoint_that_never_answered_is_not_waited_for_long(stage, server, monkeypatch):
    monkeypatch.setattr(pauses, "FIRST_CONTACT", 2)
    stage.given(one_step())
    server.fault = Error(503, SAYS[503], retry_after=1)
    report = await stage.run()
    assert (report.status, report.error.code) == ("interrupted", "provider_outage"), report
    assert "No request of this Delivery has got through" in report.error.message
    server.fault = None
    server.add(*SUBMIT)
    assert ((await stage.resume()).status, len(stage.agent_attempts())) == ("success", 1)
    assert server.requests[-1].conversation.count("Do the task.") == 1


@on(*NATIVE)
async def test_a_result_that_came_just_before_the_fault_is_taken(stage, server):
    stage.given(one_step())
    server.add(SUBMIT[0], server.failing(Error(503, retry_after=1)))
    assert (await stage.run(max_pause=0)).status == "success"


@on(CLAUDE)
async def test_failed_requests_spend_none_of_the_timeout(stage, server):
    stage.given(one_step("timeout: 15s"))
    server.add(stage.create("src/b.py", "y = 1"), *[Error(503, retry_after=6)] * 3, *SUBMIT)
    assert ((await stage.run()).status, len(stage.agent_attempts())) == ("success", 1)
    assert server.requests[-1].at - server.requests[0].at > 15


@on(DSH)
async def test_deliveries_on_one_login_wait_together_with_no_process_or_slot(stage, server, monkeypatch):
    stage.given(one_step())
    server.fault = Error(429, retry_after=3600)
    async with stage.open(max_agents=1) as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await stage.admit(system))
        first, asked = await until_paused(stage), len(server.requests)
        tasks.start_soon(system.runner.execute, await stage.admit(system, id="e"))
        assert (await until_paused(stage, id="e"), len(server.requests), stage.processes()) == (first, asked, [])
        tasks.cancel_scope.cancel()
    server.fault = None
    server.add(*SUBMIT)
    monkeypatch.setenv(KEY_VARIABLE, "sk-another-0123456789")
    assert (await stage.resume()).status == "success"


@on(DSH)
async def test_another_deliverys_long_limit_stops_none_that_has_not_asked(stage, server):
    stage.given(one_step())
    server.fault = Error(429, retry_after=3 * 86_400)
    assert (await stage.run()).error.code == "usage_limit"
    server.fault = None
    server.add(*SUBMIT)
    assert (await stage.run(id="e")).status == "success"


@pytest.mark.parametrize("cause", ["scope", "gate"])
async def test_after_a_rejection_the_session_goes_on_and_one_command_brings_the_work_back(stage, agent, server, cause):
    stage.given(one_step("gates: ['test ! -e src/bad']", attempts=2))
    slip = "echo no > NOTES.md" if cause == "scope" else "touch src/bad"

    def restore(request):
        command = re.search(r"`(sh .*)`", request.latest)[1]
        return agent.shell(f"{command} && find src -name bad -delete")

    server.add(agent.shell(f"echo 1 > src/b.py; echo 2 > src/c.py; {slip}"), *SUBMIT, restore, *SUBMIT)
    report = await stage.run()
    assert (report.status, stage.changed(), len(stage.kept())) == ("success", ["src/b.py", "src/c.py"], 1), report
    again = server.requests[3]
    assert "Do the task." in again.conversation and "Do the task." not in again.latest
