"""What a fork takes over, and what it counts anew."""

import pytest

from tests.support.forks import LOOP, LOOP_REPLIES, fork
from tests.support.repos import git

pytestmark = pytest.mark.anyio


async def test_a_fork_goes_on_after_incomplete_and_leaves_its_source_alone(lab):
    before = await lab.given(LOOP, LOOP_REPLIES).run()
    assert before.status == "incomplete"
    refs, facts = git(lab.repo, "for-each-ref", "refs/jumar/d"), "SELECT * FROM facts WHERE delivery = 'd'"
    logged, base = lab.rows("host", facts), git(lab.repo, "rev-parse", "main")
    git(lab.repo, "commit", "-q", "--allow-empty", "-m", "Later")

    report = await fork(lab, "build")

    assert (report.status, report.path) == ("success", ["plan", *["build", "review"] * 3])
    assert (report.results["plan"], report.results["review"]["notes"]) == ({"goal": "GOAL"}, "THIRD")
    assert (report.outputs["rounds"], report.outputs["base"], report.usage["tokens"]) == (3, base, 7)
    assert all(line in report.outputs["diff"] for line in ("-x = 0", "+three", "+plan"))
    assert (lab.prompts("plan", "f"), "GOAL review SECOND" in lab.prompts("build", "f")[0]) == ([], True)
    assert lab.subjects("jumar/f") == ["Plan", "Round 1", "Round 2", "Round 3"]
    assert git(lab.repo, "rev-parse", "jumar/f^") == before.publication.commit
    assert await lab.resume() == before
    assert (git(lab.repo, "for-each-ref", "refs/jumar/d"), lab.rows("host", facts)) == (refs, logged)


async def test_a_fork_of_a_fork_can_go_back_before_that_one_began_and_the_script_goes_back_with_it(lab):
    await lab.given(LOOP, LOOP_REPLIES).run(repo=None)
    late = await fork(lab, "build")
    again = await fork(lab, "review", "f", "g")
    assert (again.path, again.results, again.outputs) == (late.path, late.results, late.outputs)
    assert lab.prompts("build", "g") == []

    early = await fork(lab, "plan", "g", "h")
    assert (early.status, early.path) == ("incomplete", ["plan", *["build", "review"] * 2])
    assert (early.results["review"]["notes"], len(lab.prompts("build", "h"))) == ("SECOND", 3)


async def test_a_script_that_is_named_anew_starts_at_its_top_and_other_roles_keep_their_agents(lab):
    await lab.given(LOOP, LOOP_REPLIES).run(repo=None)
    lab.script.write_text("review: [{result: {verdict: approve, notes: NEW}}, {error: fatal}]")
    report = await fork(lab, "build", agent={"reviewer": f"script:{lab.script}"})
    assert (report.results["build"], report.results["review"]["notes"]) == ({"summary": "three"}, "NEW")


async def test_a_script_stands_in_for_a_command_until_it_is_replaced(lab):
    lab.given("steps: {test: {run: [echo, real], next: success}}", "test: [{result: {output: scripted}}]")
    await lab.run(repo=None)
    assert (await fork(lab, "test")).results["test"]["output"] == "scripted"
    lab.script.write_text("other: [{error: fatal}]")
    assert (await fork(lab, "test", id="g", agent=f"script:{lab.script}")).results["test"]["output"] == "real\n"


async def test_budget_sessions_and_escalation_start_anew(lab):
    lab.given(
        """
        budget: {tokens: 10}
        roles: {engineer: {prompt: p, routes: {quick: {prompt: QUICK}, deep: {prompt: DEEP}}}}
        steps:
          think: {role: engineer, prompt: p, session: keep, route: escalate, max_visits: 5, result: {done: boolean},
                  next: {done: {true: success, false: think}}}
        """,
        """
        think:
          - {usage: {tokens: 6}, result: {done: false}}
          - {usage: {tokens: 6}, result: {done: false}}
          - {result: {done: true}}
        """,
    )
    assert (await lab.run(repo=None)).error.code == "budget_exhausted"
    assert (await fork(lab, "think")).status == "success"
    brief = lab.briefs("think", "f")[-1]
    assert lab.instructions("think", "f")[0].endswith("QUICK")
    assert brief["session"] not in {each["session"] for each in lab.briefs("think")}


@pytest.mark.parametrize("has_repo", [True, False])
async def test_artifacts_come_along_with_their_versions_and_a_later_one_does_not(lab, has_repo):
    lab.given(
        """
        artifacts: {spec: {path: src/spec.md, states: [working]}, notes: {states: [working], from: [spec]}}
        outputs: {notes: "{{ artifacts.notes.version }} {{ artifacts.notes.stale }} {{ artifacts.notes.text }}"}
        steps:
          draft: {role: engineer, prompt: p, produces: {spec: working, notes: working}, next: read}
          read: {run: [cat, "{{ artifacts.notes.path }}", src/spec.md], next: redo}
          redo: {role: engineer, prompt: p, produces: {notes: working}, next: success}
        """,
        """
        draft: [{write: {src/spec.md: SPEC, "{{ artifacts.notes.path }}": ONE}, result: {summary: s}}]
        redo: [{write: {"{{ artifacts.notes.path }}": TWO}, result: {summary: s}}]
        """,
    )
    assert (await lab.run(repo=lab.repo if has_repo else None)).status == "success"
    report = await fork(lab, "read")
    assert (report.results["read"]["output"], report.outputs) == ("ONESPEC", {"notes": "2 false TWO"})
    async with lab.open() as system:
        assert (await system.admission.artifacts("f"))["spec"].text == "SPEC"


async def test_with_no_workspace_an_artifact_is_laid_out_once_and_not_over_later_work(lab):
    lab.given(
        """
        artifacts: {spec: {path: spec.md, states: [working]}}
        steps:
          draft: {run: echo one > spec.md, write: [spec.md], produces: {spec: working}, next: amend}
          amend: {run: echo two >> spec.md, write: [spec.md], next: ok}
          ok: {wait: Go, next: read}
          read: {run: cat spec.md, next: success}
        """
    )
    await lab.run(repo=None)
    await fork(lab, "amend")
    assert (await lab.resume({"approved": True}, id="f")).results["read"]["output"] == "one\ntwo\n"


async def test_a_fork_from_a_handler_sees_the_event_and_the_branches_that_came_before(lab):
    lab.given(
        """
        steps:
          checks: {parallel: [lint, nested], join: collect, next: broken}
          lint: {run: [echo, clean]}
          nested: {workflow: inner.yaml}
          broken: {run: "echo BOOM; exit 1", on: {failure: explain}, next: success}
          explain:
            run: [echo, "{{ previous.step }} {{ previous.event }} {{ previous.error }} {{ steps.lint.output }}"]
            next: failure
        """,
        files={"inner.yaml": f"steps: {{mark: {{run: '{lab.effect}', next: success}}}}"},
    )
    before = await lab.run(repo=None)
    report = await fork(lab, "explain")
    assert report.results["explain"]["output"] == "broken failure it exited with 1:\nBOOM clean\n\n"
    assert (report.path, report.results, lab.effects()) == (["checks", "explain"], before.results, ["mark"])
    assert (await fork(lab, "checks", id="g")).path == report.path
    assert lab.effects() == ["mark", "mark"]


async def test_a_waiting_source_keeps_waiting_and_a_cancelled_one_can_be_carried_on(lab):
    lab.given(f"steps: {{one: {{run: '{lab.effect}', next: ok}}, ok: {{wait: Go, next: success}}}}")
    before = await lab.run(repo=None)
    waiting = await fork(lab, "ok")
    assert (waiting.status, waiting.path) == ("waiting", ["one"])
    assert (await lab.resume({"approved": True}, id="f")).path == ["one", "ok"]
    assert await lab.resume() == before
    assert (await lab.cancel()).status == "cancelled"
    await fork(lab, "ok", id="g")
    assert ((await lab.resume({"approved": True}, id="g")).status, lab.effects()) == ("success", ["one"])


async def test_a_fork_from_a_clean_up_is_not_itself_cancelled(lab):
    steps = "steps: {ok: {wait: Go, on: {%s: tidy}, next: success}, tidy: {run: 'true', next: %s}}"
    await lab.given(steps % ("cancelled", "cancelled")).run(repo=None)
    assert (await lab.cancel()).path == ["tidy"]
    assert (await fork(lab.given(steps % ("failure", "success")), "tidy", mended=True)).status == "success"
