import anyio
import pytest

pytestmark = pytest.mark.anyio

PANEL = """
steps:
  plan: {role: reviewer, prompt: p, result: {picked: {array: string}}, next: panel}
  panel: {parallel: [a, b, c], select: steps.plan.picked, join: %s, next: success}
  a: {role: reviewer, prompt: p, result: {ok: boolean}}
  b: {role: reviewer, prompt: p, result: {ok: boolean}}
  c: {role: reviewer, prompt: p, result: {ok: boolean}}
"""
VOTES = """
plan: [{result: {picked: %s}}]
a: [{result: {ok: true}}]
b: [{result: {ok: false}}]
c: [{sleep: 2d, result: {ok: true}}]
"""


async def test_branches_overlap(lab):
    one, two = lab.latch("one"), lab.latch("two")
    lab.given(
        f"""
        steps:
          both: {{parallel: [a, b], join: {{all: {{passed: true}}}}, next: success}}
          a: {{run: '{one.hold}'}}
          b: {{run: '{two.hold}; exit 1'}}
        """
    )

    async def meet():
        await one.reached()
        await two.reached()
        one.release()
        two.release()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(meet)
        report = await lab.run()
    assert (report.path, report.results["both"]) == (["both"], {"passed": False, "selected": ["a", "b"]})
    assert (report.results["a"]["passed"], report.results["b"]["passed"]) == (True, False)


@pytest.mark.parametrize("cap", ["max_concurrency", "max_commands"])
async def test_work_past_a_cap_queues(lab, cap):
    alone = f"mkdir {lab.folder}/busy && sync -f . && rmdir {lab.folder}/busy"
    limit = "max_concurrency: 1, " if cap == "max_concurrency" else ""
    branches = "".join(f"\n  {name}: {{run: '{alone}'}}" for name in "abcd")
    lab.given(
        f"steps:\n  all: {{parallel: [a, b, c, d], {limit}join: {{all: {{passed: true}}}}, next: success}}{branches}"
    )
    report = await lab.run(repo=None, **({} if limit else {"max_commands": 1}))
    assert report.results["all"]["passed"]


@pytest.mark.parametrize(
    ("join", "passed"), [("{all: {ok: true}}", False), ("{any: {ok: true}}", True), ("collect", True)]
)
async def test_invariant_4_the_barrier_waits_for_the_selected_set_alone(lab, join, passed):
    report = await lab.given(PANEL % join, VOTES % "[b, a]").run(repo=None)
    assert report.results["panel"] == {"passed": passed, "selected": ["a", "b"]}
    assert (report.results["c"], lab.prompts("c")) == ({}, [])
    assert lab.briefs("a")[0]["session"] != lab.briefs("b")[0]["session"]


@pytest.mark.parametrize(("picked", "said"), [("[]", "no branch"), ("[a, plan]", "the branches are a, b, c")])
async def test_invariant_4_an_empty_or_undeclared_selection_starts_no_branch(lab, picked, said):
    report = await lab.given(PANEL % "collect", VOTES % picked).run(repo=None)
    assert (report.status, report.error.code, said in report.reason) == ("failure", "invalid_selection", True)
    assert lab.prompts("a") == []


async def test_invariant_4_a_stale_selection_starts_no_branch(lab):
    lab.given(
        """
        steps:
          plan: {role: reviewer, prompt: p, result: {picked: {array: string}}, next: panel, on: {failure: panel}}
          panel: {parallel: [a], select: steps.plan.picked, join: collect, max_visits: 2, next: plan}
          a: {role: reviewer, prompt: p}
        """,
        "{plan: [{result: {picked: [a]}}, {error: fatal}], a: [{result: {summary: s}}]}",
    )
    report = await lab.run(repo=None)
    assert (report.error.code, "stale" in report.reason, len(lab.prompts("a"))) == ("invalid_selection", True, 1)


async def test_a_branch_that_is_not_selected_again_shows_no_old_result(lab):
    lab.given(
        """
        outputs: {seen: "{{ steps.a.summary }}|{{ steps.b.summary }}"}
        steps:
          plan:
            {role: reviewer, prompt: p, result: {picked: string}, max_visits: 2, next: panel, on: {exhausted: success}}
          panel: {parallel: [a, b], select: steps.plan.picked, join: collect, next: plan}
          a: {role: reviewer, prompt: p}
          b: {role: reviewer, prompt: p}
        """,
        """
        plan: [{result: {picked: a}}, {result: {picked: b}}]
        a: [{result: {summary: A}}]
        b: [{result: {summary: B}}]
        """,
    )
    assert (await lab.run(repo=None)).outputs == {"seen": "|B"}


@pytest.mark.parametrize(("required", "status"), [("true", "failure"), ("false", "success")])
async def test_a_failed_branch_fails_the_step_unless_it_is_not_required(lab, required, status):
    lab.given(
        f"""
        steps:
          panel: {{parallel: [a, b], join: collect, next: success}}
          a: {{role: reviewer, prompt: p}}
          b: {{role: reviewer, prompt: p, required: {required}}}
        """,
        "{a: [{result: {summary: A}}], b: [{error: fatal}]}",
    )
    report = await lab.run(repo=None)
    assert report.status == status
    assert report.results.get("a") == ({"summary": "A"} if status == "success" else None)


async def test_invariant_5_branches_are_checked_together_and_a_write_commits_none_of_them(lab):
    lab.given(
        """
        state: {said: {type: string, initial: ""}}
        outputs: {said: "{{ state.said }}"}
        steps:
          panel: {parallel: [a, b], join: collect, next: success}
          a: {role: reviewer, prompt: p, set: {said: "{{ result.summary }}"}}
          b: {role: reviewer, prompt: p}
        """,
        """
        a: [{result: {summary: spoiled}}, {result: {summary: clean}}]
        b: [{write: {src/a.py: meddled}, result: {summary: s}}, {result: {summary: s}}]
        """,
    )
    report = await lab.run()
    assert (report.outputs, report.publication.state) == ({"said": "clean"}, "unchanged")
    assert "src/a.py" in lab.prompts("b")[1]
    assert lab.file("src/a.py", *lab.kept()) == "meddled"
