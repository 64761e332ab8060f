"""What `drive=True` carries on, and what it leaves alone."""

import logging

import anyio
import pytest

import jumar
from jumar.scheduler import Scope, is_asked_for
from jumar_actors.coordinator import agenda
from jumar_actors.kernel import clock
from jumar_actors.kernel.clock import VirtualTime
from tests.support.lab import once, refusal

YES = {"approved": True}
WAIT = "steps: {ok: {wait: Go, next: success}}"
TIMED = "steps: {ok: {wait: Go, timeout: 1h, next: success}}"
SLOW = "steps: {work: {role: engineer, prompt: p, recovery: restart, next: success}}"
SLOWLY = "work: [{sleep: 10m, result: {summary: s}}, {result: {summary: s}}]"


def virtually(main):
    return VirtualTime(poll_interval=5).run(main)


async def status(system, id="d"):
    return (await system.runner.inspect(id)).status


@pytest.mark.anyio
async def test_it_carries_on_what_is_admitted_and_then_answered(lab):
    lab.given(f"steps: {{ok: {{wait: Go, next: ship}}, ship: {{run: '{lab.effect}', next: success}}}}")
    async with lab.open(drive=True) as system:
        await lab.admit(system)
        assert (await system.wait("d")).status == "waiting"
        await system.answer("d", YES)
        assert (await system.wait("d")).path == ["ok", "ship"]
        assert (await refusal(system.wait("none"))).code == "unknown_delivery"
    assert (lab.effects(), lab.rows("coordinator", "SELECT * FROM agenda")) == (["ship"], [])


@once
def test_it_finds_what_happened_while_none_ran_and_looks_at_nothing_else(lab, monkeypatch):
    looked_at, outlook = set(), agenda.Agenda._outlook
    monkeypatch.setattr(agenda.Agenda, "_outlook", lambda self, id: looked_at.add(id) or outlook(self, id))

    async def main():
        async with lab.open() as system:
            for id, workflow in {"answered": WAIT, "patient": WAIT, "due": TIMED}.items():
                await system.runner.execute(await lab.given(workflow).admit(system, id=id, repo=None))
            await system.answer("answered", YES)
            await lab.given(WAIT).admit(system, id="new", repo=None)
            await anyio.sleep(3601)
            await system.runner.execute(await lab.given(TIMED).admit(system, id="later", repo=None))
        async with lab.open(drive=True) as system:
            await anyio.sleep(60)
            return {each.delivery: each.status for each in await system.list()}

    waiting = dict.fromkeys(["patient", "new", "later"], "waiting")
    assert virtually(main) == {"answered": "success", "due": "incomplete", **waiting}
    assert looked_at == {"answered", "due", "new"}


@once
def test_a_deadline_fires_on_time_with_nobody_polling(lab):
    async def main():
        async with lab.given(TIMED).open(drive=True) as system:
            await lab.admit(system, repo=None)
            deadline = (await system.wait("d")).pending[0].expires_at.timestamp()
            await anyio.sleep(deadline - clock.now() - 600)
            early = await status(system)
            await anyio.sleep(deadline - clock.now() + 60)  # the real time that it takes to end counts too
            return early, await status(system)

    assert lab.virtually(main) == ("waiting", "incomplete")


@once
def test_what_a_scheduler_leaves_goes_on_and_what_a_caller_stopped_stays_stopped(lab):
    async def main():
        async with lab.given(SLOW, SLOWLY).open() as system:
            activation = await lab.admit(system, id="stopped", repo=None)
            with anyio.move_on_after(300):
                await system.runner.execute(activation)
        async with lab.open(drive=True) as system:
            await lab.admit(system, id="left", repo=None)
            await anyio.sleep(300)
        async with lab.open() as system:
            system.scheduler.begin(Scope(is_asked_for))
            await anyio.sleep(700)
            unasked = [(await system.wait(id)).status for id in ("stopped", "left")]
        async with lab.open(drive=True) as system:
            found = [(await system.wait(id)).status for id in ("stopped", "left")]
            await system.answer("stopped", {"recover": "restart"})
            return unasked, found, (await system.wait("stopped")).status

    assert virtually(main) == (["interrupted"] * 2, ["interrupted", "success"], "success")


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_it_takes_over_from_a_process_that_is_killed(lab):
    latch = lab.latch()
    lab.given(f"steps: {{work: {{run: '{latch.hold_once}', recovery: restart, next: success}}}}")
    async with lab.open(drive=True) as system:
        process = lab.start(*lab.run_arguments())
        await latch.reached()
        assert not system.scheduler.driven()
        process.kill()
        assert (await system.wait("d")).status == "success"


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_it_lets_a_command_end_that_outlived_its_driver_and_may_not_be_repeated(lab):
    latch, notices = lab.latch(), []
    ship = f"{latch.hold}; seq 50000 && seq 50000 >&2 && {lab.effect}"  # more than a pipe holds
    lab.given(f"steps: {{ship: {{run: '{ship}', result: {{url: string}}, next: success}}}}")
    process = lab.start(*lab.run_arguments())
    await latch.reached()
    process.kill()
    process.wait()
    async with lab.open(drive=True, on_event=lambda event: notices.append(event.text)) as system:
        while not any("driver" in text for text in notices):
            await anyio.sleep(0.02)
        assert "still runs" in (await system.runner.inspect("d")).reason
        assert "Ending it now" not in "".join(notices)
        latch.release()
        assert ((await system.wait("d")).status, lab.effects()) == ("intervention", ["ship"])


@once
@pytest.mark.anyio
async def test_two_on_one_home_run_each_step_once(lab):
    lab.given(f"steps: {{ok: {{wait: Go, next: ship}}, ship: {{run: '{lab.effect}', next: success}}}}")
    async with lab.open(drive=True) as one, lab.open(drive=True) as two:
        for id in "abcd":
            await lab.admit(one, id=id, repo=None)
        for id in "abcd":
            assert (await two.wait(id)).status == "waiting"
            await one.answer(id, YES)
        assert [(await one.wait(id)).status for id in "abcd"] == ["success"] * 4
    assert lab.effects() == ["ship"] * 4


@once
@pytest.mark.slow
def test_one_that_lacks_the_code_says_so_once_and_leaves_it_to_another(lab, caplog):
    functions = {"record": lambda call: {}}

    async def main():
        async with lab.given("steps: {save: {call: record, next: success}}").open(functions=functions) as system:
            await lab.admit(system, repo=None)
        async with lab.open(drive=True) as lacking:
            with anyio.move_on_after(600):
                await lacking.wait("d")
            assert (await status(lacking), lab.rows("coordinator", "SELECT * FROM deliveries")) == ("ready", [])
            assert lacking.scheduler.revision <= 2 * 6
            async with lab.open(drive=True, functions=functions):
                return (await lacking.wait("d")).status

    with caplog.at_level(logging.WARNING, "jumar.scheduler"):
        assert virtually(main) == "success"
    assert ["record" in each.message for each in caplog.records if each.name == "jumar.scheduler"] == [True]


@once
def test_a_wait_ends_with_the_refusal_that_keeps_it_from_starting(lab, monkeypatch):
    async def refuse(id):
        raise jumar.Refused("credential_missing", "No key.")

    async def main():
        async with lab.given(WAIT).open(drive=True) as system:
            with monkeypatch.context() as patched:
                patched.setattr(system, "resume", refuse)
                await lab.admit(system, repo=None)
                code = (await refusal(system.wait("d"))).code
            await anyio.sleep(600)
            return code, await status(system)

    assert virtually(main) == ("credential_missing", "waiting")


@once
def test_a_cancellation_that_nobody_carried_out_is_finished_once(lab):
    lab.given("steps: {ok: {wait: Go, on: {cancelled: sure}, next: success}, sure: {wait: Sure, next: cancelled}}")

    async def main():
        async with lab.open() as system:
            await system.runner.execute(await lab.admit(system, repo=None))
            await system._parts.inbox.cancel("d")
        async with lab.open(drive=True) as system:
            await anyio.sleep(600)
            assert [each.step for each in (await system.wait("d")).pending] == ["sure"]
            assert system.scheduler.revision == 2
            await system.answer("d", YES)
            return (await system.wait("d")).status

    assert virtually(main) == "cancelled"


@once
@pytest.mark.anyio
async def test_a_process_keeps_nothing_for_a_delivery_that_it_has_let_go(lab):
    async with lab.given(WAIT).open() as system:
        await system.runner.execute(await lab.admit(system))
        await lab.resume(YES)
        assert [name for name, slot in system.supervisor._slots.items() if slot.actor.children.has("d")] == []


@once
def test_a_drain_ends_the_running_step_and_the_next_scheduler_does_the_rest(lab):
    steps = "steps: {one: {role: engineer, prompt: p, next: two}, two: {role: engineer, prompt: p, next: success}}"
    lab.given(steps, "{one: [{sleep: 20m, result: {summary: s}}], two: [{result: {summary: s}}]}")

    async def main():
        async with lab.open(drive=True, drain=3600) as system:
            await lab.admit(system, repo=None)
            await anyio.sleep(600)
        async with lab.open() as system:
            left = await system.runner.inspect("d")
        async with lab.open(drive=True) as system:
            return left, await system.wait("d")

    left, ended = virtually(main)
    assert (left.status, left.path, ended.path) == ("interrupted", ["one"], ["one", "two"])
