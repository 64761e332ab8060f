"""A host that leaves, and callers that give up."""

import asyncio

import anyio
import pytest

from jumar.admission.records import Records
from tests.support.lab import once, refusal
from tests.support.repos import git

pytestmark = [pytest.mark.anyio, once]

TWO = "steps: {a: {role: reviewer, prompt: p, next: %s}, b: {role: reviewer, prompt: p, next: success}}"
REPLIES = "{a: [{%s: 10m, result: {summary: A}}], b: [{sleep: 10m, result: {summary: B}}]}"


def leave_after_a_minute(lab, drain, by_cancelling=False, **options):
    """Gives how many minutes the exit took, and the report."""

    async def main():
        with anyio.CancelScope() as scope:
            async with lab.open(drive=True, drain=drain, **options) as system:
                await lab.admit(system, repo=None)
                await anyio.sleep(60)
                left = anyio.current_time()
                if by_cancelling:
                    scope.cancel()
                    await anyio.sleep_forever()
        async with lab.open() as system:
            return round((anyio.current_time() - left) / 60), await system.runner.inspect("d")

    return lab.virtually(main)


@pytest.mark.parametrize("by_cancelling", [False, True])
def test_a_drain_lets_the_running_step_end_and_starts_no_other(lab, by_cancelling):
    minutes, report = leave_after_a_minute(lab.given(TWO % "b", REPLIES % "sleep"), 3600, by_cancelling)
    assert (minutes, report.status, report.path, report.error) == (9, "interrupted", ["a"], None)
    assert [each.number for each in lab.agent_attempts()] == [1]

    async def next_start():
        async with lab.open(drive=True) as system:
            return await system.wait("d")

    assert lab.virtually(next_start).path == ["a", "b"]


def test_a_delivery_whose_last_step_ends_in_the_drain_settles(lab):
    lab.given("steps: {a: {role: reviewer, prompt: p, next: success}}", "a: [{sleep: 10m, result: {summary: A}}]")
    assert leave_after_a_minute(lab, 3600)[1].status == "success"


def test_a_step_that_outlasts_the_drain_is_interrupted(lab):
    minutes, report = leave_after_a_minute(lab.given(TWO % "b", REPLIES % "sleep"), 180)
    assert (minutes, report.status, report.path) == (3, "interrupted", [])


def test_a_pause_holds_up_no_drain(lab):
    assert leave_after_a_minute(lab.given(TWO % "b", REPLIES % "limit"), 3600)[0] == 0


def test_a_bridge_that_waits_for_a_person_holds_up_no_drain(lab):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    minutes, report = leave_after_a_minute(lab, 3600, on_wait=lambda _: anyio.sleep_forever())
    assert (minutes, report.status) == (0, "waiting")


@pytest.mark.parametrize("drain", [-1, "25s", None, float("nan")])
async def test_a_drain_that_is_no_number_of_seconds_is_refused(lab, drain):
    assert (await refusal(lab.open(drain=drain).__aenter__())).code == "invalid_config"


async def test_invariant_10_a_cancellation_is_completed_though_its_caller_gives_up(lab):
    await lab.given("steps: {ok: {wait: Ship, next: success}}").run(repo=None)
    async with lab.open() as system:
        with anyio.CancelScope() as scope:
            scope.cancel()
            await system.runner.cancel("d")
        assert scope.cancelled_caught
        while (await system.runner.inspect("d")).status != "cancelled":
            await anyio.sleep(0.01)


def when_stored(monkeypatch, action):
    add = Records.add

    async def add_then_act(*arguments):
        is_added = await add(*arguments)
        action()
        return is_added

    monkeypatch.setattr(Records, "add", add_then_act)


@pytest.mark.parametrize("has_repo", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_cancelled_admit_leaves_nothing(lab, monkeypatch, has_repo):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    async with lab.open() as system:
        with anyio.CancelScope() as scope:
            when_stored(monkeypatch, scope.cancel)
            await lab.admit(system, id=None, repo=lab.repo if has_repo else None)
        assert (scope.cancelled_caught, await system.list()) == (True, [])
    assert (git(lab.repo, "for-each-ref", "refs/jumar"), list(lab.home.glob("worktrees/*"))) == ("", [])


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_admit_that_asyncio_cancels_leaves_nothing(lab, monkeypatch, anyio_backend):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    async with lab.open() as system:
        task = asyncio.create_task(lab.admit(system, id=None, repo=None))
        when_stored(monkeypatch, task.cancel)
        await asyncio.wait([task])
        assert (task.cancelled(), await system.list()) == (True, [])
