"""The `sleep` step, on virtual time."""

import anyio
import pytest

import jumar
from jumar import scheduler
from jumar_actors.kernel import clock
from tests.support.lab import once

NAP = "budget: {time: 1m}\nsteps: {nap: {sleep: 2h, next: work}, work: {run: 'true', next: success}}"


def test_it_sleeps_outside_the_time_budget_and_after_a_stop_only_for_what_is_left(lab):
    async def main():
        began = clock.now()
        async with lab.given(NAP).open() as system:
            activation = await lab.admit(system)
            with anyio.move_on_after(3600):
                await system.runner.execute(activation)
        await anyio.sleep(1800)
        return await lab.resume(), clock.now() - began

    report, seconds = lab.virtually(main)
    assert (report.status, report.path, report.results["nap"]) == ("success", ["nap", "work"], {})
    assert 7200 <= seconds < 8100


@once
def test_each_visit_sleeps_anew(lab):
    lab.given("steps: {nap: {sleep: 1h, max_visits: 3, on: {exhausted: success}, next: nap}}")

    async def main():
        began = clock.now()
        return await lab.run(repo=None), clock.now() - began

    report, seconds = lab.virtually(main)
    assert (report.status, seconds // 3600) == ("success", 3)


@once
def test_an_edit_by_hand_meanwhile_is_not_taken_for_the_next_steps(lab):
    async def main():
        async with lab.given(NAP).open(drive=True) as system:
            await lab.admit(system, in_place=True)
            await anyio.sleep(3600)
            (lab.repo / "mine.txt").write_text("mine")
            return await system.wait("d")

    report = lab.virtually(main)
    assert (report.status, "mine.txt" in report.pending[0].prompt) == ("intervention", True)


@once
def test_it_takes_only_a_duration(lab):
    with pytest.raises(jumar.Refused, match="'soon' is not a duration"):
        jumar.load_workflow(lab.given("steps: {nap: {sleep: soon, next: success}}").package)


@once
def test_a_report_says_until_when_and_the_next_scheduler_wakes_it_on_time(lab):
    lab.given("steps: {nap: {sleep: 24h, next: ok}, ok: {wait: Go, next: success}}")

    async def main():
        began = clock.now()
        async with lab.open(drive=True) as system:
            await lab.admit(system, repo=None)
            await anyio.sleep(3600)
            running = await system.runner.inspect("d")
        async with lab.open() as system:
            await anyio.sleep(3600)
            stopped = await system.runner.inspect("d")
        async with lab.open(drive=True) as system:
            return running, stopped, await system.wait("d"), clock.now() - began

    running, stopped, woken, seconds = lab.virtually(main)
    assert running.reason.startswith("Step nap sleeps until 20") and stopped.reason.startswith(running.reason)
    assert (running.status, stopped.status, woken.status, woken.reason) == ("running", "interrupted", "waiting", None)
    assert 86_400 <= seconds < 87_300


@once
def test_sleepers_take_no_place_from_other_deliveries(lab, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_DUTIES", 1)

    async def main():
        async with lab.open(drive=True) as system:
            await lab.given(NAP).admit(system, id="sleeper", repo=None)
            await anyio.sleep(600)
            await lab.given("steps: {ok: {wait: Go, next: success}}").admit(system, repo=None)
            return (await system.wait("d")).status, (await system.runner.inspect("sleeper")).status

    assert lab.virtually(main) == ("waiting", "running")


@once
def test_branches_sleep_side_by_side(lab):
    lab.given("steps: {both: {parallel: [a, b], join: collect, next: success}, a: {sleep: 1h}, b: {sleep: 2h}}")

    async def main():
        began = clock.now()
        async with lab.open(drive=True) as system:
            await lab.admit(system)
            await anyio.sleep(5400)
            return (await system.runner.inspect("d")).reason, await system.wait("d"), clock.now() - began

    reason, report, seconds = lab.virtually(main)
    assert (reason.count("sleeps"), reason[:7]) == (1, "Step b ")
    assert (report.status, report.results["a"], seconds // 3600) == ("success", {}, 2)


@once
def test_a_text_gives_the_duration_at_each_visit(lab):
    lab.given("""
        state: {hours: {type: integer, initial: 4}}
        steps:
          nap: {sleep: "{{ state.hours }}h", set: {hours: "{{ state.hours - 2 }}"}, max_visits: 3, next: nap}
    """)

    async def main():
        began = clock.now()
        async with lab.open(drive=True) as system:
            await lab.admit(system, repo=None)
            await anyio.sleep(5 * 3600)
            return await system.runner.inspect("d"), await system.wait("d"), clock.now() - began

    asleep, report, seconds = lab.virtually(main)
    assert "sleeps until" in asleep.reason
    assert (report.status, seconds // 3600) == ("failure", 6) and "0h must be more than zero" in report.reason


@once
def test_a_reason_and_the_time_that_a_text_gives_are_shown_meanwhile(lab):
    lab.given("""
        steps:
          both: {parallel: [nap, work], join: collect, next: success}
          nap: {sleep: '{{ 1 + 1 }}h', reason: '{{ delivery.id }} waits for CI.'}
          work: {sleep: 1m}
    """)

    async def main():
        async with lab.open(drive=True) as system:
            await lab.admit(system, repo=None)
            await anyio.sleep(3600)
            return await system.runner.inspect("d"), await system.overview("d"), clock.now(), await system.wait("d")

    asleep, overview, now, report = lab.virtually(main)
    assert asleep.reason.endswith(". d waits for CI.") and report.reason is None
    assert any(event.text.startswith("d waits for CI. (until ") for event in lab.events if event.kind == "activity")
    [nap] = (visit for visit in overview.visits if visit.step == "nap")
    assert 3000 < overview.sleeps[nap.key].timestamp() - now < 4200
