"""Which Jumar, Python and system a Delivery ran under."""

import platform
from importlib.metadata import version

import anyio
import pytest

from jumar_actors.system import runtime
from tests.support.lab import once

WAITS = "steps: {a: {wait: w, max_visits: 3, next: a, on: {exhausted: success}}}"


@once
@pytest.mark.slow
def test_a_delivery_records_what_it_ran_under_and_tells_each_change_once(lab, monkeypatch):
    here, upgraded = runtime.RUNTIME, "jumar 99, Python 4.0.0, linux riscv64"
    assert here.startswith(f"jumar {version('jumar')}, Python {platform.python_version()}, ")
    anyio.run(lambda: lab.given(WAITS).run(repo=None))
    assert "Python" not in lab.cli("logs", "d").stderr

    with monkeypatch.context() as patched:
        patched.setattr(runtime, "RUNTIME", upgraded)
        for _ in range(2):
            anyio.run(lab.resume, {"approved": True})
    assert anyio.run(lab.resume, {"approved": True}).status == "success"

    notices = [event.text for event in lab.events if event.kind == "notice"]
    assert [(here in text, upgraded in text) for text in notices] == [(True, True)] * 2
    assert [each["name"] for each in lab.json("logs", "d")["runtimes"]] == [here, upgraded, here]
    assert upgraded in lab.cli("logs", "d").stderr
