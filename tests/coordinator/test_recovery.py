"""What happens to work whose end is unknown, and to a worktree that changed while nothing ran."""

import shutil
from pathlib import Path

import anyio
import anyio.lowlevel
import pytest

from jumar_actors.system import reaper
from tests.support.lab import is_alive, refusal
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


def deploying(lab, more=""):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          build: {{run: '{lab.effect}', next: deploy}}
          deploy:
            run: '{lab.effect}; echo line >> src/half; {latch.hold_once}; echo ''{{"url": "ran"}}'''
            write: ["src/**"]
            result: {{url: string}}
            next: success
            {more}
        """
    )
    return latch


async def test_invariant_8_a_command_whose_end_is_unknown_is_never_repeated_blindly(lab):
    pid = await lab.interrupt_at(deploying(lab))
    async with lab.open() as system:
        assert ((await system.runner.inspect("d")).status, is_alive(pid)) == ("interrupted", False)
    report = await lab.resume()
    assert await lab.resume() == report
    (pending,) = report.pending
    assert (report.status, pending.kind, lab.effects()) == ("intervention", "intervention", ["build", "deploy"])
    for said in (
        "Known:",
        "Not known:",
        "system.answer('d', {'recover': 'restart'}",
        "{'recover': 'done', 'result': JSON}",
    ):
        assert said in pending.prompt
    assert "--" not in pending.prompt.partition("Choose one:")[2]
    assert (await refusal(lab.resume({"recover": "continue"}))).code == "invalid_answer"
    assert (await lab.resume({"recover": "restart"})).status == "success"
    assert (lab.effects(), lab.file("src/half")) == (["build", "deploy", "deploy"], "line")


async def test_invariant_8_a_persons_done_is_checked_as_any_other_result(lab):
    await lab.interrupt_at(deploying(lab, "gates: [[grep, -q, by hand]]"))
    await lab.resume()
    for wrong in ({"recover": "done"}, {"recover": "done", "result": {"url": 3}}):
        assert (await refusal(lab.resume(wrong))).code == "invalid_answer"

    async def rule(request):
        return {"recover": "done", "result": {"url": "by hand"}}

    report = await lab.resume(on_intervention=rule)
    assert (report.status, report.results["deploy"]["url"]) == ("success", "by hand")
    assert (lab.effects(), lab.file("src/half")) == (["build", "deploy"], "line")


@pytest.mark.parametrize(
    ("url", "stray", "code"), [("other", "src/mine", "gate_failed"), ("by hand", "x", "out_of_scope")]
)
async def test_invariant_8_a_persons_done_passes_neither_a_gate_nor_the_scope(lab, url, stray, code):
    await lab.interrupt_at(deploying(lab, "gates: [[grep, -q, by hand]]"))
    write(Path((await lab.resume()).worktree), {stray: "m"})
    report = await lab.resume({"recover": "done", "result": {"url": url}})
    assert (report.status, report.error.code, report.path) == ("failure", code, ["build"])
    assert (lab.changed(report.publication.commit), lab.file(stray, *lab.kept())) == ([], "m")


@pytest.mark.parametrize(("store", "status"), [("custody", "interrupted"), ("host", "intervention")])
async def test_invariant_8_a_checkpoint_and_a_savepoint_never_stand_in_for_each_other(lab, store, status):
    lab.given(
        f"""
        steps:
          start: {{wait: w, next: change}}
          change: {{run: '{lab.effect}; touch src/b', write: [src], next: ok}}
          ok: {{wait: w, next: ship}}
          ship: {{run: '{lab.effect}', next: success}}
        """
    )
    await lab.run()
    earlier = (lab.home / f"{store}.db").read_bytes()
    await lab.resume({"approved": True})
    (lab.home / f"{store}.db").write_bytes(earlier)
    report = await (lab.resume({"approved": True}) if store == "custody" else lab.resume())
    assert (report.status, lab.effects(), Path(report.worktree, "src/b").exists()) == (status, ["change"], True)


async def test_invariant_8_a_declared_restart_begins_at_the_savepoint_and_costs_no_attempt(lab):
    await lab.interrupt_at(deploying(lab, "recovery: restart"))
    assert (await lab.resume()).path == ["build", "deploy"]
    assert (lab.effects(), lab.file("src/half")) == (["build", "deploy", "deploy"], "line")


async def test_an_order_given_in_advance_overrules_a_declared_restart(lab):
    await lab.interrupt_at(deploying(lab, "recovery: restart"))
    report = await lab.resume({"recover": "done", "result": {"url": "u"}})
    assert (report.status, lab.effects()) == ("success", ["build", "deploy"])


async def test_an_order_given_in_advance_does_not_cover_a_crash_that_comes_after_it(lab):
    latch = lab.latch()
    lab.given(f"steps: {{deploy: {{run: '{lab.effect}; {latch.hold_once}', next: success}}}}")
    async with lab.open(max_commands=1) as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system, id="ahead"))
        await latch.reached()
        tasks.start_soon(system.runner.execute, await lab.admit(system))
        while (await system.runner.inspect("d")).status == "ready":
            await anyio.lowlevel.checkpoint()
        tasks.cancel_scope.cancel()  # while it is in line for the one slot, so that nothing of it is cut short
    (lab.folder / "latch.passed").rmdir()

    async def crash():
        await latch.reached()
        system.supervisor.kill("host")

    async with lab.open() as system, anyio.create_task_group() as tasks:
        await system.answer("d", {"recover": "restart"})
        tasks.start_soon(crash)
        report = await system.runner.execute(await system.activation("d"))
    assert (report.status, lab.effects()) == ("intervention", ["deploy", "deploy"])  # one is that of `ahead`


async def test_an_order_given_in_advance_does_not_cover_a_later_step(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          check: {{run: 'true', recovery: restart, gates: ['{latch.hold_once}'], next: wreck}}
          wreck: {{run: '{lab.effect}; rm -rf "$PWD"', next: success}}
        """
    )
    await lab.interrupt_at(latch)
    report = await lab.resume({"recover": "restart"})
    assert (report.status, lab.effects()) == ("intervention", ["wreck"])


@pytest.mark.parametrize(
    ("recovery", "order", "runs"), [("restart", None, 1), ("intervene", "continue", 1), ("intervene", "restart", 2)]
)
async def test_invariant_8_a_journalled_result_is_not_earned_again_when_its_gate_is_cut_short(
    lab, recovery, order, runs
):
    latch = lab.latch()
    lab.given(
        f"steps: {{a: {{run: '{lab.effect}', recovery: {recovery}, gates: ['{latch.hold_once}'], next: success}}}}"
    )
    await lab.interrupt_at(latch)
    report = await lab.resume()
    if order:
        assert "Gate" in report.pending[0].prompt
        report = await lab.resume({"recover": order})
    assert (report.status, len(lab.effects())) == ("success", runs)


@pytest.mark.parametrize(
    ("recovery", "order", "summary", "files"),
    [
        ("continue", None, "first", ["src/1"]),
        ("restart", None, "second", ["src/2"]),
        ("intervene", {"recover": "continue"}, "first", ["src/1"]),
        ("intervene", {"recover": "done", "result": {"summary": "mine"}}, "mine", ["src/1"]),
    ],
)
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
def test_invariant_8_an_agent_recovers_as_declared(lab, anyio_backend, recovery, order, summary, files):
    lab.given(
        f"steps: {{a: {{role: engineer, prompt: p, recovery: {recovery}, next: success}}}}",
        "a: [{write: {src/1: a}, sleep: 1h, result: {summary: first}}, {write: {src/2: a}, result: {summary: second}}]",
    )

    async def main():
        with anyio.move_on_after(60):
            await lab.run()
        report = await lab.resume()
        return await lab.resume(order) if order else report

    assert (lab.virtually(main).results["a"]["summary"], lab.changed()) == (summary, files)


@pytest.mark.parametrize(("order", "runs"), [("restart", 2), ("done", 1)])
async def test_a_setup_that_was_cut_short_needs_a_ruling(lab, order, runs):
    latch = lab.latch()
    lab.given(f"setup: ['{lab.effect}; {latch.hold_once}']\nsteps: {{a: {{end: success}}}}")
    await lab.interrupt_at(latch)
    assert (await lab.resume()).status == "intervention"
    assert ((await lab.resume({"recover": order})).status, len(lab.effects())) == ("success", runs)


PAUSED = """
setup: ['%s']
steps:
  work: {role: engineer, prompt: p, next: ok}
  ok: {wait: Ship, next: check}
  check: {run: [cat, src/b], next: success}
"""
WORK = "work: [{write: {src/b: agent}, result: {summary: s}}]"


@pytest.mark.parametrize(("order", "published"), [("continue", "person"), ("restart", "agent")])
async def test_invariant_12_edits_found_after_a_wait_are_an_intervention_and_are_never_lost(lab, order, published):
    waiting = await lab.given(PAUSED % "true", WORK).run()
    write(Path(waiting.worktree), {"src/b": "person"})
    report = await lab.resume({"approved": True})
    assert (report.status, "src/b" in report.pending[0].prompt) == ("intervention", True)
    assert (await lab.resume({"recover": order})).status == "success"
    assert lab.file("src/b") == published
    assert [lab.file("src/b", ref) for ref in lab.kept()] == ["person"] * (order == "restart")


@pytest.mark.parametrize(("order", "files"), [("continue", ["src/1", "src/mine"]), ("restart", ["src/2"])])
async def test_invariant_12_edits_found_after_a_question_are_an_intervention(lab, order, files):
    lab.given(
        "steps: {a: {role: engineer, prompt: p, ask: true, next: success}}",
        "a: [{write: {src/1: a}, ask: Which, result: {summary: s}}, {write: {src/2: a}, result: {summary: s}}]",
    )
    write(Path((await lab.run()).worktree), {"src/mine": "m"})
    assert (await lab.resume("this")).status == "intervention"
    assert ((await lab.resume({"recover": order})).status, lab.changed()) == ("success", files)


async def test_a_deleted_worktree_is_an_intervention_and_is_made_anew_with_its_setup(lab):
    shutil.rmtree((await lab.given(PAUSED % lab.effect, WORK).run()).worktree)
    assert "is gone" in (await lab.resume({"approved": True})).pending[0].prompt
    report = await lab.resume({"recover": "restart"})
    assert (report.results["check"]["output"], lab.effects()) == ("agent", ["setup", "setup"])


async def test_invariant_9_a_process_whose_death_cannot_be_proven_is_an_intervention(lab, monkeypatch):
    lab.given("steps: {a: {run: 'sleep 600 & echo $!', next: success}}")
    with monkeypatch.context() as patched:
        patched.setattr(reaper, "_signal", lambda *_: None)
        patched.setattr(reaper, "DEATH_TIMEOUT", 0.1)
        report = await lab.run()
        assert (report.status, report.path) == ("intervention", [])
        pid = int(report.pending[0].prompt.partition("kill -9 ")[2].split()[0])
        assert (await lab.cancel()).status == "intervention"
    assert ((await lab.cancel()).status, is_alive(pid)) == ("cancelled", False)


async def test_invariant_8_an_uncertain_restore_is_an_intervention_and_no_failure(lab):
    lock = lab.repo / ".git/index.lock"
    lab.given(f"steps: {{a: {{run: 'touch stray; git add stray; touch {lock}', next: success}}}}")
    report = await lab.run(in_place=True)
    assert (report.status, "{'recover': 'continue'}" in report.pending[0].prompt) == ("intervention", True)
    lock.unlink()
    assert (await lab.resume({"recover": "continue"})).error.code == "out_of_scope"
    assert git(lab.repo, "status", "--porcelain") == ""


@pytest.mark.parametrize("order", ["cancel", "continue", "restart"])
async def test_invariant_12_in_place_commits_made_after_an_interruption_move_only_on_an_order(lab, order):
    await lab.interrupt_at(deploying(lab, "recovery: restart"), in_place=True)
    git(write(lab.repo, {"src/mine": "m"}), "add", "src/mine")
    git(lab.repo, "commit", "-qm", "Mine")
    if order == "cancel":
        assert ((await lab.cancel()).status, (lab.repo / "src/mine").exists()) == ("cancelled", True)
    else:
        assert "whether you moved it" in (await lab.resume()).pending[0].prompt
        if order == "continue":  # HEAD stays, and then the declared restart asks about the files
            assert "whether you changed them" in (await lab.resume({"recover": order})).pending[0].prompt
        assert (await lab.resume({"recover": order})).status == "success"
    assert git(lab.repo, "log", "-1", "--format=%s") == ("Start" if order == "restart" else "Mine")


async def test_invariant_12_in_place_a_commit_made_during_a_wait_is_never_rewound(lab):
    await lab.given("steps: {a: {wait: w, next: b}, b: {wait: w, next: success}}").run(in_place=True)
    await lab.resume({"approved": True})
    git(write(lab.repo, {"src/a.py": "mine"}), "commit", "-qam", "Mine")
    await lab.resume({"approved": True})
    assert (await lab.resume({"recover": "restart"})).status == "success"
    assert git(lab.repo, "log", "-1", "--format=%s") == "Mine"


async def test_a_worktree_that_is_deleted_during_a_steps_last_try_is_an_intervention(lab):
    remove = f'mkdir {lab.folder}/once && rm -rf "$PWD" || touch src/made'
    lab.given(f"steps: {{a: {{run: '{remove}', write: ['src/**'], next: success}}}}")
    assert "is gone" in (await lab.run()).pending[0].prompt
    assert ((await lab.resume({"recover": "restart"})).status, lab.changed()) == ("success", ["src/made"])


async def test_a_custody_store_that_is_behind_is_not_mended_by_resuming(lab):
    lab.given(
        """
        steps:
          start: {wait: Start, next: build}
          build: {run: 'echo one > src/one', write: ["src/**"], next: ship}
          ship: {wait: Ship, next: more}
          more: {run: 'echo two > src/two', write: ["src/**"], next: success}
        """
    )

    def put_back(facts):
        lab.rows("custody", "DELETE FROM facts")
        for fact in facts:
            lab.rows("custody", "INSERT INTO facts VALUES (?, ?, ?, ?)", *fact)

    await lab.run()
    older = lab.rows("custody", "SELECT * FROM facts")
    await lab.resume({"approved": True})
    newer = lab.rows("custody", "SELECT * FROM facts")
    put_back(older)
    for report in (await lab.resume({"approved": True}), await lab.resume()):
        assert (report.status, report.error.code) == ("interrupted", "unknown_savepoint")
        assert "system.resume" not in report.error.message
        assert "custody.db" in report.error.message
    put_back(newer)
    assert (await lab.resume()).status == "success"
    assert lab.changed() == ["src/one", "src/two"]
