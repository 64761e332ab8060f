import anyio
import pytest

from jumar_schemas.channels.host_custody import FindSave
from tests.support.lab import refusal
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


async def read(lab, id="d"):
    async with lab.open() as system:
        return await system.history.timeline(id)


def outline(timeline):
    return [(visit.name, visit.outcome, [each.outcome for each in visit.attempts]) for visit in timeline.visits]


async def test_each_attempt_has_its_agent_spending_programs_and_the_reason_it_was_rejected(lab):
    lab.given(
        """
        setup: [[echo, installed]]
        steps:
          work: {role: engineer, prompt: Do it., ask: true, gates: ["echo gated; test -f src/b"], next: ok}
          ok: {wait: "Ship?", next: {approved: {true: success, false: failure}}}
        """,
        """
        work:
          - {write: {src/c: c}, usage: {tokens: 7, cost: 0.5}, result: {summary: first}}
          - {write: {src/b: b}, ask: "Which?", result: {summary: second}}
        """,
    )
    await lab.run()
    assert outline(await read(lab))[1] == ("work", "waiting", ["rejected", "waiting"])
    await lab.resume("That")
    async with lab.open() as system:
        await system.answer("d", {"approved": True})
        (given,) = (await system.history.timeline("d")).visits[-1].exchanges
        assert (given.answer.value, given.answered_at) == ({"approved": True}, None)
        await system.runner.execute(await system.activation("d"))
        timeline = await system.history.timeline("d")
        setup, work, ok = timeline.visits
        first, second = work.attempts
        told = await system.history.transcripts("d", [first.key, second.key, setup.attempts[0].key])
        assert told[first.key] == await system.history.transcript("d", first.key)
        for key in ("/1.work/9", "", "/1.work", "\ud800/1"):
            assert (await refusal(system.history.transcript("d", key))).code == "unknown_attempt"
            assert key == "/1.work" or (await refusal(system.history.diff("d", key))).code == "unknown_attempt"
    assert outline(timeline) == [
        ("setup", "committed", ["accepted"]),
        ("work", "committed", ["rejected", "accepted"]),
        ("ok", "committed", []),
    ]
    assert (first.number, first.rejection.code, [first.kept]) == (1, "gate_failed", lab.kept())
    assert (first.agent.provider, first.usage.tokens, first.usage.cost) == ("script", 7, 0.5)
    assert (first.result, work.result, work.target) == ({"summary": "first"}, {"summary": "second"}, "ok")
    assert [(each.kind, each.command, each.exit_code) for each in first.programs] == [
        ("gate", "echo gated; test -f src/b", 1)
    ]
    assert [(each.request.prompt, each.answer.value) for each in second.exchanges] == [("Which?", "That")]
    assert (work.commit, work.changed_files, ok.commit) == (git(lab.repo, "rev-parse", "jumar/d"), True, None)
    gate = first.programs[0]
    times = [setup.ended_at, first.started_at, gate.started_at, gate.ended_at, first.ended_at, second.started_at]
    times += [work.ended_at, ok.started_at, ok.exchanges[0].answered_at, ok.ended_at]
    assert times == sorted(set(times))
    assert [entry.kind for entry in told[first.key].entries] == ["instructions", "prompt", "note", "output"]
    assert [told[each.key].entries[1].text for each in work.attempts] == [each["prompt"] for each in lab.briefs("work")]
    assert [entry.text for entry in told[setup.attempts[0].key].entries] == ["installed\n"]


async def test_branches_and_items_are_told_under_their_step_and_a_failed_item_is_undone(lab):
    lab.given(
        """
        steps:
          plan: {role: reviewer, prompt: p, result: {parts: {array: string}}, next: build}
          build: {workflow: part.yaml, each: steps.plan.parts, inputs: {name: "{{ item }}"}, required: false, next: all}
          all: {parallel: [gate1, judge, broken], join: collect, next: success}
          gate1: {run: echo branch}
          judge: {role: reviewer, prompt: p}
          broken: {role: reviewer, prompt: p, required: false}
        """,
        """
        plan: [{result: {parts: [bad, good]}}]
        judge: [{result: {summary: fine}}]
        broken: [{error: fatal}]
        """,
        {
            "part.yaml": """
            inputs: {name: string}
            steps:
              make: {run: [touch, "src/{{ inputs.name }}"], write: ["src/**"], next: check}
              check: {run: [test, "{{ inputs.name }}", "=", good], next: success}
            """
        },
    )
    assert (await lab.run()).status == "success"
    timeline = await read(lab)
    assert outline(timeline)[1:] == [
        ("build", "committed", ["accepted"]),
        ("build[1]/make", "committed", ["accepted"]),
        ("build[1]/check", "failure", ["rejected"]),
        ("build[2]/make", "committed", ["accepted"]),
        ("build[2]/check", "committed", ["accepted"]),
        ("all", "committed", ["accepted"]),
        ("gate1", "committed", ["accepted"]),
        ("judge", "committed", ["accepted"]),
        ("broken", "failure", ["rejected"]),
    ]
    visits = {visit.name: visit for visit in timeline.visits}
    assert [name for name, visit in visits.items() if visit.undone] == ["build[1]/make"]
    inner = visits["build[2]/make"]
    assert (inner.parent, inner.depth, inner.workflow) == (visits["build"].attempts[0].key, 1, 1)
    assert (inner.attempts[0].number, visits["gate1"].result["output"]) == (2, "branch\n")
    assert visits["broken"].error.code == "agent_failed"
    async with lab.open() as system:
        keys = [visits["build"].key, visits["build[1]/check"].attempts[0].key, visits["judge"].key]
        diffs = await system.history.diffs("d", keys, limit=0)
        assert (await system.history.transcript("d", visits["all"].attempts[0].key)).entries == ()
    assert [[file.path for file in diff.files] for diff in diffs] == [["src/good"], ["src/bad"], []]


async def test_it_follows_a_step_through_running_interrupted_a_ruling_and_a_cancellation(lab):
    latch = lab.latch()
    lab.given(f"steps: {{work: {{run: 'echo new > src/b; {latch.hold}', write: [src/b], next: success}}}}")
    async with lab.open() as reader:
        history = reader.history
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system))
            await latch.reached()
            running = await history.timeline("d")
            assert (running.is_driven, outline(running)) == (True, [("work", "running", ["running"])])
            assert running.visits[0].attempts[0].programs[0].exit_code is None
            objects = git(lab.repo, "count-objects")
            assert [file.path for file in (await history.diff("d", running.visits[0].attempts[0].key)).files] == [
                "src/b"
            ]
            assert ((await history.diff("d")).files, git(lab.repo, "count-objects")) == ((), objects)
            tasks.cancel_scope.cancel()
        assert outline(await history.timeline("d")) == [("work", "interrupted", ["interrupted"])]
        await lab.resume()
        (attempt,) = (await history.timeline("d")).visits[0].attempts
        assert (attempt.outcome, attempt.exchanges[0].request.kind) == ("waiting", "intervention")
        await lab.cancel()
        assert outline(await history.timeline("d")) == [("work", "cancelled", ["abandoned"])]
        assert "+new" in (await history.diff("d", attempt.key)).files[0].patch


async def test_attempts_that_leave_no_mark_in_the_hosts_log_are_there_too(lab):
    lab.given(
        """
        steps:
          one: {role: reviewer, prompt: p, max_visits: 1, next: two}
          two: {run: "true", next: one}
        """,
        "one: [{result: {summary: s}}]",
    )
    await lab.run(repo=None)
    timeline = await read(lab)
    assert outline(timeline) == [
        ("one", "committed", ["accepted"]),
        ("two", "committed", ["accepted"]),
        ("one", "exhausted", []),
    ]
    assert timeline.visits[1].started_at == timeline.visits[0].ended_at


async def test_a_failed_setup_is_told_as_such(lab):
    await lab.given("setup: [exit 3]\nsteps: {work: {run: 'true', next: success}}").run(repo=None)
    timeline = await read(lab)
    assert outline(timeline) == [("setup", "failure", ["rejected"]), ("work", "failure", [])]
    assert timeline.visits[0].attempts[0].programs[0].exit_code == 3


async def test_artifacts_have_every_version_and_a_fork_has_those_it_inherits(lab):
    lab.given(
        """
        artifacts: {spec: {path: src/spec.md, states: [working]}}
        steps:
          draft: {role: engineer, prompt: p, produces: {spec: working}, next: amend}
          amend: {role: engineer, prompt: p, produces: {spec: working}, next: success}
        """,
        """
        draft: [{write: {src/spec.md: one, src/b: b}, result: {summary: s}}]
        amend: [{write: {src/spec.md: two}, result: {summary: s}}]
        """,
    )
    await lab.run()
    async with lab.open() as system:
        history, fork = system.history, await system.fork("d", "amend", id="f")
        assert (await history.row("f")).step == "amend"
        await system.runner.execute(fork)
        for id in ("d", "f"):
            versions = [(each.step, each.version.number, each.version.text) for each in await history.artifacts(id)]
            assert versions == [("draft", 1, "one"), ("amend", 2, "two")]
        draft, amend = (await history.timeline("f")).visits
        assert (draft.inherited, amend.inherited) == (True, False)
        diffs = await history.diffs("f", [None, draft.key, amend.key], limit=0)
    assert [len(diff.files) for diff in diffs] == [2, 2, 1]


@pytest.mark.slow
async def test_a_revision_stands_still_until_something_changes_or_the_owner_dies(lab):
    latch = lab.latch()
    lab.given(f"steps: {{work: {{run: '{latch.hold}', next: success}}}}")
    async with lab.open() as system:
        history = system.history
        empty = await history.revision()
        assert await history.revision() == empty
        driver = lab.start(*lab.run_arguments())
        await history.changed(empty)
        await latch.reached()
        home, own = await history.revision(), await history.revision("d")
        await lab.given("steps: {only: {end: success}}").run(id="other", repo=None)
        assert (await history.revision() != home, await history.revision("d")) == (True, own)
        home = await history.revision()
        driver.kill()
        driver.wait()
        latch.release()
        assert (await history.revision() != home, await history.revision("d") != own) == (True, True)
        assert (await history.row("d")).status == "interrupted"


async def test_an_operators_channels_take_nothing_that_could_advance_a_delivery(lab):
    async with lab.given("steps: {only: {end: success}}").open() as system:
        manifest = (await lab.admit(system)).manifest
        refused = await refusal(system.history._owners.custody.call(FindSave("d", manifest, "/1.only/1")))
    assert refused.code == "wrong_channel"


async def test_edits_by_hand_are_asked_about_in_the_visit_and_belong_to_no_step(lab):
    report = await lab.given("steps: {ok: {wait: Go, result: string, next: success}}").run()
    write(lab.home / report.worktree, {"src/mine": "mine"})
    await lab.resume("yes")
    await lab.resume({"recover": "continue"})
    async with lab.open() as system:
        (visit,) = (await system.history.timeline("d")).visits
        assert [file.path for file in (await system.history.diff("d")).files] == ["src/mine"]
    assert ([each.request.kind for each in visit.exchanges], visit.changed_files) == (["wait", "intervention"], False)
