"""Which worker gets a Delivery, what its own scheduler does, and what an upgrade leaves of it."""

import io
import os
import subprocess
import tarfile

import pytest

from tests.release.old_home import read_stores
from tests.support.docs import ROOT
from tests.support.fleet import Daemon, until
from tests.support.lab import JUMAR
from tests.support.repos import git

RELEASE = "096a929"
SOURCES = ("runner", "actors", "schemas")
YES = '{"approved": true}'
QUICK = "steps: {work: {run: 'true', next: success}}"


def test_a_worker_that_is_full_of_answered_deliveries_takes_no_new_one(fleet, lab):
    latch, full = lab.latch(), fleet.worker("full", 1)
    lab.given(f"steps: {{ok: {{wait: Go, next: work}}, work: {{run: '{latch.hold}', next: success}}}}")
    fleet.submit()
    fleet.reaches("waiting")
    fleet.cli("answer", "d", YES)
    latch.wait()
    lab.given(QUICK)
    fleet.submit(id="a")
    fleet.until(lambda standing: standing.turns, "a")  # the poll that was open has brought it, and it is declined
    idle = fleet.worker("idle", 1)
    fleet.submit(id="b")
    assert [fleet.reaches("success", id).worker for id in "ab"] == [idle.name] * 2
    idle.stop()
    fleet.submit(id="c")
    latch.release()
    assert fleet.reaches("success", "c").worker == full.name


def test_an_answer_in_the_workers_home_is_carried_on_and_reported(fleet, lab):
    worker = fleet.worker()
    lab.given("steps: {ok: {wait: Go, next: success}}")
    fleet.submit()
    fleet.reaches("waiting")
    lab.cli("answer", "d", YES, env=os.environ | {"JUMAR_HOME": str(worker.home)}, expect=0)
    fleet.reaches("success")


def test_a_branchs_question_is_listed_and_told_to_a_resume_while_its_sibling_works(fleet, lab):
    latch = lab.latch()
    branches = f"work: {{role: reviewer, prompt: p, ask: true}}, long: {{run: '{latch.hold}'}}"
    steps = f"steps: {{both: {{parallel: [work, long], join: collect, next: success}}, {branches}}}"
    lab.given(steps, "work: {ask: Which, result: {summary: s}}")
    fleet.worker()
    fleet.submit()
    latch.wait()
    resume = Daemon(JUMAR, "resume", "d", "--address", fleet.server.address)
    try:
        resume.says("work needs you, while other steps go on")
        rows = until(lambda: fleet.json("list", "--needs-person")["deliveries"])  # Temporal's list may lag
        assert [row["status"] for row in rows] == ["running"]
        fleet.cli("answer", "d", "This")
        latch.release()
        assert resume.wait() == 0
    finally:
        resume.kill()


def test_deliveries_that_are_open_on_a_released_worker_survive_the_upgrade(fleet, lab, monkeypatch):
    archive = subprocess.run(["git", "archive", RELEASE, *SOURCES], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy of the repository lacks the released commit")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(lab.folder / "release", filter="data")
    latch = lab.latch()
    first = f"first: {{run: '{lab.effect}; echo new > NEWS', write: [NEWS], next: then}}"
    with monkeypatch.context() as released:
        released.setenv("PYTHONPATH", os.pathsep.join(str(lab.folder / "release" / each) for each in SOURCES))
        released.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # the release's source must not count as ours
        old = fleet.worker()
        lab.given(f"steps: {{{first}, then: {{wait: Go, timeout: 24h, next: success}}}}")
        fleet.submit(id="waits")
        lab.given(f"steps: {{{first}, then: {{run: '{latch.hold_once}', recovery: restart, next: success}}}}")
        fleet.submit(id="works")
        latch.wait()
        fleet.reaches("waiting", "waits")
        old.process.terminate()
        old.says("Draining")
        old.stop()
        lab.given(f"steps: {{{first}, then: {{end: success}}}}")
        fleet.submit(id="queued")
    assert read_stores(old.home, "PRAGMA user_version")["coordinator"] == [(1,)]
    assert fleet.worker().name == old.name
    until(lambda: fleet.json("status", "waits")["pending"])
    fleet.cli("answer", "waits", YES)
    for id in ("waits", "works", "queued"):
        fleet.reaches("success", id)
        assert git(fleet.remote.folder, "show", f"jumar/{id}:NEWS") == "new"
    assert lab.effects() == ["first"] * 3
