"""A question with evidence, and asking back on it, on each real agent program."""

import pytest

from tests.contract.stage import SUBMIT, one_step
from tests.support.model_server import Call, Hang

QUESTION = {
    "question": "Which port?",
    "evidence": ["README.md names 80, and compose.yaml 8080."],
    "options": [{"label": "80", "consequence": "It needs root."}, {"label": "8080", "consequence": "Docs change."}],
    "depends": "The default in src/app.py.",
}


def model(request):
    """It goes by what it was last told, since a program may send one more request before its turn is ended."""
    for cue, reply in (
        ("The answer: B", SUBMIT[0]),
        ("asks back: Always root?", "Only on Linux."),
        ("has had no reply", Call("ask_question", **QUESTION, reply="Yes, it is.")),
        ("asks back: Is 80 free?", SUBMIT[0]),  # it tries to decide by itself
        ("evidence needs 1 to", Call("ask_question", **QUESTION)),
        ("Do the task.", Call("ask_question", **QUESTION | {"evidence": []})),
        ("Received.", "Done."),
    ):
        if cue in request.latest:
            return reply
    return Hang()


@pytest.mark.anyio
async def test_a_thin_question_is_sent_back_and_asking_back_goes_on_in_the_same_session(stage, server):
    said, seen = [{"ask_back": "Is 80 free?"}, {"ask_back": "Always root?"}, "B"], []

    async def person(request):
        assert not stage.processes()
        seen.append(request.briefing.to_dict())
        return said.pop(0)

    server.fault = model
    report = await stage.given(one_step("ask: {max: 1, evidence: true}, timeout: 3m")).run(on_question=person)
    assert report.results == {"work": {"summary": "ok"}} and len(stage.attempts()) == 1
    assert "consequence" in str(server.requests[0].tools["ask_question"])
    assert seen[0] == QUESTION | {"recommended": None, "dialogue": []}
    assert seen[2]["dialogue"] == [
        {"asked": "Is 80 free?", "reply": "Yes, it is."},
        {"asked": "Always root?", "reply": "Only on Linux."},
    ]
    last = next(each for each in server.requests if "The answer: B" in each.latest)
    assert "B. 8080" in last.latest
    assert all(text in last.conversation for text in ("Do the task.", "asks back: Is 80 free?", "asks back: Always"))
