"""A paused Delivery on a fleet."""

from tests.support.fleet import until

WORK = "steps: {work: {role: engineer, prompt: p, next: success}}"


def test_a_paused_delivery_says_why_takes_no_slot_and_holds_up_no_drain(fleet, lab):
    worker = fleet.worker(slots=1)
    lab.given(WORK, "work: [{limit: 4h, result: {summary: s}}]")
    fleet.submit(id="night")
    worker.says("night: work is paused until")
    lab.given(WORK, "work: [{write: {src/b: b}, outage: 3s, result: {summary: s}}]")
    fleet.submit(id="blip")
    fleet.reaches("success", "blip")

    report = fleet.json("status", "night")
    assert (report["status"], report["paused"]["reason"], report["error"]) == ("running", "usage_limit", None)
    until(lambda: "work is paused by a usage limit until" in fleet.cli("list").stdout)
    worker.process.terminate()
    assert worker.wait() == 0
    fleet.worker(slots=1).says("night: work is paused until")
    assert fleet.json("status", "night")["paused"] == report["paused"]
    assert fleet.json("cancel", "night")["status"] == "cancelled"


def test_one_that_stopped_for_a_person_rests_until_it_is_resumed(fleet, lab):
    worker = fleet.worker("a", 1, "--max-pause", "0")
    lab.given(WORK, "work: [{write: {src/b: b}, outage: 1ms, result: {summary: s}}]")
    fleet.submit()
    fleet.until(lambda standing: standing.is_resting and standing.error and standing.error.code == "provider_outage")
    assert worker.output.count("d: running") == 1
    assert fleet.json("resume", "d")["status"] == "success"
    assert worker.output.count("d: running") == 2
