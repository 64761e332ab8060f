"""The `sleep` step, on virtual time."""

import anyio
import pytest

import jumar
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
