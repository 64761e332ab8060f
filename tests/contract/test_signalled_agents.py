"""A real agent program gets SIGTERM together with its host."""

import time

import psutil

from tests.contract.stage import PATIENCE, SUBMIT, one_step
from tests.host.test_signalled import terminate
from tests.support.lab import finish
from tests.support.model_server import Hang


def test_invariant_17_an_agent_that_is_signalled_with_its_host_keeps_its_files_and_attempt(stage, agent, server):
    hang = Hang()
    stage.given(one_step())
    server.add(agent.shell("echo once >> src/count"), hang)
    owner = stage.start(*stage.run_arguments())
    assert hang.reached.wait(PATIENCE)
    while not stage.files_holding("src/count", stage.home / "invocation/sessions", "*.jsonl"):
        time.sleep(0.05)  # Some programs write their session a moment late.
    terminate(psutil.Process(owner.pid).children(recursive=True))
    assert "signal from outside" in next(line for line in owner.stderr if "signal" in line or "rejected" in line)
    owner.terminate()
    assert finish(owner)[1]["status"] == "interrupted"
    server.add(SUBMIT[0], "Done.")
    assert stage.json("resume", "d")["status"] == "success"
    assert (stage.file("src/count"), len(stage.agent_attempts())) == ("once", 1)
