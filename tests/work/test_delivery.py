import anyio
import pytest

import jumar
from tests.support.repos import git
from tests.work.rig import brief, kinds, once, refused, until, write_workflow

pytestmark = pytest.mark.anyio
CAN_GO_ON = ("active", None, True, "observed")


def load(tmp_path, steps):
    (tmp_path / "other.yaml").write_text(f"format: 1\nname: other\nsteps: {steps}\n")
    return jumar.load_workflow(tmp_path / "other.yaml")


async def test_a_delivery_that_waits_is_active_and_stays_one_execution(system, core, tmp_path, repo):
    await system.admit(jumar.load_workflow(write_workflow(tmp_path)), repo=repo, id="d1")
    waiting = await core.start("login", "delivery", {"id": "d1"})
    assert (brief(waiting), waiting.detail) == (
        CAN_GO_ON,
        "waiting at approve: it needs you first, see jumar status d1",
    )
    assert waiting.inputs[0].uri == repo.as_uri()
    with refused("invalid_request", "system.answer"):
        await core.resume(waiting.id, {"value": True})
    await system.answer("d1", {"approved": True})
    done = await core.resume(waiting.id)
    assert (done.id, brief(done)) == (waiting.id, ("terminal", "succeeded", False, "observed"))
    assert [ref.native_id for ref in done.outputs] == [git(repo, "rev-parse", "jumar/d1")]
    assert (await core.start("login", "delivery", {"id": "d1"})).ended_at == done.ended_at
    assert (await kinds(core)).count("execution_terminal") == 1
    assert (await core.get("login")).state == "open"


@once
async def test_each_end_has_its_outcome(system, core, tmp_path):
    for end, outcome, detail in [("failure", "failed", "why"), ("incomplete", "failed", "incomplete: why")]:
        activation = await system.admit(load(tmp_path, f"{{only: {{end: {end}, reason: why}}}}"), repo=None)
        ended = await core.start("login", "delivery", {"id": activation.delivery})
        assert (ended.projection.outcome, ended.detail, ended.outputs) == (outcome, detail, ())
    with refused("unknown_delivery"):
        await core.attach("login", "delivery", {"id": "nothing"})


@once
async def test_a_failed_delivery_has_made_a_result_only_if_a_step_committed_one(system, core, tmp_path, repo):
    async def outputs(activation):
        ended = await core.start("login", "delivery", {"id": activation.delivery})
        assert ended.projection.outcome == "failed"
        return [git(repo, "show", f"{ref.native_id}:a") for ref in ended.outputs]

    assert await outputs(await system.admit(load(tmp_path, "{stop: {end: failure}}"), repo=repo)) == []
    steps = "{edit: {run: echo made > a, write: [a], next: stop}, stop: {end: failure}}"
    assert await outputs(await system.admit(load(tmp_path, steps), repo=repo, id="d1")) == ["made"]
    assert await outputs(await system.fork("d1", "stop")) == []
    (repo / "a").write_text("mine")
    assert await outputs(await system.admit(load(tmp_path, "{stop: {end: failure}}"), repo=repo, in_place=True)) == []


async def test_a_running_delivery_cannot_be_resumed_and_can_be_cancelled(system, core, tmp_path):
    await system.admit(
        load(
            tmp_path,
            "{only: {run: touch $READY; sleep 600, env: {READY: " + str(tmp_path / "ready") + "}, next: success}}",
        ),
        repo=None,
        id="d1",
    )
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(core.start, "login", "delivery", {"id": "d1"})
        await until(anyio.Path(tmp_path / "ready").exists)
        with refused("not_resumable", "running"):
            await core.resume("login.1")
        assert (await core.cancel("login.1")).projection.outcome == "cancelled"
