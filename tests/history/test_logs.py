import io
import json
import re
import signal
import subprocess

import anyio
import pytest
from msgspec.structs import replace

from jumar.cli.text.log_printer import LogPrinter
from jumar_actors.invocation import history
from tests.support.history import admit, run
from tests.support.lab import JUMAR, finish, spawned

WORKFLOW = r"""
steps:
  work: {role: engineer, prompt: Do it., ask: true, gates: ["echo gated; test -f src/b"], next: all}
  all: {parallel: [lint, judge], join: collect, next: ok}
  lint: {run: "printf 'a\\033]0;t\\007\\nwork, attempt 9\\n'; exit 1"}
  judge: {role: reviewer, prompt: Judge it.}
  ok: {wait: "Ship?", result: string, next: success}
"""
REPLIES = """
work:
  - {write: {src/c: c}, usage: {tokens: 1200, cost: 0.5}, result: {summary: first}}
  - {write: {src/b: b}, ask: "Which?", result: {summary: second}}
judge: [{result: {summary: fine}}]
"""


def headings(text):
    return [line.partition("  ")[0] for line in text.splitlines() if line and "|" not in line]


def labelled(text):
    return re.findall(r"(?m)^.{9} *(\w[\w ]*) \| ?(.*)", text)


def follow(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return spawned([JUMAR, "logs", "d", "--follow", *arguments], text=True, **pipes)


def read_until(stream, wanted):
    lines = []
    for line in stream:
        lines.append(line)
        if wanted in line:
            return "".join(lines)
    raise AssertionError(lines)


def test_it_tells_each_attempt_and_what_others_wrote_stays_behind_the_margin(lab, shell):
    run(lab.given(WORKFLOW, REPLIES), id="d1")
    anyio.run(lambda: lab.resume("That", id="d1"))
    whole = shell("logs", "d")
    assert "jumar status d1" in shell.errors
    assert headings(whole) == [
        *("work, attempt 1", "work, attempt 2", "lint, attempt 1", "judge, attempt 1", "all, attempt 1", "ok")
    ]
    assert ("\x1b" not in whole, r"a\x1b]0;t\x07" in whole, "| work, attempt 9" in whole) == (True, True, True)
    assert "(as for work, attempt 1)" in whole
    first = labelled(shell("logs", "d", "--step", "work", "--attempt", 1))
    assert [label for label, _ in first] == [
        *("instructions", "prompt", "note", "result", "gate", "output", "exit", "usage", "rejected", "rolled back")
    ]
    assert dict(first)["usage"] == "1,200 tokens, $0.50" and dict(first)["rejected"].startswith("gate_failed: ")
    second = labelled(shell("logs", "d", "--step", "work", "--attempt", 2))
    assert second[3:6] == [("question", "Which?"), ("answer", "That"), ("result", '{"summary":"second"}')]
    assert second[-1][0] == "committed"
    assert headings(shell("logs", "d", "--step", "all")) == headings(whole)[2:5]
    (visit,) = shell.json("logs", "d", "--step", "work")["visits"]
    prompts = [entry["text"] for each in visit["attempts"] for entry in each["entries"] if entry["kind"] == "prompt"]
    assert prompts == [brief["prompt"] for brief in lab.briefs("work", "d1")]
    assert shell.refusal("logs", "d", "--step", "ok", "--attempt", 1)["message"].endswith("It has: none.")
    assert shell.refusal("logs", "x")["code"] == "unknown_delivery"
    assert shell("logs", "d", "--follow") == whole


def test_a_step_is_found_by_the_name_that_the_live_view_gave_it(lab, shell):
    steps = """
    steps:
      fan: {parallel: [lint, each], join: collect, next: write}
      lint: {run: "true"}
      each: {workflow: pair.yaml, each: "['a', 'b']"}
      write: {workflow: write.yaml, each: "['a', 'b']", next: success}
    """
    pair = "steps: {both: {parallel: [one], join: collect, next: success}, one: {run: 'true'}}"
    write = "steps: {make: {run: [touch, '{{ item }}'], write: ['*'], next: success}}"
    run(lab.given(steps, "", {"pair.yaml": pair, "write.yaml": write}))
    for name, found in {
        "fan/lint": ["lint"],
        "fan/each[2]/both/one": ["each[2]/one"],
        "fan/each/both/one": ["each[1]/one", "each[2]/one"],
        "each[2]": ["each[2]/both", "each[2]/one"],
        "fan/each[2]": ["each[2]/both", "each[2]/one"],
        "fan/make": [],
    }.items():
        assert [visit["name"] for visit in shell.json("logs", "d", "--step", name)["visits"]] == found
    assert [file["path"] for file in shell.json("diff", "d", "--step", "write[2]")["files"]] == ["b"]


def test_it_says_when_nothing_has_run_time_ran_out_or_activity_was_dropped(lab, shell, monkeypatch):
    monkeypatch.setattr(history, "MAX_LOG_LINES", 2)
    lab.given(
        """
        steps:
          work: {role: engineer, prompt: p, next: slow}
          slow: {run: sleep 60, timeout: 10ms, on: {failure: ok}, next: ok}
          ok: {wait: Go, timeout: 1ms, next: success}
        """,
        "work: [{write: {a: a, b: b, c: c}, result: {summary: s}}]",
    )
    admit(lab, repo=None)
    assert (shell("logs", "d"), shell.errors.splitlines()[0]) == ("", "No step has run.")
    while run(lab, repo=None).status == "waiting":
        pass
    told = labelled(shell("logs", "d"))
    assert [text for label, text in told if label == "note"] == [
        "Its oldest activity is left out.",
        "write b",
        "write c",
    ]
    assert (dict(told)["exit"][:9], dict(told)["answer"], told[-1][0]) == ("timed out", "none came in time", "expired")


@pytest.mark.slow
def test_a_follower_sees_each_piece_once_while_another_process_drives(lab, shell):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          work: {{role: engineer, prompt: p, next: hold}}
          hold: {{run: '{latch.hold}; echo freed', next: success}}
        """,
        "work: [{error: retryable}, {write: {src/b: b}, result: {summary: s}}]",
    )
    admit(lab)
    with follow() as follower, follow("--json") as quiet, follow("--step", "work", "--attempt", "1") as narrow:
        driver = lab.start("resume", "d")
        latch.wait()
        assert narrow.wait() == 0
        seen = read_until(follower.stdout, latch.hold)
        latch.release()
        seen += follower.stdout.read()
        told = json.loads(quiet.communicate()[0])
        assert (finish(driver)[0], follower.wait()) == (0, 0)
    assert (seen, told) == (shell("logs", "d"), shell.json("logs", "d"))


@pytest.mark.slow
def test_ctrl_c_ends_the_follower_quietly(lab):
    latch = lab.latch()
    driver = lab.given(f"steps: {{hold: {{run: '{latch.hold}', next: success}}}}").start(*lab.run_arguments())
    latch.wait()
    with follow("--json") as follower:
        read_until(follower.stderr, latch.hold)
        follower.send_signal(signal.SIGINT)
        out, errors = follower.communicate()
    assert (follower.returncode, json.loads(out)["error"]["code"], errors) == (130, "interrupted", "")
    latch.release()
    assert finish(driver)[0] == 0


@pytest.mark.slow
def test_a_follower_sees_a_commands_lines_while_it_runs_and_each_once(lab, shell):
    latch = lab.latch()
    command = rf'printf "%s\n12" "$(seq 12000)"; {latch.hold}; echo 001; seq 12002 20000'
    driver = lab.given(f"steps: {{count: {{run: '{command}', next: success}}}}").start(*lab.run_arguments())
    latch.wait()
    with follow() as follower:
        seen = read_until(follower.stdout, "| 12000")
        assert shell("logs", "d").endswith("| 12\n")
        latch.release()
        seen += follower.stdout.read()
    assert finish(driver)[0] == 0
    assert re.findall(r"(?m)\| (\d+)$", seen) == [str(number) for number in range(1, 20001)]


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.slow
def test_what_a_command_printed_before_it_was_cut_short_outlives_the_delivery(lab, shell, is_killed):
    latch = lab.latch()
    command = rf'printf "test_one ok\ntest_two ..."; {latch.hold}'
    driver = lab.given(f"steps: {{test: {{run: '{command}', next: success}}}}").start(*lab.run_arguments())
    latch.wait()
    if is_killed:
        with follow() as follower:
            read_until(follower.stdout, "output | test_one ok")
            driver.kill()
    assert anyio.run(lab.cancel).status == "cancelled"
    told = shell("logs", "d")
    assert re.findall(r"(?m)\| (test_.*)", told) == ["test_one ok", "test_two ..."]
    assert "exit" not in dict(labelled(told))
    assert not (lab.home / "packages" / "d").exists()


@pytest.mark.anyio
async def test_a_follower_names_an_agent_that_starts_between_two_of_its_reads(lab):
    lab.given("steps: {work: {role: engineer, prompt: p, next: success}}", "work: [{result: {summary: s}}]")
    await lab.run(id="d")
    async with lab.open() as system:
        logs = await system.logs("d")
    [visit], printer = logs.visits, LogPrinter("d", io.StringIO(), follows=True)
    early = replace(visit, outcome="running", attempts=(replace(visit.attempts[0], outcome="running", agent=None),))
    seen = [*printer.lines([early], logs.transcripts), *printer.lines([visit], logs.transcripts)]
    assert seen == list(LogPrinter("d", io.StringIO(), follows=False).lines([visit], logs.transcripts))
