import signal
import subprocess
import sys

import anyio
import pytest

from tests.support.lab import finish, is_alive
from tests.support.model_server import ModelServer
from tests.support.web import asks, rests_at

ASK = "steps:\n  ask: {wait: Go on, next: work}\n"


@pytest.mark.anyio
@pytest.mark.parametrize("engine", ["langgraph", "native"])
@pytest.mark.slow
async def test_an_answer_carries_the_run_on_with_its_own_engine(lab, served):
    await lab.given(f"{ASK}  work: {{run: '{lab.effect}', next: success}}").run()
    request = asks(served.until(asks))[0]["request"]
    assert served.answer({"approved": "perhaps"}).refusal == (400, "invalid_answer")
    assert served.order("answer", request="earlier", value={"approved": True}).refusal == (404, "unknown_request")
    assert served.answer({"approved": True}).status == 202
    assert served.until(rests_at("success"))["trouble"] is None
    assert served.order("answer", request=request, value={"approved": False}).refusal == (409, "already_answered")
    assert served.order("answer", request=request, value={"approved": True}).status == 202
    served.until(rests_at("success"))
    assert lab.effects() == ["work"]


@pytest.mark.anyio
async def test_a_live_owner_picks_the_answer_up_and_is_not_displaced(lab, served):
    latch = lab.latch()
    lab.given(f"{ASK}  work: {{run: '{latch.hold}', next: success}}")
    is_asked = anyio.Event()

    async def never_answer(_):
        is_asked.set()
        await anyio.sleep_forever()

    async def person():
        await is_asked.wait()
        assert served.answer({"approved": True}).status == 202
        await latch.reached()
        served.until(rests_at("running"))
        assert served.order("resume").refusal == (409, "busy")
        latch.release()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(person)
        assert (await lab.run(on_wait=never_answer)).status == "success"
    assert served.until(rests_at("success"))["trouble"] is None


@pytest.mark.slow
def test_an_answer_that_its_owner_never_takes_is_carried_on_here(lab, served):
    """The owner is paused while it holds the question, and dies before it has looked at the inbox."""
    lab.given(f"{ASK}  work: {{run: '{lab.effect}', next: success}}")
    with start_owner(lab) as owner:
        owner.stdout.readline()
        owner.send_signal(signal.SIGSTOP)
        served.answer({"approved": True})
        served.until(rests_at("running"))
        owner.kill()
    served.until(rests_at("success"))
    assert lab.effects() == ["work"]


def start_owner(lab):
    program = f"""
import anyio, jumar
async def hold(_):
    print(flush=True)
    await anyio.sleep_forever()
async def main():
    async with jumar.open(jumar.Config(engine="native"), on_wait=hold) as system:
        await system.runner.execute(await system.admit(jumar.load_workflow({str(lab.package)!r}), repo=None, id="d"))
anyio.run(main)
"""
    return subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE)


@pytest.mark.anyio
async def test_stopping_the_server_leaves_its_run_interrupted_and_resumable(lab, served):
    latch = lab.latch()
    await lab.given(f"{ASK}  work: {{run: '{latch.hold_once}', recovery: restart, next: success}}").run()
    served.answer({"approved": True})
    pid = latch.wait()
    assert "jumar resume d" in served.stop(signal.SIGINT)
    assert not is_alive(pid)
    async with lab.open() as system:
        assert (await system.runner.inspect("d")).status == "interrupted"
    assert (await lab.resume()).status == "success"


@pytest.mark.anyio
async def test_a_killed_owner_is_seen_and_its_intervention_is_resolved(lab, served):
    latch = lab.latch()
    lab.given(f"steps:\n  work: {{run: '{lab.effect}; {latch.hold}', result: {{rows: integer}}, next: success}}")
    owner = lab.start(*lab.run_arguments())
    latch.wait()
    served.until(rests_at("running"))
    owner.kill()
    served.until(rests_at("interrupted"))
    assert served.order("resume").status == 202
    served.until(rests_at("intervention"))
    assert served.answer({"recover": "done"}).refusal == (400, "invalid_answer")
    assert served.answer({"recover": "done", "result": {"rows": 7}}).status == 202
    served.until(rests_at("success"))
    assert ((await lab.resume()).results["work"]["rows"], lab.effects()) == (7, ["work"])


def test_cancel_stops_a_run_that_another_process_drives(lab, served):
    latch = lab.latch()
    owner = lab.given(f"steps:\n  work: {{run: '{latch.hold}', next: success}}").start(*lab.run_arguments())
    pid = latch.wait()
    assert served.order("cancel").status == 202
    served.until(rests_at("cancelled"))
    assert (is_alive(pid), finish(owner)[0]) == (False, 6)


@pytest.mark.anyio
async def test_the_error_of_a_background_resume_is_told_until_someone_gets_further(lab, served, monkeypatch):
    """The server's environment lacks the key that the agent needs."""
    monkeypatch.setenv("DEEPSEEK_API_KEY", "only-in-this-process")
    lab.given(f"{ASK}  work: {{role: engineer, prompt: Build., next: success}}")
    with ModelServer() as model:
        lab.home.joinpath("jumar.toml").write_text(f'[providers.dsh]\nbase_url = "{model.url}"\n')
        async with lab.open() as system:
            await lab.admit(system, agent="dsh:model")
        assert served.order("resume").status == 202
        assert "DEEPSEEK_API_KEY" in served.until(lambda view: view["trouble"])["trouble"]["message"]
        await lab.resume()
        assert served.until(rests_at("waiting"))["trouble"] is None
