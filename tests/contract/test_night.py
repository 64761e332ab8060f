"""A night's run of `fix`, through the installed command. The outage and the limit are cut to seconds."""

import sys
import time

from tests.contract.agents import CLAUDE, CODEX
from tests.contract.stage import on
from tests.support.model_server import Call, Drop, Error
from tests.support.repos import git, write

BUGGY = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\nassert add(2, 3) == 5\n",
}


def usage_limit(agent, reset):
    if agent.name == "claude":
        unified = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
        return Error(
            429, "This request would exceed your account's rate limit", code="rate_limit_error", headers=headers
        )
    primary = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
    body = {"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": reset}}
    return Error(429, headers={f"x-codex-primary-{name}": value for name, value in primary.items()}, body=body)


def until_it_says(process, text):
    said = ""
    while text not in said:
        line = process.stderr.readline()
        assert line, said
        said += line


@on(CLAUDE, CODEX)
def test_invariant_17_fix_outlasts_an_outage_a_limit_and_a_kill_in_one_attempt_and_session(stage, agent, server):
    git(write(stage.repo, BUGGY), "add", "-A")
    git(stage.repo, "commit", "-qm", "Add")
    resets, woke = [], []

    def limit(_):
        resets.append(int(time.time()) + 25)
        return usage_limit(agent, resets[0])

    def go_on(_):
        woke.append(time.time())
        return agent.shell("echo '# checked' >> calc.py")

    server.add(agent.shell("sed -i 's/a - b/a + b/' calc.py"), server.failing(Drop()), limit, go_on)
    server.add(Call("submit_result", summary="Add the numbers"), "Done.")
    server.add(Call("submit_result", verdict="approve", notes="Right."), "Done.")
    inputs = ["--input", "task=add is wrong", "--input", f"test={sys.executable} test_calc.py"]
    owner = stage.start("run", "fix", *inputs, "--agent", agent.binding, "--id", "d")
    until_it_says(owner, "paused by an outage until")
    server.fault = None
    until_it_says(owner, "paused by a usage limit until")
    owner.kill()
    owner.wait()
    assert not stage.processes()

    report = stage.json("resume", "d")
    assert (report["status"], report["publication"]["state"], woke[0] >= resets[0]) == ("success", "published", True)
    assert stage.file("calc.py") == "def add(a, b):\n    return a + b\n# checked"
    assert (len(stage.agent_attempts("implement")), stage.kept()) == (1, [])
    submitting = server.requests[-3]
    assert "sed -i" in str(submitting.body) and submitting.conversation.count("add is wrong") == 1
