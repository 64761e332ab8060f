"""`jumar serve --drain`."""

import pytest

from tests.support.lab import once

pytestmark = [once, pytest.mark.slow]


def test_sigterm_lets_the_running_step_end_and_starts_no_other(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          ok: {{wait: Go, next: a}}
          a: {{run: '{latch.hold}; {lab.effect}', next: b}}
          b: {{run: '{lab.effect}', next: success}}
        """
    )
    lab.cli(*lab.run_arguments(), expect=3)
    server = lab.start("serve", "--port", "0", "--drain", "10m")
    server.stdout.readline()
    lab.cli("answer", "d", '{"approved": true}', expect=0)
    latch.wait()
    server.terminate()
    assert any("Draining" in line for line in server.stderr)
    latch.release()
    assert (server.wait(), lab.effects(), lab.json("status", "d")["status"]) == (0, ["a"], "interrupted")
    assert (lab.json("resume", "d")["status"], lab.effects()) == ("success", ["a", "b"])
