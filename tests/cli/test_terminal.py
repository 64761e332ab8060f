"""Questions and waits on a real pseudo-terminal."""

import pytest

from tests.support.lab import once

pytestmark = once


@pytest.fixture
def asking(lab):
    lab.given(
        """
        steps:
          work: {role: engineer, prompt: p, ask: true, next: ok}
          ok:
            wait: Ship
            timeout: 1h
            result:
              go: boolean
              size: integer
              verdict: [approve, revise, reject]
              tags: {array: string}
              owner: {name: {schema: {type: string, description: Who is on call}}}
              backup?: {name: string}
              note?: string
            next: success
        """,
        'work: [{ask: "Which \\e]0;owned\\a port\\n? ok asks \\u202e", result: {summary: s}}]',
    )


def test_a_question_and_a_wait_are_asked_in_place_field_by_field(lab, asking, on_terminal):
    terminal = on_terminal()
    for prompt, keys in [
        ("answer: ", "8080"),
        ("go (y/n): ", "maybe"),
        ("go (y/n): ", "y"),
        ("size (integer): ", "large"),
        ("size (integer): ", "3"),
        ("verdict (approve/revise/reject): ", "re"),
        ("verdict (approve/revise/reject): ", "rev"),
        ("tags[1] (optional): ", "12"),
        ("tags[2] (optional): ", ""),
        ("owner.name: ", "Ann"),
        ("give backup? (y/n): ", "n"),
        ("note (optional): ", ""),
    ]:
        terminal.answer(prompt, f"{keys}\n")
    assert terminal.finish() == 0
    answer = {"go": True, "size": 3, "verdict": "revise", "tags": ["12"], "owner": {"name": "Ann"}}
    assert lab.json("status", "d")["results"]["ok"] == answer
    assert "  | Which \\x1b]0;owned\\x07 port\n  | ? ok asks \\u202e\n  answer: 8080\n" in terminal.text
    assert ("  Type y or n." in terminal.lines, "  That could be revise or reject." in terminal.lines) == (True, True)
    assert ("It expires at" in terminal.text, "  Who is on call" in terminal.lines) == (True, True)


@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_an_answer_from_another_process_is_taken_and_ctrl_d_leaves_a_request_open(lab, asking, on_terminal, kind):
    terminal = on_terminal(TERM=kind)
    terminal.answer("answer: ", "half a line")
    lab.cli("answer", "d", "8080", expect=0)
    terminal.answer("go (y/n): ", "\x04")
    assert terminal.finish() == 3
    assert "answered elsewhere" in terminal.text and terminal.lines[-1].endswith("jumar resume d")
    assert (b"\x1b" in terminal.raw) == (kind != "dumb")


def test_keys_that_were_typed_before_a_wait_do_not_answer_it_and_ctrl_c_leaves_it_open(lab, on_terminal):
    latch = lab.latch()
    lab.given(f"steps: {{a: {{run: '{latch.hold}', next: ok}}, ok: {{wait: Ship, next: success}}}}")
    terminal = on_terminal()
    latch.wait()
    terminal.type("y\n")
    terminal.until("Ctrl-C")
    latch.release()
    terminal.answer("approved (y/n): ", "maybe\n")
    terminal.answer("approved (y/n): ", "\x03")
    assert (terminal.finish(), terminal.lines[-1].split()) == (3, ["then", "jumar", "resume", "d"])
    assert "elsewhere" not in terminal.text


def test_a_diff_in_a_wait_is_shown_as_the_file_has_it_and_stays_behind_the_margin(lab, on_terminal):
    lines = "".join(f"{letter * 150}\\n" for letter in "x字")
    lab.given(
        """
        steps:
          work: {role: engineer, prompt: p, next: ok}
          ok: {wait: "Ship? {{ delivery.diff }}", next: success}
        """,
        f'work: [{{write: {{src/b: "a\\e[31mb\\n{lines}"}}, result: {{summary: s}}}}]',
    )
    terminal = on_terminal()
    terminal.until("approved (y/n)")
    assert "  | +a\\x1b[31mb" in terminal.lines
    assert {line[:4] for line in terminal.lines if "xxx" in line or "字" in line} == {"  | "}
    terminal.type("\x04")
    assert terminal.finish() == 3
    assert lab.cli("list").stdout.splitlines()[-1] == "  wait at ok: Ship?"
