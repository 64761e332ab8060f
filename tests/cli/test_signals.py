"""Real processes: who owns a Delivery, and what a signal leaves behind."""

import shutil
import signal

import pytest

from tests.support.lab import finish, is_alive, once

pytestmark = once


def held(lab, recovery="restart"):
    latch = lab.latch()
    grandchild = f"setsid sleep 600 & echo $! > {lab.folder}/grandchild"
    lab.given(f"steps: {{a: {{run: '{lab.effect}; {grandchild}; {latch.hold}', recovery: {recovery}, next: success}}}}")
    owner = lab.start(*lab.run_arguments())
    return latch, owner, [latch.wait(), int((lab.folder / "grandchild").read_text())]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_stops_the_children_and_leaves_it_resumable(lab, number):
    _, owner, pids = held(lab, "intervene")
    owner.send_signal(number)
    code, report = finish(owner)
    assert (code, report["status"], [is_alive(pid) for pid in pids]) == (130, "interrupted", [False, False])
    assert "jumar resume d --recover done" in lab.cli("resume", "d", expect=4).stdout
    report = lab.json("resume", "d", "--recover", "done", "--result", '{"output": "mine"}')
    assert (report["results"]["a"]["output"], lab.effects()) == ("mine", ["a"])


@pytest.mark.slow
def test_invariant_9_a_dead_owner_shows_at_once_and_of_two_heirs_one_reaps_and_one_is_busy(lab, tmp_path):
    latch, owner, pids = held(lab)
    assert lab.json("status", "d")["status"] == "running"
    assert lab.json("resume", "d", "--recover", "restart", expect=2)["error"]["code"] == "busy"
    owner.kill()
    owner.wait()
    assert (lab.json("status", "d", cwd=tmp_path)["status"], all(map(is_alive, pids))) == ("interrupted", True)
    shutil.rmtree(lab.package)
    heirs = [lab.start("resume", "d") for _ in range(2)]
    latch.wait()
    assert not any(map(is_alive, pids))
    driver = int(lab.rows("coordinator", "SELECT owner FROM deliveries")[0][0].partition("-")[0])
    loser, winner = sorted(heirs, key=lambda heir: heir.pid == driver)
    code, refused = finish(loser)
    assert (code, refused["error"]["code"]) == (2, "busy")
    latch.release()
    assert (finish(winner)[0], lab.effects()) == (0, ["a", "a"])


@pytest.mark.parametrize("lives", [True, False], ids=["live owner", "dead owner"])
def test_invariant_9_cancel_returns_once_the_process_tree_is_dead(lab, lives):
    _, owner, pids = held(lab)
    if not lives:
        owner.kill()
        owner.wait()
    assert (lab.json("cancel", "d")["status"], any(map(is_alive, pids))) == ("cancelled", False)
    assert not lives or finish(owner)[0] == 6
