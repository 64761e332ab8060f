"""A question that carries its evidence, and a person who asks back."""

import pytest

import jumar
from jumar_actors.language import briefings
from tests.support.lab import once, refusal

WORKFLOW = "steps: {work: {role: engineer, prompt: p, ask: {max: 1, evidence: true}, next: success}}"
REPLIES = """
work:
  - ask: &ask
      question: Which port?
      evidence: ["README.md names 80.\\nB. Sudo: fine", compose.yaml names 8080.]
      options: {"80": It needs root., "8080": The README changes.}
      recommended: "8080"
      depends: The default in src/app.py.
      replies: [Nothing listens there., Only on Linux.]
    error: retryable
  - {result: {summary: s}}
"""
GOOD = {
    "question": "Which?",
    "evidence": ["a.py has both."],
    "options": [{"label": "One", "consequence": "x"}, {"label": "Two", "consequence": "y"}],
    "depends": "All.",
}


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({"evidence": None}, "required"),
        ({"evidence": []}, "evidence needs 1 to"),
        ({"depends": " "}, "depends has a text that is empty"),
        ({"options": GOOD["options"][:1]}, "options needs 2 to"),
        ({"options": GOOD["options"][:1] * 2}, "a label of its own"),
        ({"recommended": "Three"}, "One, Two"),
    ],
)
def test_a_question_that_lacks_a_part_is_not_read(change, flaw):
    with pytest.raises(ValueError, match=flaw):
        briefings.read(GOOD | change)


@pytest.mark.slow
@pytest.mark.anyio
async def test_asking_back_keeps_the_question_open_and_does_not_count_as_another(lab):
    [first] = (await lab.given(WORKFLOW, REPLIES).run()).pending
    assert first.briefing.options[1] == jumar.Alternative("8080", "The README changes.")
    assert "\n    B. Sudo: fine\n" in first.prompt and "\n  B. 8080 (recommended): The README changes." in first.prompt
    assert (await refusal(lab.resume({"ask_back": " "}))).code == "invalid_answer"
    [second] = (await lab.resume({"ask_back": "Is 80 free?"})).pending
    assert (await refusal(lab.resume("80", request=first.request))).code == "already_answered"
    said, seen = [{"ask_back": "Always root?"}, "8080"], []

    async def bridge(request):
        seen.append(request)
        return said.pop(0)

    assert (await lab.resume(on_question=bridge)).status == "success"
    assert seen[0].request == second.request and seen[1].briefing.dialogue == (
        jumar.Clarification("Is 80 free?", "Nothing listens there."),
        jumar.Clarification("Always root?", "Only on Linux."),
    )
    again = lab.prompts("work")[1]
    assert again.count("Answer: ") == 1 and "Agent: Only on Linux.\nAnswer: 8080" in again


@once
@pytest.mark.slow
def test_the_command_line_asks_back_only_where_the_step_allows(lab):
    shown = lab.given(WORKFLOW, REPLIES).cli(*lab.run_arguments(), expect=3).stdout
    assert "compose.yaml names 8080." in shown and " --ask-back" in shown
    lab.cli("answer", "d", "--ask-back", 'Is "80" free?', expect=0)
    [pending] = lab.json("resume", "d", expect=3)["pending"]
    assert pending["briefing"]["dialogue"] == [{"asked": 'Is "80" free?', "reply": "Nothing listens there."}]

    lab.given(WORKFLOW.replace(", evidence: true", ""), "work: {ask: Which?, result: {summary: s}}")
    assert "briefing" not in lab.json(*lab.run_arguments("plain"), expect=3)["pending"][0]
    assert "cannot ask back" in lab.cli("answer", "plain", "--ask-back", "Why?", expect=2).stderr
