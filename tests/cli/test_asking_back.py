"""A question with evidence, on a real pseudo-terminal."""

import pytest

from tests.host.test_briefings import REPLIES, WORKFLOW
from tests.support.lab import once


@once
@pytest.mark.slow
def test_a_question_mark_asks_back_and_a_letter_chooses(lab, on_terminal):
    lab.given(WORKFLOW, REPLIES)
    terminal = on_terminal()
    for keys in ("?", "? Is 80 free?", "b"):
        terminal.answer("answer: ", f"{keys}\n")
    assert terminal.finish() == 0
    assert "Write your question after the ?" in terminal.text and "Agent: Nothing listens there." in terminal.text
    assert "Person: Is 80 free?\n  Agent: Nothing listens there.\nAnswer: 8080" in lab.prompts("work")[1]
