"""Questions, kept sessions, and each way in which an agent is stopped."""

import os
import shutil
import time

import anyio
import psutil
import pytest
import trio.testing

from tests.contract.agents import CLAUDE, KEY
from tests.contract.stage import PATIENCE, SUBMIT, one_step
from tests.support.model_server import TOKENS_PER_REPLY, Call, Hang
from tests.support.repos import write

KEPT = """\
roles:
  engineer: {prompt: "Ports so far: {{ steps.work.port }}.", write: ["src/**"]}
steps:
  work: {role: engineer, prompt: Do the task., ask: {max: 1}, result: {port: integer}, next: more}
  more: {role: engineer, prompt: Go on., session: keep, result: {names: {array: string}}, next: success}
"""


def test_invariant_7_an_answer_in_another_process_and_a_later_step_go_on_in_the_same_session(stage, agent, server):
    stage.given(KEPT)
    server.add(Call("ask_question", question="Which port?"), *[Hang()] * (agent.name == "acp"))
    [pending] = stage.json(*stage.run_arguments(), expect=3)["pending"]
    assert (pending["kind"], pending["prompt"]) == ("question", "Which port?") and not stage.processes()

    server.replies.clear()
    server.add(Call("submit_result", port=8080), "Done.", Call("submit_result", names=["a"]), "Done.")
    stage.cli("answer", "d", "Take 8080", expect=0)
    report = stage.json("resume", "d")
    assert report["results"] == {"work": {"port": 8080}, "more": {"names": ["a"]}}
    answered, later = server.requests[-4], server.requests[-2]
    assert "Do the task." in answered.conversation and "The answer: Take 8080" in answered.latest
    assert "The answer: Take 8080" in later.conversation and "Ports so far: 8080." in later.system + later.latest
    assert "names" in str(later.tools["submit_result"]) and "ask_question" not in later.tools
    assert report["usage"]["tokens"] == (5 * TOKENS_PER_REPLY if agent.counts_tokens else None)
    assert report["usage"]["cost"] == (pytest.approx(5 * 0.000105) if agent is CLAUDE else None)


def test_invariant_9_a_killed_owners_agent_is_reaped_then_continued(stage, agent, server):
    hang = Hang()
    write(stage.repo, {"key.log": KEY})
    stage.given(one_step())
    server.add(agent.shell("cat key.log; echo once >> src/count"), hang)
    owner = stage.start(*stage.run_arguments(), "--copy", "key.log")
    assert hang.reached.wait(PATIENCE)
    while not stage.files_holding(KEY, stage.home / "invocation/sessions", "*.jsonl"):
        time.sleep(0.05)  # Some programs write their session a moment late, and say nothing when they have.
    orphans = stage.processes()
    for orphan in orphans:
        orphan.suspend()  # So that it cannot leave by itself.
    owner.kill()
    owner.wait()
    assert orphans and stage.processes()

    survivors = []
    server.add(lambda _: survivors.extend(set(orphans) & set(stage.processes())) or SUBMIT[0], "Done.")
    assert stage.json("resume", "d")["status"] == "success" and not survivors
    resumed = server.requests[2]
    assert "You were interrupted" in resumed.latest and "Do the task." in resumed.latest
    assert "*" * len(KEY) in resumed.conversation and stage.file("src/count") == "once"
    assert len(stage.agent_attempts()) == 1


def test_an_agent_does_not_work_on_when_its_owner_is_killed(stage, server):
    hang = Hang()
    stage.given(one_step())
    server.add(hang)
    owner = stage.start(*stage.run_arguments())
    assert hang.reached.wait(PATIENCE)
    orphans = stage.processes()
    owner.kill()
    while stage.processes():
        psutil.wait_procs(orphans, timeout=0.1)
    assert orphans and len(server.requests) == 1


@pytest.mark.anyio
async def test_invariant_10_cancel_ends_all_that_the_agent_started(stage, agent, server):
    stage.given(one_step())
    server.add(agent.shell("echo x > src/a.py; setsid sleep 600 & echo > started.log; sleep 600"), Hang())
    async with stage.open() as system, anyio.create_task_group() as tasks:
        activation = await stage.admit(system)
        os.mkfifo(started := stage.worktree / "started.log")
        tasks.start_soon(system.runner.execute, activation)
        await anyio.to_thread.run_sync(started.read_text, abandon_on_cancel=True)
        assert stage.processes()
        assert (await system.runner.cancel("d")).status == "cancelled"
        assert not stage.processes()


def test_a_timeout_ends_a_program_that_waits_for_its_model(stage, server):
    hang, clock = Hang(), trio.testing.MockClock(rate=1)
    stage.given(one_step("timeout: 1h"))
    server.add(hang)

    async def let_an_hour_pass():
        await anyio.to_thread.run_sync(hang.reached.wait, PATIENCE)
        clock.jump(3600)

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(let_an_hour_pass)
            return await stage.run()

    report = anyio.run(main, backend="trio", backend_options={"clock": clock})
    assert (report.status, report.error.code) == ("failure", "timeout") and not stage.processes()


@pytest.mark.anyio
async def test_a_program_that_dies_is_rolled_back_and_tried_again(stage, server):
    def kill(_):
        for process in stage.processes():
            if process.ppid() == os.getpid():
                process.kill()
        return Hang()

    stage.given(one_step(attempts=2))
    server.add(stage.create("src/half.py", "x ="), kill, *SUBMIT)
    assert (await stage.run()).publication.state == "unchanged"
    assert "got signal 9" in server.requests[2].conversation


@pytest.mark.anyio
async def test_invariant_8_a_lost_session_is_not_begun_again(stage, server):
    stage.given(one_step("ask: true"))
    server.add(Call("ask_question", question="Which port?"), Hang())
    assert (await stage.run()).status == "waiting"
    shutil.rmtree(stage.home / "invocation/sessions")
    report = await stage.resume("8080")
    assert report.status == "intervention" and "cannot be resumed" in report.pending[0].prompt
