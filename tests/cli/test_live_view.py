"""The live view, as a terminal emulator shows it."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support.lab import JUMAR, is_alive, once

pytestmark = once
INNER = """
steps:
  look: {role: reviewer, prompt: p, next: hold}
  hold: {run: [sh, "{{ item }}"], next: success}
"""


def shape(text):
    """Without what depends on time."""
    lines = re.sub(r"\b(\d+m)?[\d.]+s\b", "T", re.sub("[\u2800-\u28ff]", "*", text)).splitlines()
    return [re.sub(r"(?<=\S) +", " ", line) for line in lines]


@pytest.mark.slow
def test_attempts_branches_items_and_spending_show_while_they_run_and_leave_one_line_each(lab, on_terminal):
    latches = [lab.latch(name) for name in ("one", "two", "lint")]
    for number, latch in enumerate(latches):
        (lab.folder / f"{number}.sh").write_text(latch.hold)
    lab.given(
        f"""
        setup: ["true"]
        steps:
          plan: {{role: engineer, prompt: p, result: {{tasks: {{array: string}}}}, next: fan}}
          fan: {{parallel: [lint, run], join: collect, next: success}}
          lint: {{run: [sh, {lab.folder}/2.sh]}}
          run: {{workflow: inner.yaml, each: steps.plan.tasks, max_concurrency: 2}}
        """,
        f"""
        plan:
          - {{write: {{"[red]x": x}}, usage: {{tokens: 1000, cost: 0.25}}, result: {{tasks: []}}}}
          - write: {{src/b: "b\\n"}}
            usage: {{tokens: 500, cost: 0.25}}
            result: {{tasks: [{lab.folder}/0.sh, {lab.folder}/1.sh]}}
        look: {{usage: {{tokens: 100, cost: 0.1}}, result: {{summary: s}}}}
        """,
        {"inner.yaml": INNER},
    )
    terminal = on_terminal(columns=200)
    for latch in latches:
        latch.wait()
    screen = shape(terminal.until("0.sh\n", "1.sh\n", "2.sh\n").replace(str(lab.folder), ""))
    assert screen[:4] == [
        "Delivery d of workflow",
        "✓ setup T",
        "↺ plan T attempt 1 rejected",
        "    These files were changed outside the write scope: [red]x. This step may change src/**.",
    ]
    assert screen[5] == "✓ plan T → fan 1.5k tokens · $0.50"
    assert sorted(screen[6:8]) == [f"✓ fan/run[{item}]/look T → hold 100 tokens · $0.10" for item in (1, 2)]
    assert (screen[9], screen[-1]) == (
        "* fan T 200 tokens · $0.20",
        "  T · 1.7k tokens · $0.70 · Ctrl-C to stop; resume goes on",
    )
    for step in ("  * lint T\n    │ $ sh /2.sh", "    * [1] hold T\n      │ $ sh /0.sh", "    * [2] hold T\n"):
        assert step in "\n".join(screen)

    for latch in latches:
        latch.release()
    assert terminal.finish() == 0
    assert [line for line in shape(terminal.text) if "*" in line[:6] or "│" in line or "Ctrl-C" in line] == []
    assert shape(terminal.text)[-10:] == [
        "✓ fan T → success 200 tokens · $0.20",
        "",
        "success d",
        "  path plan > fan",
        "  usage 1,700 tokens, $0.70",
        "  changed +1 -0 src/b (new)",
        "  result branch jumar/d",
        "  logs jumar logs d",
        "  diff jumar diff d",
        "  next git merge jumar/d",
    ]


@pytest.mark.slow
def test_a_small_screen_that_shrinks_and_ctrl_c_and_a_resume_that_goes_on_counting(lab, on_terminal):
    names = [f"branch_with_a_long_name_{number}" for number in range(7)]
    latch = lab.latch()
    lab.given(
        f"steps:\n  a: {{role: engineer, prompt: p, next: fan}}\n"
        f"  fan: {{parallel: [held, {', '.join(names)}], join: collect, next: success}}\n"
        f"  held: {{run: '{latch.hold}', recovery: restart}}\n"
        + "".join(f"  {name}: {{role: reviewer, prompt: p}}\n" for name in names),
        "a: {usage: {tokens: 700}, result: {summary: s}}\n"
        + "".join(f"{name}: {{sleep: 1h, result: {{summary: s}}}}\n" for name in names),
    )
    terminal = on_terminal(columns=70, lines=9)
    pid = latch.wait()
    terminal.until("and 4 more", "Ctrl-C")
    terminal.resize(24, 9)
    region = shape(terminal.until("branch_with_a_long…"))[-8:]
    assert (region[0], region[1], region[-2:]) == ("", "* fan T", ["  and 4 more", "  T · 700 tokens"])
    terminal.resize(70, 9)
    terminal.type("\x03")
    assert (terminal.finish(), is_alive(pid)) == (130, False)
    assert (terminal.text.count("stopped"), "^C" in terminal.text, "more" in terminal.text) == (8, False, False)
    assert terminal.lines[-1].endswith("jumar resume d")

    again = on_terminal("resume", "d")
    latch.wait()
    assert re.search(r"held .*attempt 2", again.until("700 tokens", "attempt 2", "$ echo"))


@pytest.mark.slow
def test_many_quick_steps_each_leave_their_line_and_stdout_stays_one_object(lab, on_terminal):
    lab.given(
        "steps: {a: {role: reviewer, prompt: p, max_visits: 150, next: a}}",
        "a: {result: {summary: s}}",
    )
    terminal = on_terminal(
        *lab.run_arguments(), "--json", stdout=subprocess.PIPE, NO_COLOR="1", PYTHONIOENCODING="ascii"
    )
    assert terminal.finish() == 5
    with terminal.process.stdout as printed:
        assert len(json.load(printed)["path"]) == 150
    assert shape(terminal.text)[1:152] == [*["+ a T -> a"] * 150, "x a T exhausted -> incomplete"]
    assert terminal.raw.isascii() and not re.search(rb"\x1b\[[\d;]*m", terminal.raw)


@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_what_a_command_or_an_agent_wrote_stays_text(lab, on_terminal, kind):
    hostile = r"[bold]a[/nothing] :smile: \e[2J\e]0;t\a\x9b1A\u202e\u200f\r"
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          a:
            run: [sh, -c, 'sh {lab.folder}/hold; printf %s "$0"; exit 1', "{hostile}"]
            on: {{failure: stop}}
            next: success
          stop: {{end: failure, reason: "{hostile}."}}
        """
    )
    (lab.folder / "hold").write_text(latch.hold)
    terminal = on_terminal(columns=300, TERM=kind, COLUMNS="300")
    latch.wait()
    terminal.until("$ sh")
    latch.release()
    assert terminal.finish() == 1
    assert terminal.text.count(r"[bold]a[/nothing] :smile: \x1b[2J\x1b]0;t\x07\x9b1A\u202e\u200f") >= 2
    assert not re.search("\x1b\\[2J|\x1b]|[\x07\x9b\u202e\u200f]", terminal.raw.decode())


def test_ctrl_z_clears_the_region_and_a_job_in_the_background_draws_none(lab, on_terminal):
    first, second = lab.latch("first"), lab.latch("second")
    lab.given(f"steps: {{a: {{run: '{first.hold}', next: b}}, b: {{run: '{second.hold}', next: success}}}}")
    terminal = on_terminal("--norc", program="bash", columns=300, PS1="> ")
    terminal.answer("> ", f"{shlex.join([JUMAR, *map(str, lab.run_arguments())])}\n")
    first.wait()
    terminal.until("Ctrl-C")
    terminal.type("\x1a")
    assert "Ctrl-C" not in terminal.until("Stopped")
    terminal.answer("> ", "bg\n")
    first.release()
    second.wait()
    assert "Ctrl-C" not in terminal.until("→ b")
    terminal.type("fg\n")
    terminal.until("Ctrl-C")
    second.release()
    assert "Ctrl-C" not in terminal.until("no file changed")
