import os
import re
import subprocess
from pathlib import Path

import pytest

from jumar.cli.grammar.parser import build_parser
from tests.support.docs import ROOT, blocks
from tests.support.history import run
from tests.support.lab import JUMAR, once


def steady(text):
    return re.sub(r"\d\d:\d\d:\d\d|script:\S+", "*", text).splitlines()


@once
@pytest.mark.slow
def test_the_commands_run_and_print_the_lines_that_the_page_shows(lab):
    lab.given(
        "steps: {implement: {role: engineer, prompt: p, next: success}}",
        """
        implement:
          - {write: {notes.txt: mine}, usage: {tokens: 1200, cost: 0.02}, result: {summary: Add the answer}}
          - {write: {src/b: b}, result: {summary: s}}
        """,
    )
    run(lab, id="fix-1a2b")
    env = os.environ | {"PATH": f"{Path(JUMAR).parent}:{os.environ['PATH']}"}
    shown = subprocess.check_output(
        ["sh", "-ec", *blocks("docs/reference/history.md", "sh")], cwd=lab.repo, env=env, text=True
    )
    lines = iter(steady(shown.replace("fix-1a2b", "fix-1")))
    assert all(line in lines for line in steady(blocks("docs/reference/history.md", "text")[0])), shown
    assert (lab.repo / "notes.txt").read_text() == "mine"


def test_each_option_is_on_the_page():
    page = (ROOT / "docs/reference/history.md").read_text()
    for verb in (["list"], ["logs", "ID"], ["diff", "ID"], ["prune"]):
        names = vars(build_parser().parse_args(verb)).keys() - {"verb", "id", "ids"}
        of_the_fleet = vars(build_parser().parse_args(["status", "ID"])).keys()
        assert [name for name in names - of_the_fleet if f"--{name.replace('_', '-')}" not in page] == []
