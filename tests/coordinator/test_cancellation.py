import shutil

import anyio
import pytest

from tests.support.lab import is_alive, refusal
from tests.support.repos import write

pytestmark = pytest.mark.anyio


def busy(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          first: {{run: 'touch src/first', write: ["src/**"], next: busy}}
          busy: {{run: 'touch src/half; {latch.hold}', write: ["src/**"], next: never, on: {{cancelled: tidy}}}}
          never: {{run: '{lab.effect}', next: success}}
          tidy: {{run: '{lab.effect}; ls src', next: cancelled}}
        """
    )
    return latch


async def cancel_unnoticed(lab, latch):
    await latch.reached()
    lab.rows("inbox", "INSERT INTO mail (delivery, request, answer) VALUES ('d', '', CAST('{}' AS BLOB))")
    await anyio.to_thread.run_sync(latch.release)


@pytest.mark.parametrize("owner", ["this runner", "another runner", "nobody"])
async def test_invariant_10_after_a_cancellation_only_declared_clean_up_starts(lab, owner):
    latch, reports = busy(lab), []

    async def execute():
        reports.append(await system.runner.execute(await lab.admit(system)))

    if owner == "nobody":
        pid = await lab.interrupt_at(latch)
        report = await lab.cancel()
    else:
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(execute)
            pid = await latch.reached()
            report = await (system.runner.cancel("d") if owner == "this runner" else lab.cancel())
            assert not is_alive(pid)
        assert reports == [report]
    assert (report.status, report.path, lab.effects()) == ("cancelled", ["first", "tidy"], ["tidy"])
    assert report.results["tidy"]["output"].split() == ["a.py", "first"]
    assert (report.publication.state, lab.changed(*lab.kept())) == ("withheld", ["src/first", "src/half"])
    assert await lab.resume() == await lab.cancel() == report


async def test_invariant_10_a_result_that_comes_after_a_cancellation_does_not_overwrite_it(lab, monkeypatch):
    monkeypatch.setattr("jumar_actors.kernel.clock.poll_interval", lambda: 3600)
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          a: {{run: 'touch src/b; {latch.hold}', write: ["src/**"], next: success}}
        """
    )

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cancel_unnoticed, lab, latch)
        report = await lab.run()
    assert (report.status, report.publication.state) == ("cancelled", "withheld")


@pytest.mark.parametrize(
    "following", ["run: [sh, mark]", "role: engineer, prompt: p", "end: success, gates: [sh mark]"]
)
async def test_invariant_10_no_program_starts_after_a_cancellation_that_its_owner_has_not_yet_heard_of(
    lab, monkeypatch, following
):
    monkeypatch.setattr("jumar_actors.kernel.clock.poll_interval", lambda: 3600)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-dummy-0123456789")
    # Only in the worktree, since admission also starts the agent's program, to ask for its version.
    marking = f"test ! -e README.md || echo started >> {lab.folder}/effects"
    latch, mark = lab.latch(), write(lab.folder, {"mark": marking}) / "mark"
    write(lab.home, {"jumar.toml": f'[providers.dsh]\nbase_url = "http://127.0.0.1:9"\ncommand = ["sh", "{mark}"]'})
    following = following.replace("mark", str(mark)) + ("" if "end:" in following else ", next: success")
    lab.given(
        f"""
        steps:
          a: {{run: '{latch.hold}', next: b}}
          b: {{{following}, on: {{cancelled: tidy}}}}
          tidy: {{run: '{lab.effect}', next: cancelled}}
        """
    )

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cancel_unnoticed, lab, latch)
        report = await lab.run(agent="dsh:model")
    assert (report.status, report.path, lab.effects()) == ("cancelled", ["a", "tidy"], ["tidy"])


@pytest.mark.parametrize("state", ["ready", "waiting", "intervention", "worktree gone", "success"])
async def test_cancel_works_in_any_state(lab, state):
    if state == "intervention":
        await lab.interrupt_at(busy(lab))
    else:
        lab.given("steps: {ok: {wait: Ship, next: success}}")
    async with lab.open() as system:
        activation = await lab.admit(system)
        report = await (system.runner.inspect("d") if state == "ready" else system.runner.execute(activation))
        if state == "worktree gone":
            shutil.rmtree(report.worktree)
        if state == "success":
            await lab.resume({"approved": True})
        report = await system.runner.cancel("d")
        assert (report.status, report.pending) == ("success" if state == "success" else "cancelled", [])
        assert (await refusal(system.answer("d", {"approved": False}))).code == "nothing_pending"
    assert list((lab.home / "worktrees").iterdir()) == []


async def test_a_cancellation_withdraws_a_bridges_call(lab):
    async def cancel_meanwhile(request):
        tasks.start_soon(lab.cancel)
        await anyio.sleep_forever()

    async with anyio.create_task_group() as tasks:
        report = await lab.given("steps: {ok: {wait: Ship, next: success}}").run(on_wait=cancel_meanwhile)
    assert report.status == "cancelled"


async def test_sub_workflows_clean_up_from_the_inside_out_and_are_rolled_back(lab):
    inner = f"""
    steps:
      make: {{run: 'touch src/inner', write: ["src/**"], next: ok}}
      ok: {{wait: Ship, next: success, on: {{cancelled: inner_tidy}}}}
      inner_tidy: {{run: '{lab.effect}', next: cancelled}}
    """
    outer = f"""
    steps:
      inner: {{workflow: inner.yaml, next: success, on: {{cancelled: outer_tidy}}}}
      outer_tidy: {{run: '{lab.effect}', next: cancelled}}
    """
    await lab.given(outer, files={"inner.yaml": inner}).run()
    report = await lab.cancel()
    assert (report.status, lab.effects()) == ("cancelled", ["inner_tidy", "outer_tidy"])
    assert lab.changed(report.publication.commit) == []
