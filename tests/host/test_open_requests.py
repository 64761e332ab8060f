"""A request that is made while other branches or items are still at work."""

import anyio
import pytest

from jumar_actors.coordinator.ledger import Ledger
from jumar_schemas.errors import Refused
from jumar_schemas.history import NEEDS_PERSON, Filter
from tests.support.lab import finish, once

pytestmark = pytest.mark.anyio

PANEL = """
steps:
  panel: {parallel: [asks, works], join: collect, next: success, on: {expired: incomplete}}
  asks: {%s}
  works: {%s}
"""
QUESTION = "role: reviewer, prompt: p, ask: {timeout: 20m}"
SLOW = "role: reviewer, prompt: p"
REPLIES = "{asks: [{ask: Which port, result: {summary: A}}], works: [{sleep: 35m, result: {summary: B}}]}"
TWICE = {"twice.yaml": "steps: {one: {wait: First, next: two}, two: {wait: Second, next: success}}"}
YES = {"approved": True}
SHIP = "steps: {ship: {wait: Ship it, next: success}}"


async def asked(system, *prompts, every=20):
    while True:
        report = await system.runner.inspect("d")
        if tuple(each.prompt for each in report.pending) == prompts:
            return report
        await anyio.sleep(every)


@pytest.mark.slow
async def test_invariant_18_a_question_is_seen_and_answered_while_its_sibling_works(lab):
    latch = lab.latch()
    lab.given(
        PANEL % ("role: reviewer, prompt: p, ask: true", f"run: '{latch.hold}'"), REPLIES.split(", works")[0] + "}"
    )
    async with lab.open() as system, lab.open() as other, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system))
        await latch.reached()
        report = await asked(other, "Which port", every=0.02)
        needing = Filter(statuses=NEEDS_PERSON, or_asking=True)
        (row,) = (await other.history.page(needing)).rows
        assert (report.status, row.status, list(row.pending)) == ("running", "running", report.pending)
        assert await other.history.count_asking() == 1
        await other.answer("d", "8080")
        while not any((event.kind, event.step) == ("committed", "asks") for event in lab.events):
            await anyio.sleep(0.02)
        assert ((await other.history.page(needing)).rows, await other.history.count_asking()) == ((), 0)
        latch.release()
    assert (await lab.resume()).results["asks"] == {"summary": "A"}


def test_invariant_18_a_bridge_is_asked_before_the_deadline_though_a_sibling_outlasts_it(lab):
    async def answer(request):
        await anyio.sleep(15 * 60)
        return "8080"

    lab.given(PANEL % (QUESTION, SLOW), REPLIES)
    report = lab.virtually(lambda: lab.run(repo=None, on_question=answer))
    assert (report.status, report.results.get("asks")) == ("success", {"summary": "A"})


def test_a_request_expires_on_time_while_a_sibling_works(lab):
    lab.given(PANEL % (QUESTION + ", required: false", SLOW), REPLIES)

    async def main():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system, repo=None))
            await asked(system, "Which port")
            assert (await asked(system)).status == "running"
        return await lab.resume()

    assert lab.virtually(main).results["works"] == {"summary": "B"}
    (notice,) = (event.text for event in lab.events if event.kind == "notice")
    assert ("Which port" in notice, "request is asks-" in notice) == (True, True)


@pytest.mark.parametrize(
    "workflow",
    [
        PANEL % ("workflow: twice.yaml", SLOW),
        "steps: {all: {each: '[1, 2]', max_concurrency: 2, workflow: item.yaml, next: success}}",
    ],
    ids=["branch", "item"],
)
def test_invariant_18_a_sub_workflow_goes_from_wait_to_wait_while_its_sibling_works(lab, workflow):
    item = """
    steps:
      which: {role: reviewer, prompt: p, result: {asks: boolean}, next: {asks: {true: inner, false: works}}}
      inner: {workflow: twice.yaml, next: success}
      works: {role: reviewer, prompt: p, next: success}
    """
    works = "works: [{sleep: 35m, result: {summary: B}}]"
    which = "\nwhich: [{result: {asks: true}}, {result: {asks: false}}]" if "each" in workflow else ""
    lab.given(workflow, works + which, TWICE | {"item.yaml": item})
    seen = []

    async def approve(request):
        seen.append((request.prompt, anyio.current_time()))
        return YES

    async def main():
        return anyio.current_time(), await lab.run(repo=None, on_wait=approve), anyio.current_time()

    began, report, ended = lab.virtually(main)
    assert (report.status, [prompt for prompt, _ in seen]) == ("success", ["First", "Second"])
    assert began < seen[1][1] < ended - 300


def test_a_request_of_a_rejected_attempt_is_withdrawn(lab):
    lab.given(
        """
        steps:
          panel: {parallel: [asks, fails], join: collect, next: success, on: {failure: later}}
          asks: {role: reviewer, prompt: p, ask: true}
          fails: {role: reviewer, prompt: p}
          later: {role: reviewer, prompt: p, next: success}
        """,
        """
        asks: [{ask: Which port, result: {summary: A}}]
        fails: [{sleep: 100m, error: fatal}]
        later: [{sleep: 100m, result: {summary: C}}]
        """,
    )

    async def main():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system, repo=None))
            await asked(system, "Which port")
            await anyio.sleep(150 * 60)
            return await system.runner.inspect("d")

    report = lab.virtually(main)
    assert (report.status, report.pending) == ("running", [])


def test_invariant_18_the_deadline_of_a_request_that_nobody_could_see_has_not_begun(lab, monkeypatch):
    lab.given("steps: {ok: {wait: Ship, timeout: 1h, next: success}}")

    async def fail(*_):
        raise Refused("io_error", "The disk is full.")

    async def main():
        with monkeypatch.context() as patch:
            patch.setattr(Ledger, "note", fail)
            assert (await lab.run(repo=None)).pending == []
        await anyio.sleep(7200)
        waiting = await lab.resume()
        await anyio.sleep(60)
        assert (waiting.status, await lab.resume()) == ("waiting", waiting)
        return await lab.resume(YES)

    assert lab.virtually(main).status == "success"
    (visit,) = lab.read_history(lambda history: history.timeline("d")).visits
    assert len(visit.exchanges) == 1


@once
@pytest.mark.slow
def test_the_command_line_shows_and_answers_a_request_of_a_running_delivery(lab):
    latch = lab.latch()
    lab.given(PANEL % ("workflow: ship.yaml", f"run: '{latch.hold}'"), files={"ship.yaml": SHIP})
    driver = lab.start(*lab.run_arguments())
    latch.wait()
    request = next(line for line in driver.stderr if "--request" in line).split()[-1]
    assert "wait at ship: Ship it" in lab.cli("list", "--needs-person", expect=0).stdout
    assert f"--request {request}" in lab.cli("status", "d", expect=0).stdout
    lab.cli("answer", "d", '{"approved": true}', "--request", request, expect=0)
    latch.release()
    assert finish(driver)[0] == 0
