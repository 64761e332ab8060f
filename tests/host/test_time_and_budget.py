"""Deadlines and budgets, on virtual time."""

import anyio
import pytest

import jumar
from jumar_actors.invocation.turn import Turn

HOUR = 3600


def test_a_waits_deadline_is_absolute_and_a_late_answer_is_refused(lab):
    lab.given("steps: {ok: {wait: Ship, timeout: 2d, next: success}}")

    async def main():
        (first,) = (await lab.run(repo=None)).pending
        await anyio.sleep(47 * HOUR)
        assert (await lab.resume()).pending == [first]
        await anyio.sleep(2 * HOUR)
        with pytest.raises(jumar.Refused, match="has run out"):
            await lab.resume({"approved": True})
        return await lab.resume()

    report = lab.virtually(main)
    assert (report.status, report.error.code) == ("incomplete", "expired")


def test_a_question_that_expires_under_a_silent_bridge_is_rolled_back(lab):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, ask: {max: 1, timeout: 1h}, next: success}}",
        "work: [{write: {src/b: b}, ask: Which, result: {summary: s}}]",
    )
    report = lab.virtually(lambda: lab.run(on_question=lambda _: anyio.sleep_forever()))
    assert (report.status, report.error.code, lab.changed(report.publication.commit)) == ("incomplete", "expired", [])


def test_an_agents_timeout_fails_the_attempt_and_leaves_out_the_wait_for_a_person(lab):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, ask: true, timeout: 10m, next: success}}",
        "work: [{sleep: 1h, result: {summary: late}}, {sleep: 9m, ask: Which, result: {summary: in time}}]",
    )

    async def slowly(_):
        await anyio.sleep(HOUR)
        return "this"

    assert lab.virtually(lambda: lab.run(repo=None, on_question=slowly)).results["work"] == {"summary": "in time"}
    assert "10m" in lab.prompts("work")[1]


def test_a_parallel_steps_timeout_stops_its_branches(lab):
    lab.given(
        "steps: {panel: {parallel: [a], join: collect, timeout: 1m, next: success}, a: {role: reviewer, prompt: p}}",
        "a: [{sleep: 1h, result: {summary: s}}]",
    )
    report = lab.virtually(lambda: lab.run(repo=None))
    assert (report.status, report.error.code) == ("failure", "timeout")


@pytest.mark.parametrize(
    ("budget", "reply", "works"),
    [
        ("tokens: 250", "usage: {tokens: 100}", 3),
        ("cost: 2.5", "usage: {cost: 1}", 3),
        ("time: 150m", "sleep: 1h", 2),
    ],
)
def test_a_budget_holds_across_restarts(lab, budget, reply, works):
    lab.given(
        f"""
        budget: {{{budget}}}
        steps:
          work: {{role: reviewer, prompt: p, max_visits: 9, next: pause}}
          pause: {{wait: More, next: work}}
        """,
        f"work: [{{{reply}, result: {{summary: s}}}}]",
    )

    async def main():
        report = await lab.run(repo=None)
        while report.status == "waiting":
            await anyio.sleep(24 * HOUR)
            report = await lab.resume({"approved": True})
        return report

    report = lab.virtually(main)
    assert (report.status, report.error.code) == ("incomplete", "budget_exhausted")
    assert report.path.count("work") == works


def test_the_way_out_of_a_passed_budget_may_run_commands_but_no_agent(lab):
    lab.given(
        f"""
        budget: {{tokens: 10}}
        steps:
          work: {{role: reviewer, prompt: p, max_visits: 2, next: work, on: {{exhausted: tell}}}}
          tell: {{run: '{lab.effect}', next: more}}
          more: {{role: reviewer, prompt: p, next: success}}
        """,
        "{work: [{usage: {tokens: 11}, result: {summary: s}}], more: [{result: {summary: s}}]}",
    )
    report = lab.virtually(lambda: lab.run(repo=None))
    assert (report.status, report.path, report.usage["tokens"]) == ("incomplete", ["work", "tell"], 11)


def test_a_budget_that_cannot_be_counted_is_remarked_on(lab, monkeypatch):
    spend = Turn.spend
    monkeypatch.setattr(Turn, "spend", lambda turn, tokens, cost: spend(turn, None, cost))
    lab.given(
        "budget: {tokens: 9}\nsteps: {a: {role: reviewer, prompt: p, next: success}}", "a: [{result: {summary: s}}]"
    )
    assert lab.virtually(lambda: lab.run(repo=None)).usage["tokens"] is None
    assert any("the budget cannot stop it" in event.text for event in lab.events)
