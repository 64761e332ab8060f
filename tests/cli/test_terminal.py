"""Questions and waits on a real pseudo-terminal."""

import os
import pty
import subprocess

import pytest

from tests.support.lab import JUMAR, once

pytestmark = once


class Terminal:
    def __init__(self, lab):
        self._master, slave = pty.openpty()
        self.screen, self._read_up_to = "", 0
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(
            [JUMAR, *map(str, lab.run_arguments())], cwd=lab.repo, start_new_session=True, **streams
        )
        os.close(slave)

    def expect(self, text, then=""):
        while (place := self.screen.find(text, self._read_up_to)) < 0:
            self.screen += os.read(self._master, 65536).decode(errors="replace")
        self._read_up_to = place + len(text)
        os.write(self._master, then.encode())

    def close(self):
        self.process.terminate()
        os.close(self._master)
        self.process.wait()


@pytest.fixture
def terminal(lab):
    lab.given(
        """
        steps:
          work: {role: engineer, prompt: p, ask: true, next: ok}
          ok: {wait: Ship, result: {go: boolean, size: integer, "note?": string}, next: success}
        """,
        'work: [{ask: "Which \\e]0;owned\\a port", result: {summary: s}}]',
    )
    terminal = Terminal(lab)
    yield terminal
    terminal.close()


def test_a_question_and_a_wait_are_asked_in_place_field_by_field(lab, terminal):
    terminal.expect("answer: ", "8080\n")
    terminal.expect("go (y/n): ", "y\n")
    terminal.expect("size (integer): ", "large\n")
    terminal.expect("size (integer): ", "3\n")
    terminal.expect("note (optional): ", "\n")
    terminal.expect("no file changed")
    assert terminal.process.wait() == 0
    assert lab.json("status", "d")["results"]["ok"] == {"go": True, "size": 3}
    assert "\x1b]0" not in terminal.screen


def test_an_answer_from_another_process_is_taken_and_ctrl_d_leaves_a_request_open(lab, terminal):
    terminal.expect("answer: ")
    lab.cli("answer", "d", "8080", expect=0)
    terminal.expect("go (y/n): ", "\x04")
    terminal.expect("jumar resume d")
    assert terminal.process.wait() == 3
