"""The actors of a whole Runner: where handlers run, and what a bug or a fault takes with it."""

import asyncio
import importlib
import sqlite3
import threading

import anyio
import pytest

from jumar import Refused
from jumar.admission import workspace
from jumar_actors.coordinator.drive import Drive
from jumar_actors.custody.delivery_files import DeliveryFiles
from jumar_actors.kernel import actor, children, clock
from jumar_actors.kernel.threads import in_checkout_thread
from jumar_actors.storage import store
from jumar_actors.system import reaper
from tests.support.docs import ROOT
from tests.support.lab import once, refusal

TWO = "steps: {a: {role: engineer, prompt: p, next: b}, b: {run: 'echo b > src/b', write: [src/**], next: success}}"
REPLIES = "a: {write: {src/a: a}, result: {summary: s}}"


def families(base):
    return [each for child in base.__subclasses__() for each in (child, *families(child))]


@pytest.mark.anyio
async def test_every_handler_runs_in_a_task_of_its_own_actor(lab, monkeypatch):
    importlib.import_module("jumar.factory.wiring")  # so that every actor's class exists
    ran = set()

    def watched(handlers):
        def watch(self, handler):
            def run(message):
                owner = f"jumar {type(self).__module__.split('.')[1]}"
                owner += f"/{message.delivery}" if isinstance(self, children.Child) else ""
                ran.add((owner, anyio.get_current_task().name))
                return handler(message)

            return run

        return lambda self: {kind: watch(self, handler) for kind, handler in handlers(self).items()}

    for kind in (*families(actor.Actor), *families(children.Child)):
        if kind.__module__.startswith("jumar_actors."):
            monkeypatch.setattr(kind, "handlers", watched(kind.handlers))
    lab.given(TWO, REPLIES)
    async with lab.open() as system, anyio.create_task_group() as tasks:
        for id in "de":
            tasks.start_soon(system.runner.execute, await lab.admit(system, id=id))
    assert [each for each in ran if each[0] != each[1]] == []
    expected = {f"jumar {name}/{id}" for name in ("coordinator", "host", "invocation", "custody") for id in "de"}
    assert {owner for owner, _ in ran} >= {*expected, "jumar interpreter", "jumar invocation"}


@pytest.mark.anyio
@pytest.mark.parametrize(("owner", "method"), [(DeliveryFiles, "save"), (Drive, "run")])
async def test_a_child_that_meets_a_bug_is_rebuilt_from_its_store(lab, monkeypatch, owner, method):
    real, used = getattr(owner, method), []

    async def buggy(self, *arguments):
        used.append(self)
        if len(used) == 1:
            raise KeyError("a bug")
        return await real(self, *arguments)

    monkeypatch.setattr(owner, method, buggy)
    report = await lab.given(TWO, REPLIES).run()
    assert (report.status, report.path, used[0] is used[1]) == ("success", ["a", "b"], False)


@pytest.mark.anyio
@pytest.mark.parametrize(("owner", "method"), [(DeliveryFiles, "save"), (Drive, "run")])
async def test_a_bug_that_stays_leaves_the_delivery_resumable(lab, monkeypatch, owner, method):
    with monkeypatch.context() as patched:
        patched.setattr(owner, method, lambda *_: {}["a bug"])
        report = await lab.given(TWO, REPLIES).run()
    assert (report.status, report.error.code) == ("interrupted", "internal_error")
    assert (await lab.resume()).status == "success"


@pytest.mark.anyio
async def test_the_hosts_own_exception_group_comes_out_whole(lab):
    caught = []
    try:
        async with lab.open():
            raise ExceptionGroup("the host's", [ValueError(), KeyError()])
    except* KeyError as keys:
        caught.append(keys.message)
    except* ValueError as values:
        caught.append(values.message)
    assert caught == ["the host's"] * 2


@pytest.mark.anyio
@pytest.mark.parametrize("error", [sqlite3.OperationalError("disk I/O error"), MemoryError()])
async def test_a_commit_that_raises_fails_its_callers_and_the_next_one_works(lab, monkeypatch, error):
    def broken(*_):
        raise error

    lab.given(TWO, REPLIES)
    async with lab.open() as system:
        with monkeypatch.context() as patched:
            patched.setattr(store, "commit_batch", broken)
            assert (await refusal(lab.admit(system, repo=None))).code in ("storage_error", "internal_error")
        assert (await system.runner.execute(await lab.admit(system))).status == "success"


@once
def test_a_short_read_fault_is_outlasted(lab, monkeypatch):
    lab.given("steps: {a: {role: engineer, prompt: p, next: success}}", "a: {sleep: 10s, result: {summary: s}}")
    rows, statuses = store.Store.rows, []

    async def main():
        began = clock.monotonic()

        def faulty(self, sql, *parameters):
            if self.path.stem == "inbox" and 5 < clock.monotonic() - began < 5.3:
                raise store._refusal(self.path, sqlite3.OperationalError("disk I/O error"))
            return rows(self, sql, *parameters)

        monkeypatch.setattr(store.Store, "rows", faulty)
        async with lab.open() as system:
            report = await system.runner.execute(await lab.admit(system, repo=None))
            statuses.append((report.status, system.supervisor.crashes > 1))

    clock.VirtualTime(clock.POLL_INTERVAL).run(main)
    assert statuses == [("success", True)]


@pytest.mark.anyio
async def test_a_cancel_waits_for_no_checkout(lab, monkeypatch):
    latch, held, release = lab.latch(), [], threading.Event()
    lab.given(f"steps: {{hold: {{run: '{latch.hold}', next: success}}}}")

    def slow_checkout(*_):
        held.append(True)
        release.wait()
        raise Refused("git_failed", "It took too long.")

    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system))
        await latch.reached()
        monkeypatch.setattr(workspace, "prepare_workspace", slow_checkout)
        for number in range(24):
            tasks.start_soon(refusal, lab.admit(system, id=f"slow{number}"))
        try:
            with anyio.fail_after(60):
                while len(held) < in_checkout_thread.most:
                    await anyio.sleep(0.01)
                assert (await system.runner.cancel("d")).status == "cancelled"
        finally:
            release.set()


def test_only_the_kernel_has_a_shield_with_no_deadline_and_no_commit():
    sources = [path for top in ("runner", "actors") for path in (ROOT / top).rglob("*.py")]
    shielded = {path.name for path in sources if "CancelScope(shield=True)" in path.read_text()}
    # The others wait only for their own tasks.
    assert shielded == {"tasks.py", "children.py", "supervisor.py", "background.py"}


@pytest.mark.parametrize("turns", range(4))
def test_a_second_cancel_of_the_calling_task_still_interrupts_the_delivery(lab, turns):
    latch = lab.latch()
    lab.given(f"steps: {{hold: {{run: '{latch.hold}', next: success}}}}")

    async def main():
        async with lab.open() as system:
            caller = asyncio.create_task(system.runner.execute(await lab.admit(system, repo=None)))
            await latch.reached()
            caller.cancel()
            for _ in range(turns):
                await asyncio.sleep(0)
            caller.cancel()
            async with asyncio.timeout(30):
                while (await system.runner.inspect("d")).status != "interrupted":
                    await asyncio.sleep(0.01)
        return caller.cancelled()

    assert asyncio.run(main())


@once
@pytest.mark.timeout(60)
@pytest.mark.parametrize("how", ["timeout at the exit", "end of asyncio.run"])
def test_asyncios_own_cancellation_never_hangs_the_exit(lab, how):
    latch = lab.latch()
    lab.given(f"steps: {{hold: {{run: '{latch.hold_once}', recovery: restart, next: success}}}}")

    async def host(reached):
        async with asyncio.timeout(None) as timeout, lab.open() as system:
            caller = asyncio.create_task(system.runner.execute(await lab.admit(system, repo=None)))
            await latch.reached()
            reached.set()
            if how == "end of asyncio.run":
                await caller
            caller.add_done_callback(asyncio.Task.exception)
            timeout.reschedule(0)

    async def main():
        task = asyncio.create_task(host(reached := asyncio.Event()))
        await reached.wait()
        if how == "timeout at the exit":
            with pytest.raises(TimeoutError):
                await task

    asyncio.run(main())
    assert asyncio.run(lab.resume()).status == "success"


@pytest.mark.anyio
async def test_a_slow_stop_keeps_the_delivery_owned_and_a_slow_kill_is_waited_for(lab, monkeypatch):
    monkeypatch.setattr("jumar_actors.kernel.tasks.CLEAN_UP_TIMEOUT", 0.2)
    latch, release, reap, reaped = lab.latch(), threading.Event(), reaper.reap, []
    lab.given(f"steps: {{hold: {{run: '{latch.hold}', next: success}}}}")

    def slow_reap(*arguments, **options):
        release.wait()
        reaped.append(reap(*arguments, **options))

    monkeypatch.setattr(reaper, "reap", slow_reap)
    async with lab.open() as system:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system, repo=None))
            await latch.reached()
            tasks.cancel_scope.cancel()
        try:
            await anyio.wait_all_tasks_blocked()
            assert (await system.runner.inspect("d")).status == "running"
        finally:
            release.set()
        while (await system.runner.inspect("d")).status == "running":
            await anyio.sleep(0.01)
        assert reaped
