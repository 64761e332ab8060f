"""Which steps, packages and ids a fork takes, and how it refuses the others."""

import anyio
import pytest

from tests.support.forks import LOOP, LOOP_REPLIES, footprint, fork
from tests.support.lab import refusal

pytestmark = pytest.mark.anyio

PACKAGE = """
inputs: {task: string}
state: {count: {type: integer, initial: 0}}
artifacts: {notes: {states: [working]}}
steps:
  draft: {role: engineer, prompt: p, result: {size: integer}, set: {count: 5}, produces: {notes: working}, next: checks}
  checks: {parallel: [lint], join: collect, next: nested}
  lint: {run: [echo, '{"score": 1}'], result: {score: integer}}
  nested: {workflow: inner.yaml, next: ship}
  ship: {run: 'false', next: later}
  later: {end: success}
"""
INNER = "outputs: {answer: a}\nsteps: {deep: {run: 'true', next: success}}"
REPLIES = 'draft: [{write: {"{{ artifacts.notes.path }}": n}, result: {size: 3}}]'


async def fail(lab):
    report = await lab.given(PACKAGE, REPLIES, {"inner.yaml": INNER}).run(repo=None, inputs={"task": "t"})
    assert report.reason.startswith("Step ship")


async def test_a_mended_package_may_add_and_widen_and_need_not_start_where_the_fork_does(lab):
    await fail(lab)
    mended = (
        PACKAGE.replace("'false'", "[echo, '{{ state.count }} {{ state.new }} {{ inputs.task }} {{ inputs.more }}']")
        .replace("{task: string}", "{task: string, more: string}\ndefaults: {more: m}")
        .replace("state: {", "state: {new: {type: string, initial: n}, ")
        .replace("{size: integer}", "{size: number, 'why?': string}")
        .replace("steps:", "steps:\n  earlier: {run: 'false', next: draft}")
    )
    report = await fork(lab.given(mended), "ship", mended=True)
    assert (report.status, report.results["ship"]["output"]) == ("success", "5 n t m\n")
    assert report.path == ["draft", "checks", "nested", "ship", "later"]


async def test_an_incompatible_package_is_refused_with_each_place_and_leaves_nothing(lab):
    await fail(lab)
    before = footprint(lab)
    as_branch = "nested: {workflow: inner.yaml, next: all}\n  all: {parallel: [ship], join: collect, next: later}\n"
    for changes, told in [
        ({"ship": "send"}, "steps.ship, where the fork begins, is missing"),
        ({"lint": "style"}, "steps.lint, which has already run, is missing"),
        ({"nested: {workflow: inner.yaml, next: ship}\n": as_branch, "'false', next: later": "'true'"}, "of 'all'"),
        ({"{size: integer}": "{size: string}"}, "steps.draft: its result does not fit the new type (size: 3 is not of"),
        ({"{score: integer}": "{score: integer, why: string}"}, "steps.lint: its result"),
        ({"inner.yaml": "other.yaml"}, 'steps.nested: its result does not fit the new type ("question" is a required'),
        ({"{workflow: inner.yaml,": "{run: 'true',"}, "steps.nested: its result"),
        ({"task: string": "task: integer"}, "inputs.task: its value does not fit"),
        ({"task: string": "goal: string"}, "inputs.task has a value, and is no longer declared. Keep it declared.\n"),
        ({"task: string": "task: string, goal: string"}, "inputs.goal has no value"),
        ({"integer, initial: 0": "string, initial: a", "count: 5": "count: b"}, "state.count: its value does not fit"),
        ({"count": "total"}, "state.count has a value, and is no longer declared"),
        ({"notes": "memo"}, "artifacts.notes has been produced, and is no longer declared"),
        ({"working": "open"}, "artifacts.notes is in the state 'working'"),
        ({"{states:": "{path: src/n.md, states:"}, "artifacts.notes has no path, and would be elsewhere"),
    ]:
        mended = PACKAGE
        for old, new in changes.items():
            mended = mended.replace(old, new)
        lab.given(mended, files={"other.yaml": INNER.replace("answer", "question")})
        refused = await refusal(fork(lab, "ship", mended=True))
        assert (refused.code, told in refused.message) == ("incompatible_package", True), refused.message
    assert footprint(lab) == before


async def test_a_step_that_cannot_be_forked_from_gets_one_that_can(lab):
    await fail(lab)
    for step, code, told in [
        (
            "lint",
            "inner_step",
            "a branch of 'checks', which runs again only as a whole. Use: system.fork('d', 'checks')",
        ),
        ("deep", "inner_step", "a step inside 'nested'"),
        ("checks/lint", "inner_step", "Use: system.fork('d', 'checks')"),
        ("nested[1]/deep", "inner_step", "Use: system.fork('d', 'nested')"),
        ("later", "step_not_reached", "It can be forked from: draft, checks, nested, ship."),
        ("shpi", "unknown_step", "Did you mean 'ship'?"),
        ("failure", "unknown_step", "Choose from: draft"),
        (None, "invalid_argument", "step"),
    ]:
        refused = await refusal(fork(lab, step))
        assert (refused.code, told in refused.message) == (code, True), refused.message
    assert (await refusal(fork(lab, "ship", source="e"))).code == "unknown_delivery"
    assert (await refusal(fork(lab, "ship", id="a b"))).code == "invalid_id"
    assert (await refusal(fork(lab, "ship", agent="nobody:m"))).code == "unknown_provider"


async def test_a_new_role_needs_an_agent_and_a_new_route_has_that_of_its_role(lab):
    await lab.given(LOOP, LOOP_REPLIES).run(repo=None)
    roles = "roles: {engineer: {prompt: p, write: ['**'], routes: {deep: {prompt: p}}}, %s: {prompt: p}}"
    refused = await refusal(fork(lab.given(roles % "judge" + LOOP.replace("reviewer", "judge")), "build", mended=True))
    assert (refused.code, "engineer" in refused.message) == ("unbound_role", False)
    assert (await fork(lab.given(roles % "reviewer" + LOOP), "build", mended=True)).status == "success"


async def test_the_same_id_again_is_a_replay_and_anything_else_with_it_is_refused(lab):
    await lab.given(LOOP, LOOP_REPLIES).run(repo=None)
    report = await fork(lab, "build")
    assert await fork(lab, "build") == await fork(lab, "build", mended=True, agent=f"script:{lab.script}") == report
    assert len(lab.prompts("build", "f")) == 1
    assert "differs in: source" in (await refusal(lab.run(repo=None, id="f"))).message
    lab.given(LOOP.replace("max_visits: 2", "max_visits: 3"), "build: [{error: fatal}]")
    for step, options, differing in [
        ("review", {}, "step"),
        ("build", {"id": "d"}, "source"),
        ("build", {"mended": True}, "package"),
        ("build", {"agent": f"script:{lab.script}"}, "bindings"),
    ]:
        refused = await refusal(fork(lab, step, **options))
        assert (refused.code, f"differs in: {differing}." in refused.message) == ("id_conflict", True)


async def test_two_forks_at_once_with_one_id_make_one_delivery_with_one_ref(lab):
    await lab.given("steps: {a: {run: echo > src/b, write: [src/b], next: b}, b: {run: 'false', next: success}}").run()
    made = []
    async with lab.open() as system, anyio.create_task_group() as tasks:

        async def make():
            made.append(await system.fork("d", "b", id="f"))

        for _ in range(2):
            tasks.start_soon(make)
    assert (made[0] == made[1], footprint(lab)[0].count("refs/jumar/f/")) == (True, 1)
