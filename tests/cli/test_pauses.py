"""Each place that shows a Delivery says why it is paused, and until when."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.docs import blocks
from tests.support.lab import once
from tests.support.repos import write

pytestmark = once
WORK = "steps: {work: {role: engineer, prompt: p, next: success}}"
LIMITED = "work: [{write: {src/b: b}, limit: 4h, result: {summary: s}}]"


@pytest.mark.slow
def test_the_terminal_status_list_and_logs_say_why_and_until_when(lab, on_terminal):
    lab.given(WORK, LIMITED)
    terminal = on_terminal()
    terminal.until("paused by a usage limit until", "a scripted limit", "Ctrl-C")
    report = lab.json("status", "d")
    until = datetime.strptime(report["paused"].pop("until"), "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=UTC)
    assert (report["status"], report["paused"]) == ("running", {"step": "work", "reason": "usage_limit"})
    assert timedelta(hours=3) < until - datetime.now(UTC) < timedelta(hours=5)
    said = f"paused by a usage limit until (\\S+ )?{until.astimezone():%H:%M:%S}"
    for text in (terminal.text, lab.cli("status", "d").stdout, lab.cli("list").stdout):
        assert re.search(said, text), text
    assert lab.json("list")["deliveries"][0]["paused"]["reason"] == "usage_limit"
    assert re.search(rf"paused \| .*a scripted limit.*{until:%H:%M:%S} UTC", lab.cli("logs", "d").stdout)
    terminal.type("\x03")
    assert terminal.finish() == 130


def test_max_pause_stops_it_with_the_cause(lab):
    lab.given(WORK, LIMITED)
    report = lab.json(*lab.run_arguments(), "--max-pause", "1h", expect=130)
    assert (report["status"], report["error"]["code"], report["paused"]) == ("interrupted", "usage_limit", None)
    assert "cannot reach its model" in lab.cli("list").stdout
    assert "such as 30s" in lab.cli("resume", "d", "--max-pause", "soon", expect=2).stderr


@pytest.mark.slow
def test_the_docs_case_passes_on_the_starter_package(lab):
    lab.cli("init", expect=0)
    write(lab.repo, {"my-workflow/tests/night.yaml": blocks("docs/reference/testing.md", "yaml")[0]})
    assert "night" in lab.cli("test", "my-workflow", expect=0).stdout


def test_a_case_may_expect_a_limit_to_outlast_the_longest_pause(lab):
    case = "replies: {work: {limit: 7d, result: {summary: s}}}\nexpect: {status: interrupted}"
    write(lab.given(WORK).package, {"tests/week.yaml": case})
    assert "week" in lab.cli("test", lab.package, expect=0).stdout
