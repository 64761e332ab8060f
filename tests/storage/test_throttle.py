import anyio
import pytest

import jumar
from jumar_actors.storage import store, throttle
from tests.support.lab import once

pytestmark = [pytest.mark.anyio, once]


@pytest.mark.slow
async def test_overload_queues_in_bounded_batches_and_drops_nothing(lab, monkeypatch):
    sizes, commit, statuses = [], store.commit_batch, []
    monkeypatch.setattr(store, "commit_batch", lambda writes, *more: sizes.append(len(writes)) or commit(writes, *more))
    monkeypatch.setattr(throttle, "BACKLOG", 4)
    lab.given("steps: {a: {role: reviewer, prompt: p, next: success}}", "a: [{result: {summary: s}}]")
    workflow = jumar.load_workflow(lab.package)

    async def run():
        activation = await system.admit(workflow, repo=None, agent=f"script:{lab.script}")
        statuses.append((await system.runner.execute(activation)).status)

    async with lab.open(on_event=None) as system, anyio.create_task_group() as tasks:
        await run()
        for _ in range(199):
            tasks.start_soon(run)
    assert (statuses, max(sizes) < 100) == (["success"] * 200, True)


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
def test_deliveries_that_wait_for_their_agents_hold_nobody_up(lab, anyio_backend):
    lab.given("steps: {a: {role: reviewer, prompt: p, next: success}}", "a: [{sleep: 1h, result: {summary: s}}]")
    workflow = jumar.load_workflow(lab.package)

    async def main():
        async def run():
            await system.runner.execute(await system.admit(workflow, repo=None, agent=f"script:{lab.script}"))

        began = anyio.current_time()
        async with lab.open(on_event=None) as system, anyio.create_task_group() as tasks:
            for _ in range(3 * throttle.BACKLOG):
                tasks.start_soon(run)
        return (anyio.current_time() - began) // 3600

    assert lab.virtually(main) == 1
