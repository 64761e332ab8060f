import sqlite3
from contextlib import suppress

import anyio
import pytest

from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.kernel.mailbox import Channel
from jumar_actors.kernel.signing import digest
from jumar_schemas.channels.coordinator_host import CoordinatorToHost, RetireThread
from jumar_schemas.channels.coordinator_invocation import CoordinatorToInvocation, RetireActions
from jumar_schemas.ending import Retired
from jumar_schemas.errors import Refused
from tests.support.lab import refusal
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio
STAGES = [
    "propose",
    "Preserve",
    "Publish",
    "authorize",
    "RetireThread",
    "RetireActions",
    "RetireCustody",
    "settle",
]
WORK = "work: [{write: {src/b: agent}, result: {summary: s}}]"
PLAIN = "steps: {work: {role: engineer, prompt: p, next: success}}"
PAUSED = "steps: {work: {role: engineer, prompt: p, next: ok}, ok: {wait: Ship, next: success}}"


def watch(monkeypatch, after_stage):
    def watched(method, name_of):
        async def call(self, *arguments):
            value = await method(self, *arguments)
            if (name := name_of(arguments[0])) in STAGES:
                after_stage(name)
            return value

        return call

    monkeypatch.setattr(Channel, "call", watched(Channel.call, lambda message: type(message).__name__))
    for name in filter(str.islower, STAGES):
        monkeypatch.setattr(Ledger, name, watched(getattr(Ledger, name), lambda _, name=name: name))


async def test_invariant_11_the_end_runs_in_order_and_the_settlement_never_changes(lab, monkeypatch):
    watch(monkeypatch, (seen := []).append)
    report = await lab.given(PLAIN, WORK).run()
    assert (seen, lab.events[-1].kind) == (STAGES, "settled")
    facts = [
        lab.rows(owner, "SELECT authorization, done FROM retirements")
        for owner in ("coordinator", "host", "invocation", "custody")
    ]
    assert facts == [[(facts[0][0][0], 1)]] * 4
    assert len(git(lab.repo, "worktree", "list").splitlines()) == 1
    assert (await lab.resume(), seen) == (report, STAGES)
    with pytest.raises(sqlite3.IntegrityError):
        lab.rows("coordinator", "UPDATE deliveries SET status = 'failure'")


async def test_invariant_11_the_end_survives_a_stop_after_each_of_its_stages(lab, monkeypatch):
    stops = STAGES[:-1]

    def stop_once(stage):
        if stage in stops:
            stops.remove(stage)
            raise Refused("storage_error", "The disk is full.")

    watch(monkeypatch, stop_once)
    statuses = [(await lab.given(PLAIN, WORK).run()).status]
    while statuses[-1] == "interrupted" and len(statuses) <= len(STAGES):
        statuses.append((report := await lab.resume()).status)
    assert statuses == ["interrupted"] * 7 + ["success"]
    assert (report.publication.state, report.path, lab.subjects(), len(lab.prompts("work"))) == (
        "published",
        ["work"],
        ["s"],
        1,
    )


@pytest.mark.parametrize(
    ("owner", "channel", "retire", "folder"),
    [
        ("host", CoordinatorToHost, RetireThread, "packages/d"),
        ("invocation", CoordinatorToInvocation, RetireActions, f"invocation/sessions/{digest(b'd')[:24]}"),
    ],
)
async def test_invariant_11_two_runners_clean_up_once_and_only_under_one_authorization(
    lab, monkeypatch, owner, channel, retire, folder
):
    await lab.given(PAUSED, WORK).run(repo=None)
    (folder := lab.home / folder).mkdir(parents=True, exist_ok=True)
    # The folder stays, so that each caller finds something to clean up.
    monkeypatch.setattr(f"jumar_actors.{owner}.delivery.remove_for_good", (removed := []).append)
    facts = []

    async def call(system, authorization="one"):
        facts.append(await system.supervisor._slots[owner].mailbox.channel(channel).call(retire("d", authorization)))

    async with lab.open() as first, lab.open() as second:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call, first)
            tasks.start_soon(call, second)
        await call(first)
        assert (await refusal(call(second, "another"))).code == "wrong_authorization"
    assert (facts, removed) == ([Retired(owner, "d", "one")] * 3, [folder])
    assert lab.rows("custody", "SELECT * FROM retirements") == []


async def test_invariant_12_a_branch_that_moved_is_a_conflict_that_settles_and_keeps_the_result(lab):
    git(lab.repo, "branch", "release")
    await lab.given(PAUSED, WORK).run(publish="release")
    git(lab.repo, "commit", "-q", "--allow-empty", "-m", "Meanwhile")
    git(lab.repo, "branch", "-f", "release")
    report = await lab.resume({"approved": True})
    assert (report.status, report.publication.state, report.error.code) == (
        "success",
        "conflict",
        "publication_conflict",
    )
    assert report.publication.ref in report.error.message
    assert (lab.file("src/b", report.publication.ref), git(lab.repo, "rev-parse", "release")) == (
        "agent",
        git(lab.repo, "rev-parse", "main"),
    )


async def test_invariant_11_an_unknown_publication_does_not_settle(lab):
    await lab.given(PAUSED, WORK).run()
    lock = write(lab.repo, {".git/refs/heads/jumar/d.lock": "someone else's"}) / ".git/refs/heads/jumar/d.lock"

    async def always_continue(request):
        return {"recover": "continue"}

    report = await lab.resume({"approved": True}, on_intervention=always_continue)
    assert (report.status, report.publication, lab.rows("host", "SELECT * FROM retirements")) == (
        "intervention",
        None,
        [],
    )
    lock.unlink()
    assert (await lab.resume()).publication.state == "published"


async def test_invariant_10_a_cancellation_gives_up_a_publication_that_is_blocked(lab):
    await lab.given(PAUSED, WORK).run()
    write(lab.repo, {".git/refs/heads/jumar/d.lock": ""})
    assert (await lab.resume({"approved": True})).status == "intervention"
    report = await lab.cancel()
    assert (report.status, report.publication.state, lab.changed(report.publication.ref)) == (
        "cancelled",
        "withheld",
        ["src/b"],
    )
    assert (lab.repo / ".git/refs/heads/jumar/d.lock").exists()


async def test_in_place_the_changes_stay_uncommitted_beside_the_users_own(lab):
    write(lab.repo, {"notes.txt": "mine"})
    await lab.given(PAUSED, WORK).run(in_place=True)
    assert "d" in (await refusal(lab.run(in_place=True, id="second"))).message
    assert (await lab.resume({"approved": True})).status == "success"
    assert git(lab.repo, "status", "--porcelain").splitlines() == ["?? notes.txt", "?? src/b"]
    assert (await lab.run(in_place=True, id="second")).status == "waiting"


@pytest.mark.parametrize("actor", ["interpreter", "coordinator", "host", "invocation", "custody"])
async def test_a_crashed_actor_is_restarted_and_its_deliveries_go_on(lab, actor):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          work: {{role: engineer, prompt: p, next: hold}}
          hold: {{run: '{latch.hold_once}', recovery: restart, next: success}}
        """,
        WORK,
    )

    async def crash():
        await latch.reached()
        system.supervisor.kill(actor)
        if actor != "host":
            await anyio.to_thread.run_sync(latch.release)

    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(crash)
        report = await system.runner.execute(await lab.admit(system))
    assert (report.status, report.path, len(lab.prompts("work"))) == ("success", ["work", "hold"], 1)
    assert [event.text.split()[1] for event in lab.events if event.kind == "restarted"] == [actor]


async def test_past_the_restart_limit_the_runner_fails_and_all_stays_resumable(lab, monkeypatch):
    monkeypatch.setattr("jumar_actors.kernel.supervisor.BACKOFF", ())
    latch = lab.latch()
    lab.given(f"steps: {{hold: {{run: '{latch.hold_once}', recovery: restart, next: success}}}}")

    async def crash(system):
        await latch.reached()
        system.supervisor.kill("custody")

    async def serve():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(crash, system)
            with suppress(Refused):
                await system.runner.execute(await lab.admit(system))
            await anyio.sleep_forever()

    assert (await refusal(serve())).code == "runner_failed"
    assert (await lab.resume()).status == "success"
