"""Invariant 17: an outage or a usage limit pauses an attempt, and costs it nothing. On virtual time."""

import itertools
import time
from pathlib import Path

import anyio
import pytest

import jumar
from jumar_actors.kernel import clock
from tests.support.lab import once
from tests.support.repos import write

HOUR = 3600
WORK = "steps: {work: {role: engineer, prompt: p, attempts: 1, next: success}}"
NIGHT = "work: [{write: {src/b: b}, outage: 10m, limit: 4h, result: {summary: s}}]"


def pauses(lab):
    return [event.paused for event in lab.events if event.kind == "paused"]


async def stop_after(lab, seconds, **options):
    """Gives the report as it was just before the stop."""
    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system, **options))
        await anyio.sleep(seconds)
        report = await system.runner.inspect("d")
        tasks.cancel_scope.cancel()
    return report


def test_an_outage_and_a_limit_spend_no_attempt_timeout_or_budget(lab):
    lab.given(
        """
        budget: {time: 3m}
        steps:
          outer: {workflow: inner.yaml, timeout: 2m, next: success}
        """,
        NIGHT.replace("outage", "sleep: 30s, outage"),
        {"inner.yaml": WORK.replace("attempts: 1", "attempts: 1, timeout: 1m")},
    )
    report = lab.virtually(lab.run)
    assert (report.status, report.paused, lab.changed(), lab.kept()) == ("success", None, ["src/b"], [])
    *outage, limit = pauses(lab)
    assert {each.reason for each in outage} == {"outage"} and limit.reason == "usage_limit"
    waits = [(later.until - earlier.until).total_seconds() for earlier, later in itertools.pairwise(outage)]
    assert waits[0] < 10 and 100 < waits[-1] <= 302 and len(lab.prompts("work")) == 1


def test_the_wake_time_outlasts_a_stop_and_the_report_gives_it(lab):
    lab.given(WORK, NIGHT.replace("outage: 10m, ", ""))

    async def main():
        began = clock.now()
        paused = await stop_after(lab, HOUR)
        assert (paused.status, paused.paused.step, paused.paused.reason) == ("running", "work", "usage_limit")
        assert paused.paused.until.timestamp() == pytest.approx(began + 4 * HOUR, abs=120)
        async with lab.open() as system:
            stopped = await system.runner.inspect("d")
        assert (stopped.status, stopped.paused) == ("interrupted", None)
        report = await lab.resume()
        assert clock.now() == pytest.approx(began + 4 * HOUR, abs=240)
        return report, paused.paused

    report, pause = lab.virtually(main)
    assert (report.status, lab.changed(), pauses(lab)) == ("success", ["src/b"], [pause, pause])


@once
def test_a_pause_ends_by_the_time_of_day_as_after_a_laptops_sleep(lab, monkeypatch):
    lab.given(WORK, "work: [{limit: 4h, result: {summary: s}}]")
    real = time.time

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lab.run)
            await anyio.sleep(600)
            monkeypatch.setattr(time, "time", lambda: real() + 4 * HOUR)
            woke = anyio.current_time()
        return anyio.current_time() - woke

    assert lab.virtually(main) < 600
    assert lab.json("status", "d")["status"] == "success"


@pytest.mark.parametrize(
    ("fault", "code", "waited"), [("limit: 4h", "usage_limit", 0), ("outage: 2h", "provider_outage", HOUR)]
)
@pytest.mark.slow
def test_past_the_longest_pause_it_is_interrupted_and_resume_goes_on(lab, fault, code, waited):
    lab.given(WORK, f"work: [{{write: {{src/b: b}}, {fault}, result: {{summary: s}}}}]")

    async def main():
        began = clock.now()
        stopped = await lab.run(max_pause=HOUR)
        assert (stopped.status, stopped.error.code, stopped.paused) == ("interrupted", code, None)
        assert "max_pause=" in stopped.error.message and "system.resume('d')" in stopped.error.message
        assert clock.now() - began == pytest.approx(waited, abs=120)
        return await lab.resume()

    assert (lab.virtually(main).status, lab.changed(), len(lab.prompts("work"))) == ("success", ["src/b"], 1)


BRANCHES = """
steps:
  both: {parallel: [slow, stuck], join: collect, next: success}
  slow: {role: reviewer, prompt: p}
  stuck: {role: reviewer, prompt: p}
"""
REPLIES = "{slow: [{sleep: 30m, result: {summary: s}}], stuck: [{sleep: 1m, limit: 4h, result: {summary: s}}]}"


@pytest.mark.parametrize(("budget", "status"), [("20m", "incomplete"), ("40m", "success")])
def test_a_sibling_that_works_during_a_pause_still_spends_the_budget(lab, budget, status):
    lab.given(f"budget: {{time: {budget}}}" + BRANCHES, REPLIES)
    assert lab.virtually(lambda: lab.run(repo=None)).status == status


def test_a_siblings_work_does_not_use_up_the_timeout_of_what_is_paused(lab):
    inner = "steps: {stuck: {role: reviewer, prompt: p, next: success}}"
    branch = "stuck: {role: reviewer, prompt: p}"
    outer = BRANCHES.replace(branch, "stuck: {workflow: inner.yaml, timeout: 5m}")
    lab.given(outer, REPLIES, {"inner.yaml": inner})
    assert lab.virtually(lambda: lab.run(repo=None)).status == "success"


def test_a_timeout_runs_again_after_the_pause(lab):
    inner = "steps: {stuck: {role: reviewer, prompt: p, next: slow}, slow: {role: reviewer, prompt: p, next: success}}"
    lab.given("steps: {all: {workflow: inner.yaml, timeout: 10m, next: success}}", REPLIES, {"inner.yaml": inner})
    report = lab.virtually(lambda: lab.run(repo=None))
    assert (report.status, report.error.code, len(lab.prompts("slow"))) == ("failure", "timeout", 1)


def test_a_branch_that_stops_lets_its_sibling_finish_first(lab):
    lab.given(BRANCHES, REPLIES)

    async def main():
        assert (await lab.run(repo=None, max_pause=0)).error.code == "usage_limit"
        assert [event.step for event in lab.events if event.kind == "committed"] == ["slow"]
        return await lab.resume()

    assert lab.virtually(main).status == "success"


def test_a_paused_delivery_can_be_cancelled_and_its_files_are_kept(lab):
    lab.given(
        """
        steps:
          work: {role: engineer, prompt: p, next: success, on: {cancelled: tidy}}
          tidy: {role: reviewer, prompt: p, next: cancelled}
        """,
        NIGHT + "\ntidy: [{sleep: 1h, result: {summary: s}}]",
    )

    async def main():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system))
            await anyio.sleep(HOUR)
            tasks.start_soon(system.runner.cancel, "d")
            await anyio.sleep(600)
            tidying = await system.runner.inspect("d")
            assert (tidying.status, tidying.paused) == ("running", None)
        return await lab.resume()

    assert lab.virtually(main).status == "cancelled"
    assert [lab.file("src/b", ref) for ref in lab.kept()] == ["b"]


@once
def test_an_edit_by_hand_while_a_paused_run_is_stopped_is_asked_about(lab):
    lab.given(WORK, NIGHT)

    async def main():
        write(lab.folder / (await stop_after(lab, HOUR)).worktree, {"src/mine": "mine"})
        assert "src/mine" in (await lab.resume()).pending[0].prompt
        return await lab.resume({"recover": "continue"})

    assert (lab.virtually(main).status, lab.changed()) == ("success", ["src/b", "src/mine"])


@once
def test_a_pause_needs_no_ruling_after_a_reboot(lab, monkeypatch):
    lab.given(WORK.replace("attempts: 1", "recovery: intervene"), NIGHT)

    async def main():
        await stop_after(lab, HOUR)
        monkeypatch.setattr(clock, "boot", lambda: "another")
        return await lab.resume()

    assert (lab.virtually(main).status, lab.changed()) == ("success", ["src/b"])


@pytest.mark.parametrize("value", [-1, "1h", None, float("nan")])
def test_the_longest_pause_must_be_seconds(value):
    with pytest.raises(jumar.Refused, match="max_pause"):
        jumar.Config(max_pause=value)


def test_a_branch_that_needs_a_person_does_not_wait_for_its_siblings_pause(lab):
    lab.given(
        """
        steps:
          both: {parallel: [a, b], join: collect, next: success}
          a: {role: reviewer, prompt: p}
          b: {role: reviewer, prompt: p}
        """,
        "{a: {sleep: 1m, limit: 30h, result: {summary: s}}, b: {limit: 4h, result: {summary: s}}}",
    )

    async def main():
        began = clock.now()
        return await lab.run(), clock.now() - began

    report, waited = lab.virtually(main)
    assert (report.status, report.error.code, waited < HOUR) == ("interrupted", "usage_limit", True)
    assert "Step a" in report.error.message and "resume with Config(max_pause=" in report.error.message


def test_an_edit_by_hand_during_a_pause_is_not_taken_for_the_agents(lab):
    lab.given(WORK, "work: [{write: {src/b: b}, limit: 4h, result: {summary: s}}]")

    async def main():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system))
            await anyio.sleep(HOUR)
            write(Path((await system.runner.inspect("d")).worktree), {"src/mine": "by hand"})
        report = await lab.resume()
        assert (report.status, "src/mine" in report.pending[0].prompt) == ("intervention", True)
        async with lab.open() as system:
            await system.answer("d", {"recover": "continue"})
            return await system.resume("d")

    assert (lab.virtually(main).status, lab.changed(), lab.kept()) == ("success", ["src/b", "src/mine"], [])


def test_one_that_was_stopped_in_a_pause_says_so_and_tries_at_once_on_an_order(lab):
    lab.given(WORK, "work: [{limit: 4h, result: {summary: s}}]")

    async def main():
        await stop_after(lab, HOUR)
        async with lab.open() as system, anyio.create_task_group() as tasks:
            report = await system.runner.inspect("d")
            assert (report.status, "paused by a usage limit until" in report.reason) == ("interrupted", True)
            await system.answer("d", {"recover": "continue"})
            tasks.start_soon(system.resume, "d")
            await anyio.sleep(60)
            (attempt,) = (await system.history.timeline("d")).visits[0].attempts
            transcript = await system.history.transcript("d", attempt.key)
            tasks.cancel_scope.cancel()
        return transcript

    # The script's limit still holds, so the try shows as a second pause.
    assert [entry.kind for entry in lab.virtually(main).entries].count("paused") == 2
