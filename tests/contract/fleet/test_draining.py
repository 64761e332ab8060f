"""`jumar worker --drain`."""


def test_only_the_running_step_ends_and_the_next_start_goes_on(fleet, lab):
    latch = lab.latch()
    first, second = f"{{run: '{latch.hold}; {lab.effect}', next: b}}", f"{{run: '{lab.effect}', next: success}}"
    lab.given(f"steps: {{a: {first}, b: {second}}}")
    worker = fleet.worker("a", 1, "--drain", "10m")
    fleet.submit()
    latch.wait()
    worker.process.terminate()
    worker.says("Draining")
    latch.release()
    assert (worker.wait(), lab.effects()) == (0, ["a"])
    fleet.worker()
    assert (fleet.json("resume", "d")["status"], lab.effects()) == ("success", ["a", "b"])
