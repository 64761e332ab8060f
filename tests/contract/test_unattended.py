"""Five runs are left to themselves, and a person comes back only when they are asked."""

import re
import shlex
import threading
import time

import psutil
import pytest

from tests.contract import agents
from tests.contract.stage import PATIENCE, on
from tests.notify.test_notify import hook as hook
from tests.support.fleet import until
from tests.support.lab import JUMAR, is_alive
from tests.support.model_server import Call
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow
NAMES = ("asks", "strays", "one", "two", "three")
WORKFLOW = """
inputs: {task: string}
steps:
  work: {role: engineer, prompt: "Do the task <{{ inputs.task }}>.", ask: true, attempts: 1, next: success}
"""
CORRECTION = "Call it blue"


class Model:
    """One model for all five sessions, so each reply follows from the request alone."""

    def __init__(self, agent, server):
        self.agent, self.server = agent, server
        self.is_closed, self.is_straying, self.is_told = threading.Event(), threading.Event(), threading.Event()
        server.add(*[self] * 200)

    def __call__(self, request):
        self.is_closed.wait(PATIENCE)
        said = request.conversation
        task = re.search(r"Do the task <(\w+)>", said)[1]
        if task == "asks" and "The answer: " not in said:
            return "Asked." if "ask_question" in self.calls(request) else Call("ask_question", question="Which colour?")
        if task == "strays" and CORRECTION not in said:
            self.is_straying.set()
            self.is_told.wait(PATIENCE)
            return self.agent.shell("true")
        if "submit_result" in self.calls(request):
            return "Done."
        colour = {"asks": "green" * ("The answer: green" in said), "strays": "blue"}.get(task, "red")
        if "WROTE2" in said:
            return Call("submit_result", summary=colour)
        return self.agent.shell(f"echo {colour} > src/colour; echo WROTE$((1+1))")

    def calls(self, request):
        replies = (each["content"] for each in request.body["messages"] if each["role"] == "assistant")
        return " ".join(part.get("name", "") for parts in replies for part in parts if isinstance(part, dict))


@pytest.mark.timeout(900)  # five real agents at once
@on(agents.CLAUDE)
def test_five_runs_outlive_their_terminal_ask_take_a_correction_and_finish(stage, agent, server, hook):
    stage.given(WORKFLOW)
    with open(stage.home / "jumar.toml", "a") as settings:
        settings.write(f'[notify]\nurls = ["{hook.url}"]\n')
    model, shell = Model(agent, server), Terminal(["bash", "--norc", "-i"], stage.repo, PS1="$ ")
    try:
        for name in NAMES:
            command = shlex.join(map(str, [JUMAR, *stage.run_arguments(name), "--input", f"task={name}", "--detach"]))
            shell.answer("$ ", f"{command}; echo {name} gave $?\n")
            shell.until(f"{name} gave 0")
    finally:
        shell.close()
        names = stage.rows("coordinator", "SELECT keeper FROM detached")
        keepers = [psutil.Process(int(name.partition("-")[0])) for (name,) in names]
        model.is_closed.set()
    try:
        assert (len(keepers), shell.text.count("running  ")) == (5, 5)
        heard = []
        while not (told := re.search(r"jumar answer asks \S+ (--request \S+)", "\n".join(heard))):
            heard.append("{title}\n{message}".format(**hook.next()))
        assert "Which colour?" in heard[-1]
        stage.cli("answer", "asks", "green", *told[1].split(), expect=0)

        assert model.is_straying.wait(PATIENCE)
        stage.cli("tell", "strays", CORRECTION, expect=0)
        while CORRECTION not in stage.log("told"):
            time.sleep(0.05)
        model.is_told.set()

        until(lambda: not any(is_alive(keeper.pid) for keeper in keepers))
        assert {row["delivery"]: row["status"] for row in stage.json("list")["deliveries"]} == dict.fromkeys(
            NAMES, "success"
        )
        assert [stage.file("src/colour", f"jumar/{name}") for name in NAMES] == ["green", "blue", "red", "red", "red"]
        while not all(
            any(text.startswith(name) and "has ended in success" in text for text in heard) for name in NAMES
        ):
            heard.append("{title}\n{message}".format(**hook.next()))
    finally:
        model.is_told.set()
        for keeper in keepers:
            if keeper.is_running():
                keeper.kill()
