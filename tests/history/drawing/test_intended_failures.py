from datetime import datetime
from pathlib import Path

import anyio
import pytest

import jumar
from jumar.cli.live.board import Board
from jumar.cli.live.layout import UNICODE, ScreenLayout
from tests.support.lab import once

# By its shape `check` looks as `red` does: failing leads nearer to success, and passing leads back.
WORKFLOW = """
steps:
  red: {run: "false", meant_to_fail: true, max_visits: 2, next: {passed: {true: red, false: check}}}
  check: {run: "false", next: {passed: {true: red, false: ask}}}
  ask: {wait: Take it anyway, timeout: 2d, next: success}
"""


@once
@pytest.mark.slow
def test_only_a_declared_failure_is_shown_as_meant_and_the_list_gives_the_deadline(lab):
    async def run():
        async with lab.given(WORKFLOW).open() as system:
            await system.runner.execute(activation := await lab.admit(system))
        return activation

    layout, board = ScreenLayout(UNICODE, anyio.run(run)), Board()
    lines = [line for each in lab.events if (row := board.take(each, 0)) for line in layout.record(each, row, 0, 80)]
    assert [line.plain.split()[:2] for line in lines] == [["✓", "red"], ["✗", "check"]]
    assert [node["name"] for node in lab.json("graph", "d")["nodes"] if node["is_meant_to_fail"]] == ["red"]
    expires = datetime.fromisoformat(lab.json("status", "d")["pending"][0]["expires_at"]).astimezone()
    assert f"at ask, until {expires:%Y-%m-%d %H:%M}: Take it" in lab.cli("list").stdout


def test_a_step_whose_failure_ends_the_run_cannot_be_meant_to_fail(tmp_path):
    file = tmp_path / "w.yaml"
    file.write_text("format: 1\nname: w\nsteps: {a: {run: x, meant_to_fail: true, next: success}}")
    with pytest.raises(jumar.Refused, match="meant to fail needs a `next`"):
        jumar.load_workflow(file)


def test_of_the_commands_of_feature_only_the_red_test_is_meant_to_fail():
    workflows = jumar.load_workflow(Path(jumar.__file__).with_name("workflows") / "feature").definition.workflows
    assert {step.id for each in workflows for step in each.steps if getattr(step, "meant_to_fail", False)} == {"red"}
