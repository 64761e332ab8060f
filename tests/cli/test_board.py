"""The view's state and lines, on the events of a real Delivery with some of them dropped."""

import random

import pytest

from jumar.cli.live.board import Board
from jumar.cli.live.layout import UNICODE, ScreenLayout
from jumar.cli.text.quantities import elapsed, spending
from jumar_schemas.reports import Usage
from tests.support.lab import once

WORKFLOW = """
steps:
  plan: {role: engineer, prompt: p, result: {tasks: {array: string}}, gates: ["true"], next: fan}
  fan: {parallel: [item1, run, broken], join: collect, next: last}
  item1: {role: reviewer, prompt: p}
  broken: {role: reviewer, prompt: p, required: false}
  run: {workflow: inner.yaml, each: steps.plan.tasks, max_concurrency: 2}
  last: {role: reviewer, prompt: p, next: success}
"""
INNER = "steps: {plan2: {role: reviewer, prompt: p, next: last}, last: {role: reviewer, prompt: p, next: success}}"
REPLY = "{usage: {tokens: 10, cost: 0.5}, result: {summary: s}}"
REPLIES = f"""
plan: [{{write: {{日本語のとても長いファイルの名前: x}}, result: {{tasks: []}}}}, {{result: {{tasks: [a, b, c]}}}}]
broken: {{error: fatal}}
item1: {REPLY}
plan2: {REPLY}
last: {REPLY}
"""


@once
def test_whichever_events_are_dropped_no_step_lingers_the_total_is_right_and_the_region_fits(lab):
    async def run():
        async with lab.given(WORKFLOW, REPLIES, {"inner.yaml": INNER}).open() as system:
            await system.runner.execute(activation := await lab.admit(system))
        return activation

    layout = ScreenLayout(UNICODE, lab.virtually(run))
    whole = Board()
    labels = {row.label for event in lab.events if (row := whole.take(event, 0))}
    inner = {f"fan/run[{item}]/{step}" for item in (1, 2, 3) for step in ("plan2", "last")}
    assert labels == {"plan", "fan", "fan/item1", "fan/broken", "fan/run", "last", *inner}
    ending = [event for event in lab.events if event.place.startswith("/3.last") and event.kind != "attempt"]

    for seed in range(60):
        chance, board = random.Random(seed), Board()
        for event in lab.events:
            if event in ending or chance.random() < seed / 60:
                row = board.take(event, 0)
                width, height = chance.randint(1, 90), chance.randint(0, 12)
                ctrl_c = None if seed % 2 else "Ctrl-C to stop; resume goes on"
                region = [*layout.running(board, 1, width, height), layout.footer(board, 1, ctrl_c, width)]
                assert len(region) <= height + 1 and all(line.cell_len <= width for line in region), seed
                assert row is None or row.label in labels, seed
        assert (board.rows, board.usage.tokens, board.usage.cost) == ([], 80, 4), seed


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.04, "0.0s"), (59.9, "59s"), (60, "1m00s"), (3599.9, "59m59s"), (90_061, "25h01m")]
)
def test_elapsed_time(seconds, text):
    assert elapsed(seconds) == text


def test_what_is_unknown_is_never_shown_as_nothing_spent():
    assert spending(999_999, 0, Usage(999_999, None)) == ["1.00M tokens"]
    assert spending(5, 0.02, Usage(None, None)) == ["5+ tokens", "$0.02+"]
