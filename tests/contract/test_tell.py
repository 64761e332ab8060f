"""`jumar tell` on the real programs."""

import threading
import time

import pytest

from tests.contract import acp_agents, agents
from tests.contract.stage import PATIENCE, SUBMIT, on, one_step
from tests.support.lab import finish
from tests.support.model_server import Call, Hang

pytestmark = pytest.mark.slow
TEXT = "Use port 8080, @README.md"


class Held:
    """A reply that the model gives only when it is let go."""

    def __init__(self, reply):
        self.reply, self.reached, self.go = reply, threading.Event(), threading.Event()

    def __call__(self, _):
        self.reached.set()
        self.go.wait(PATIENCE)
        return self.reply


def tell_during(stage, held, text):
    assert held.reached.wait(PATIENCE)
    try:
        stage.cli("tell", "d", text, expect=0)
        while text not in stage.log("told"):
            time.sleep(0.05)
    finally:
        held.go.set()


@on(*agents.NATIVE)
def test_a_message_joins_the_running_turn_and_a_late_one_gets_its_own(stage, agent, server):
    """The agent makes harmless calls until it has the message, so no order of two processes is assumed.

    Codex gives up a request that is under way, so a held reply may never be read.
    """
    working, closing = Held(agent.shell("true")), Held("Done.")

    def until_told(request):
        if TEXT in request.conversation:
            return SUBMIT[0]
        server.replies.appendleft(until_told)
        return agent.shell("true")

    stage.given(one_step())
    server.add(
        agent.shell("echo once >> src/count"),
        working,
        until_told,
        closing,
        Call("submit_result", summary="late"),
        "Done.",
    )
    owner = stage.start(*stage.run_arguments())
    tell_during(stage, working, TEXT)
    tell_during(stage, closing, "And say late")
    code, report = finish(owner)

    assert (code, report["results"]) == (0, {"work": {"summary": "late"}})
    last = server.requests[-1].conversation
    assert (last.count(TEXT), last.count("And say late"), last.count("Do the task.")) == (1, 1, 1)
    assert stage.file("src/count") == "once" and len(stage.agent_attempts()) == 1
    assert not any("interrupted" in note for note in stage.log("note"))


@on(agents.ACP, acp_agents.GEMINI, acp_agents.OPENCODE)
def test_over_acp_the_agent_is_interrupted_and_goes_on_in_its_session(stage, agent, server):
    hang = Hang()
    stage.given(one_step())
    server.add(agent.shell("echo once >> src/count; echo MARK$((1+1))"), hang, *SUBMIT)
    owner = stage.start(*stage.run_arguments())
    assert hang.reached.wait(PATIENCE)
    stage.cli("tell", "d", TEXT, expect=0)

    assert finish(owner)[0] == 0
    resumed = str(server.requests[2].body)
    assert TEXT in resumed and "MARK2" in resumed
    assert stage.file("src/count") == "once" and len(stage.agent_attempts()) == 1


@on(agents.DSH)
def test_a_message_outlives_a_kill_and_one_that_the_session_holds_is_not_repeated(stage, server):
    hang = Hang()
    stage.given(one_step("ask: true"))
    server.add(Call("ask_question", question="Which port?"))
    stage.cli(*stage.run_arguments(), expect=3)
    stage.cli("tell", "d", "FIRST", expect=0)
    stage.cli("answer", "d", "8080", expect=0)

    server.replies.clear()
    server.add(stage.agent.shell("true"), hang, *SUBMIT)
    owner = stage.start("resume", "d")
    assert hang.reached.wait(PATIENCE)
    stage.cli("tell", "d", "SECOND", expect=0)
    while "SECOND" not in stage.log("told"):
        time.sleep(0.05)
    owner.kill()
    owner.wait()

    assert stage.json("resume", "d")["status"] == "success"
    assert [("FIRST" in each["text"], "SECOND" in each["text"]) for each in stage.sent()[:2]] == [(0, 0), (1, 0)]
    assert "SECOND" in server.requests[-1].conversation and "FIRST" not in stage.sent()[-1]["text"]
    assert stage.log("told") == ["FIRST", "SECOND"]
