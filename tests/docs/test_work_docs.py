"""The examples of docs/reference/work.md. Those that need Codex are run in tests/contract/test_work_codex.py."""

import re
import sys
from pathlib import Path
from typing import get_args

from jumar.work.model import Kind
from tests.work.rig import EXAMPLES, Terminal, documented_commands


def steady(text):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d|\b[0-9a-f]{12,16}\b", "*", text)


def test_the_commands_print_what_the_page_shows(repo, home, capfd, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(sys, "path", [*sys.path])
    jumar = Terminal(capfd)
    printed = {argv[1]: jumar(*argv) for argv in documented_commands(repo) if not {"codex", "login.4"} & {*argv}}
    assert steady(printed["show"].replace(str(home), "$JUMAR_HOME")) == steady((EXAMPLES / "shown.txt").read_text())
    assert printed["resume"].split()[:2] == ["login.3", "succeeded"]
    assert printed["close"].startswith("completed  login")


def test_the_provider_of_your_own(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec((EXAMPLES / "sign_off.py").read_text(), {"__name__": "example"})
    assert capsys.readouterr().out == "completed\n"


def test_each_kind_of_fact_is_listed():
    page = (Path(__file__).parents[2] / "docs/reference/work.md").read_text()
    assert [kind for kind in get_args(Kind) if f"`{kind}`" not in page] == []
