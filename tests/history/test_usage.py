import anyio
import pytest

import jumar
from tests.support.lab import once

pytestmark = [once, pytest.mark.slow]

WORKFLOW = """
steps:
  plan: {role: reviewer, prompt: Plan., next: rest}
  rest: {sleep: 10m, next: items}
  items: {workflow: item.yaml, each: "[1, 2]", next: approve}
  approve: {wait: Ship it, next: success}
"""
ITEM = "steps:\n  look: {role: reviewer, prompt: Look., next: success}"
REPLIES = """
plan:
  - {sleep: 30s, error: retryable, usage: {tokens: 100, cost: 0.25}}
  - {sleep: 60s, limit: 1h, result: {summary: a}, usage: {tokens: 200, cost: 0.5}}
look: [{sleep: 5s, result: {summary: b}, usage: {tokens: 10, cost: 1}}]
"""


def test_work_waits_and_pauses_are_told_apart_and_a_fork_counts_only_its_own(lab):
    lab.given(WORKFLOW, REPLIES, {"item.yaml": ITEM})

    async def main():
        async with lab.open() as system:
            await system.runner.execute(await lab.admit(system, repo=None))
            await anyio.sleep(7200)
            await system.answer("d", {"approved": True})
            await system.resume("d")
            alone = await system.usage()
            await system.runner.execute(await system.fork("d", "items", id="f"))
            nothing = await system.usage(jumar.Filter(workflow="other"))
            return alone, await system.usage(), await system.usage(ids=["f"]), nothing

    alone, both, fork, nothing = lab.virtually(main)
    steps = {row.step: row for row in alone.steps}
    assert list(steps)[:2] == ["items/look", "plan"]
    plan, look = steps["plan"], steps["items/look"]
    assert (plan.attempts, plan.rejected, plan.tokens, plan.cost) == (2, 1, 300, 0.75)
    assert (look.deliveries, look.attempts, look.tokens, look.cost) == (1, 2, 20, 2)
    times = (plan.working, look.working, steps["rest"].paused, steps["approve"].waiting, alone.total.working)
    assert times == pytest.approx((90, 10, 600, 7200, 100), abs=1)
    assert plan.paused == pytest.approx(3600, rel=0.1)
    assert {row.step for row in fork.steps} == {"items/look", "approve"}
    assert (both.total.deliveries, both.total.tokens, both.total.cost) == (2, 340, 4.75)
    assert [(row.agent, row.attempts) for row in both.agents] == [("script", 6)]
    assert (nothing.total.deliveries, nothing.steps) == (0, [])


@pytest.mark.anyio
async def test_a_price_that_is_unknown_stays_so_in_every_sum_that_holds_it(lab):
    async def priceless(turn):
        await turn.spent(1000, 500)
        return {"summary": "done"}

    workflow = """
    steps:
      plan: {role: reviewer, prompt: Plan., next: build}
      build: {role: engineer, prompt: Build., next: check}
      check: {run: 'true', next: success}
    """
    lab.given(workflow, "plan: [{result: {summary: a}, usage: {tokens: 100, cost: 0.25}}]")
    assert "Nothing has run" in lab.cli("usage", expect=0).stdout
    async with lab.open(providers={"mine": priceless}) as system:
        await system.runner.execute(await lab.admit(system, agent={"reviewer": f"script:{lab.script}", "*": "mine"}))
    total = lab.json("usage", "d")["total"]
    assert (total["tokens"], total["cost"], total["counted_cost"]) == (1600, None, 0.25)
    lines = {line.split("  ")[0]: line.split()[-2:] for line in lab.cli("usage", expect=0).stdout.splitlines()}
    assert lines["in all"] == ["1,600", "$0.25+"]
    assert lines["mine:default"] == lines["workflow: build"] == ["1,500", "unknown"]
    assert (lines["script"], lines["workflow: check"]) == (["100", "$0.25"], ["-", "-"])
