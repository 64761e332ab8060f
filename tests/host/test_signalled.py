"""SIGTERM to a host and all its children together, as systemd sends it. The host here catches it and stays up."""

import os
import signal
from contextlib import suppress

import anyio
import psutil
import pytest

from jumar_actors.host.steps import stopping
from tests.support.lab import finish, once

pytestmark = [pytest.mark.anyio, once, pytest.mark.slow]

PLACES = {
    "command": "steps: {a: {run: '%s', next: success}}",
    "command that catches it": """steps: {a: {run: 'trap "exit 1" TERM; %s', next: success}}""",
    "gate": "steps: {a: {run: 'true', gates: ['%s'], recovery: restart, next: success}}",
    "setup": "setup: ['%s']\nsteps: {a: {run: 'true', next: success}}",
    "service": "services: {db: {run: '%s; touch up.log; sleep 600', ready: 'test -e up.log'}}\n"
    "steps: {a: {run: 'true', next: success}}",
}
AFTERWARDS = {"gate": "success", "service": "success"}


def terminate(processes):
    """The witness goes first, so that a slow machine cannot put more than a moment between the signals."""
    for process in sorted(processes, key=lambda process: not is_witness(process)):
        with suppress(psutil.NoSuchProcess):
            process.terminate()


def is_witness(process):
    with suppress(psutil.Error):
        return "jumar-witness" in process.cmdline()
    return False


def own_children():
    return set(psutil.Process().children(recursive=True))


@pytest.mark.parametrize("place", PLACES)
async def test_invariant_8_a_program_that_is_signalled_with_its_host_has_an_unknown_end(lab, place):
    latch, others = lab.latch(), own_children()
    lab.given(PLACES[place] % latch.hold_once)
    async with lab.open(drive=True, drain=600) as system:
        await lab.admit(system)
        await latch.reached()
        terminate(own_children() - others)
        while not any("signal from outside" in event.text or event.kind == "settled" for event in lab.events):
            await anyio.sleep(0.02)
    async with lab.open() as system:
        report = await system.runner.inspect("d")
    assert (report.status, report.error, report.path) == ("interrupted", None, [])
    assert (await lab.resume()).status == AFTERWARDS.get(place, "intervention")


async def test_recovery_decides_in_a_host_that_stays_up(lab, monkeypatch):
    monkeypatch.setattr(stopping, "HOST_PATIENCE", 0)
    latch, others = lab.latch(), own_children()
    lab.given(f"steps: {{a: {{run: '{lab.effect}; {latch.hold_once}', recovery: restart, next: success}}}}")
    async with lab.open(drive=True) as system:
        await lab.admit(system)
        await latch.reached()
        terminate(own_children() - others)
        assert ((await system.wait("d")).status, lab.effects()) == ("success", ["a", "a"])


async def test_a_command_that_ends_itself_with_the_same_signal_has_failed(lab):
    report = await lab.given("steps: {a: {run: 'kill 0', next: success}}").run()
    assert (report.status, "143" in report.reason) == ("failure", True)


def test_the_command_line_is_interrupted_though_its_children_get_the_signal_first(lab):
    latch = lab.latch()
    driver = lab.given(PLACES["command that catches it"] % latch.hold).start(*lab.run_arguments())
    latch.wait()
    terminate(psutil.Process(driver.pid).children(recursive=True))
    assert any("signal from outside" in line or "rejected" in line for line in driver.stderr)
    os.kill(driver.pid, signal.SIGTERM)
    assert (finish(driver)[1]["status"], lab.json("resume", "d", expect=4)["status"]) == ("interrupted", "intervention")


async def test_a_command_that_is_in_line_when_a_drain_begins_never_starts(lab):
    latch = lab.latch()
    branch = f"{{run: '{lab.effect}; {latch.hold_once}'}}"
    lab.given(f"steps: {{p: {{parallel: [a, b], join: collect, next: success}}, a: {branch}, b: {branch}}}")
    async with lab.open(drive=True, max_commands=1) as system, anyio.create_task_group() as tasks:
        await lab.admit(system)
        await latch.reached()
        tasks.start_soon(system.drain, 600)
        await anyio.wait_all_tasks_blocked()
        latch.release()
    assert len(lab.effects()) == 1
    assert ((await lab.resume()).status, sorted(lab.effects())) == ("success", ["a", "b"])
