"""A worker that does not answer, and the order to go on without it."""

import signal

import pytest

from jumar.fleet import client
from jumar_schemas.errors import Refused
from tests.support.fleet import until
from tests.support.lab import is_alive
from tests.support.repos import git

WORKFLOW = """
steps:
  note: {run: 'EFFECT; echo $WHO > NEWS', write: [NEWS], next: success}
"""
PAST_TRIALS = "if grep -q -e -trial-; then exit; fi; "


@pytest.fixture
def old(fleet, lab):
    lab.given(WORKFLOW.replace("EFFECT", lab.effect))
    return fleet.worker("old", env={"WHO": "old"})


def test_a_push_that_is_on_its_way_is_barred_and_the_work_has_a_new_execution(fleet, lab, old):
    latch = lab.latch()
    fleet.remote.hook("pre-receive", f"{PAST_TRIALS}{latch.hold_once}")
    lab.json("work", "create", "News", "--id", "w")
    fleet.submit("--work", "w")
    latch.wait()
    old.process.send_signal(signal.SIGSTOP)
    try:
        (lost,) = lab.json("work", "show", "w")["executions"]
        assert (lost["projection"]["phase"], lost["projection"]["freshness"]) == ("unknown", "unreachable")
        assert f"jumar resume d --address {fleet.server.address} " in lost["detail"]
        running = lab.latch("running")
        # The new one is held before its own push, so that only the seal stands in the old one's way.
        (fleet.remote.folder / "hooks/pre-receive").unlink()
        fleet.remote.hook("pre-receive", f"if grep -q 'seal-2$'; then {running.hold}; fi")
        fleet.worker("new", env={"WHO": "new"})
        order = lab.start("resume", "d", "--elsewhere", "--address", fleet.server.address)
        running.wait()
        latch.release()
    finally:
        old.process.send_signal(signal.SIGCONT)
    old.says("d: cancelled")
    assert fleet.remote.refs() == []
    running.release()

    assert order.wait() == 0
    report = fleet.json("status", "d")
    assert (report["status"], report["execution"], report["worker"]) == ("success", 2, fleet.workers[1].name)
    assert fleet.remote.moves("jumar/d") == [report["publication"]["commit"]]
    assert git(fleet.remote.folder, "show", "jumar/d:NEWS") == "new"
    assert (fleet.remote.seal(), fleet.remote.seal(execution=2)) == ("revoked", "published")
    first, second = lab.json("work", "show", "w")["executions"]
    assert (first["projection"]["outcome"], second["projection"]["outcome"]) == ("abandoned", "succeeded")
    assert second["parent"] == first["id"]


def test_the_order_finds_out_that_the_old_worker_had_published(fleet, lab, old):
    latch = lab.latch()
    fleet.remote.hook("post-receive", f"{PAST_TRIALS}{latch.hold_once}")
    fleet.submit()
    latch.wait()
    old.kill()
    latch.release()
    fleet.worker("new", env={"WHO": "new"})

    fleet.remote.vanish()
    assert fleet.json("resume", "d", "--elsewhere", expect=2)["error"]["code"] == "remote_unreachable"
    fleet.remote.come_back()
    fleet.reaches("success")
    report = fleet.json("status", "d")
    assert "had pushed its result before the order" in report["reason"]
    assert fleet.remote.moves("jumar/d") == [report["publication"]["commit"]]
    assert lab.effects() == ["note"]
    assert fleet.json("resume", "d", "--elsewhere", expect=2)["error"]["code"] == "not_held"


def test_an_order_that_is_carried_out_late_still_reaches_the_work(fleet, lab, monkeypatch):
    lab.given("steps: {ask: {wait: Go, next: success}}")
    lab.json("work", "create", "News", "--id", "w")
    old = fleet.worker("old")
    fleet.submit("--work", "w")
    fleet.reaches("waiting")
    old.stop()
    monkeypatch.setattr(client, "MOVE_SECONDS", 0, raising=False)
    with pytest.raises(Refused, match=r"task queue jumar .* Follow it with: jumar resume d"):
        fleet.ask(lambda fleet: fleet.move("d"))
    fleet.worker("new")
    fleet.until(lambda standing: standing.execution == 2)
    fleet.json("resume", "d", expect=3)
    first, second = lab.json("work", "show", "w")["executions"]
    assert (first["projection"]["outcome"], second["parent"]) == ("abandoned", first["id"])


def test_the_order_completes_a_cancellation_and_begins_nothing(fleet, lab):
    lab.given(f"steps:\n  act: {{run: '{lab.effect}', next: ask}}\n  ask: {{wait: Go, next: success}}")
    old = fleet.worker("old")
    fleet.submit()
    fleet.reaches("waiting")
    old.stop()
    fleet.worker("new")
    listing = lab.start("list", "--address", fleet.server.address)
    advice = f"jumar resume d --address {fleet.server.address} --elsewhere"
    assert advice in fleet.json("cancel", "d")["error"]["message"]
    assert advice in listing.communicate()[0]
    report = fleet.json("resume", "d", "--elsewhere", expect=6)
    assert (report["execution"], fleet.remote.seal(), lab.effects()) == (1, "revoked", ["act"])


def test_a_turn_that_temporal_gives_up_runs_on_and_is_found_again(fleet, lab):
    latch = lab.latch()
    lab.given(WORKFLOW.replace("EFFECT", f"{lab.effect}; {latch.hold}"))
    worker = fleet.worker()
    fleet.submit()
    pid = latch.wait()
    other = fleet.worker("b")
    worker.process.send_signal(signal.SIGSTOP)
    try:
        assert fleet.json("answer", "d", "yes", expect=2)["error"]["code"] == "worker_unreachable"
        until(
            lambda: any(
                "TIMED_OUT" in event["eventType"] and "ACTIVITY" in event["eventType"]
                for event in fleet.server.history("d")
            )
        )
    finally:
        worker.process.send_signal(signal.SIGCONT)
    until(lambda: "lastHeartbeatTime" in fleet.server.cli("workflow", "describe", "-w", "jumar/d", "-o", "json"))
    assert is_alive(pid)
    latch.release()
    assert fleet.json("resume", "d")["worker"] == worker.name
    assert lab.effects() == ["note"]
    turns = [event.get("activityTaskScheduledEventAttributes") for event in fleet.server.history("d")]
    first, *later = (turn["taskQueue"]["name"] for turn in turns if turn)
    assert (first, set(later)) == ("jumar", {f"jumar-worker-{worker.name}"})
    assert not (other.home / "clones").exists()


def test_a_cancellation_waits_for_a_worker_that_is_away(fleet, lab):
    lab.given(f"steps:\n  ask: {{wait: Go, next: act}}\n  act: {{run: '{lab.effect}', next: success}}")
    worker = fleet.worker()
    fleet.submit()
    fleet.reaches("waiting")
    worker.stop()
    listing = lab.start("list", "--address", fleet.server.address)
    done = fleet.cli("cancel", "d")
    assert "complete once its worker is back" in done.stderr
    assert f"jumar resume d --address {fleet.server.address} --elsewhere" in done.stdout
    assert '"status": "unknown"' in listing.communicate()[0]
    fleet.worker()
    fleet.reaches("cancelled")
    assert lab.effects() == []
