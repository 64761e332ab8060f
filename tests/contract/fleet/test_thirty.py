"""Thirty Deliveries on three workers, while a worker and the server are killed."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import psutil
import pytest

from tests.support.fleet import until
from tests.support.lab import is_alive
from tests.support.repos import git

WORKFLOW = """
inputs: {name: string, asks: boolean}
defaults: {asks: false}
steps:
  implement: {role: engineer, prompt: "Greet {{ inputs.name }}", next: build}
  build:
    run: |
      EFFECT
      case $JUMAR_DELIVERY in HOLDS esac
    next: {inputs.asks: {true: approve, false: ship}}
  approve: {wait: "Ship it?", next: ship}
  ship:
    run: |
      EFFECT
    next: success
"""
IDS = [f"d{number:02}" for number in range(30)]
ANSWERED, CANCELLED, KILLED, STEADY = IDS[0], IDS[1], IDS[4], IDS[5]


@pytest.mark.timeout(600)
def test_each_is_published_once_and_no_step_runs_twice(fleet, lab):
    latches = {id: lab.latch(id) for id in (CANCELLED, KILLED, STEADY)}
    holds = " ".join(f"{id}) {latch.hold};;" for id, latch in latches.items())
    effect = f'echo "$JUMAR_DELIVERY/$JUMAR_STEP" >> {lab.folder}/effects'
    replies = "implement: [{write: {src/a.py: 'x = 1'}, result: {summary: Greet}}]"
    lab.given(WORKFLOW.replace("EFFECT", effect).replace("HOLDS", holds), replies)
    batch = lab.folder / "batch.json"
    batch.write_text(json.dumps([{"id": id, "inputs": {"name": id, "asks": id == ANSWERED}} for id in IDS]))
    workers = {worker.name: worker for worker in [fleet.worker(home) for home in "abc"]}
    listening = [each for each in psutil.Process(fleet.server.daemon.process.pid).net_connections() if not each.raddr]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}

    assert all(each["is_new"] for each in fleet.submit("--batch", batch, id=None)["deliveries"])
    pids = {id: latch.wait() for id, latch in latches.items()}
    holders = {id: fleet.ask(lambda fleet, id=id: fleet.standing(id)).worker for id in latches}
    victim = workers[holders[KILLED]]
    victim.kill()
    fleet.server.daemon.kill()
    assert fleet.json("status", KILLED, expect=2)["error"]["code"] == "server_unreachable"
    fleet.server.start()

    away = fleet.json("status", KILLED)
    assert (away["status"], away["error"]["code"]) == ("unknown", "worker_unreachable")
    assert fleet.worker(victim.home.name).name == victim.name
    assert not any(each["is_new"] for each in fleet.submit("--batch", batch, id=None)["deliveries"])

    # With two slots each, the victim did not hold all three.
    spared = [id for id in latches if holders[id] != victim.name]
    assert spared
    assert all(is_alive(pids[id]) for id in spared)
    assert fleet.json("cancel", CANCELLED)["status"] == "cancelled"
    if STEADY in spared:
        latches[STEADY].release()

    ruled = set()

    def all_have_ended():
        rows = fleet.json("list")["deliveries"]
        for row in rows:
            id = row["delivery"]
            if row["status"] == "waiting":
                fleet.json("answer", id, '{"approved": true}')
            elif row["status"] == "intervention":
                # As a person would: find out whether the command that was cut short had its effect.
                (pending,) = fleet.json("status", id)["pending"]
                order = {"recover": "done" if f"{id}/{pending['step']}" in lab.effects() else "restart"}
                fleet.json("answer", id, json.dumps(order))
                assert row["worker"] == victim.name
                ruled.add(id)
        return all(row["status"] in ("success", "failure", "cancelled") for row in rows) and rows

    rows = until(all_have_ended)
    others = [id for id in IDS if id != CANCELLED]
    statuses = {row["delivery"]: row["status"] for row in rows}
    assert statuses == {CANCELLED: "cancelled"} | dict.fromkeys(others, "success")
    assert {row["worker"] for row in rows} == set(workers)
    assert KILLED in ruled
    assert not any(map(is_alive, pids.values()))
    assert fleet.json("status", ANSWERED)["path"] == ["implement", "build", "approve", "ship"]

    expected = [f"{id}/{step}" for id in others for step in ("build", "ship")] + [f"{CANCELLED}/build"]
    assert Counter(lab.effects()) == Counter(expected)
    assert Counter(id for worker in workers.values() for id in _agent_attempts(worker.home)) == Counter(IDS)
    assert fleet.remote.refs() == [f"refs/heads/jumar/{id}" for id in others]
    for id in others:
        (commit,) = fleet.remote.moves(f"jumar/{id}")
        assert git(fleet.remote.folder, "log", "--format=%s", commit).splitlines() == ["Greet", "Start"]
    assert all(len(list((worker.home / "clones").iterdir())) == 1 for worker in workers.values())


def _agent_attempts(home):
    with closing(sqlite3.connect(home / "invocation.db")) as store:
        return [delivery for (delivery,) in store.execute("SELECT delivery FROM attempts")]
