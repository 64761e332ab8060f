"""The installed command drives the real DeepSeek Harness program. Only the model's replies are scripted."""

import importlib.util
import shutil
import sys

import pytest

from tests.support.lab import once
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import git, write

KEY = "sk-canary-0123456789"
BUGGY = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "from calc import add\nassert add(2, 3) == 5\n",
}


def bash(command):
    return Call("bash", command=command, description="Run it")


@pytest.fixture
def server(lab, monkeypatch):
    require(importlib.util.find_spec("deepseek_harness_runtime"), "jumar[dsh]")
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    with ModelServer() as server:
        write(lab.home, {"jumar.toml": f'[providers.dsh]\nbase_url = "{server.url}"\n'})
        yield server


@pytest.mark.parametrize("engine", ["langgraph"])
@pytest.mark.slow
def test_invariant_14_dsh_fixes_a_bug_with_its_own_tools_and_its_key_is_kept_nowhere(lab, server):
    git(write(lab.repo, BUGGY), "add", "-A")
    git(lab.repo, "commit", "-qm", "Add")
    server.add(bash("sed -i 's/a - b/a + b/' calc.py"), Call("submit_result", summary=f"Add, with {KEY}"), "Done.")
    server.add(Call("submit_result", verdict="approve", notes="Right."), "Done.")
    inputs = ["--input", "task=add is wrong", "--input", f"test={sys.executable} test_calc.py"]
    report = lab.json("run", "fix", *inputs, "--agent", "dsh:scripted", "--id", "d")
    assert (report["path"], report["usage"]) == (
        ["baseline", "implement", "test", "review"],
        {"tokens": 75, "cost": None},
    )
    assert (lab.changed(), len(lab.subjects()), git(lab.repo, "status", "--porcelain")) == (["calc.py"], 1, "")
    assert "+    return a + b" in server.requests[3].conversation
    stored = [path for path in lab.home.rglob("*") if path.is_file() and "cache" not in path.parts]
    assert KEY not in str(report) + git(lab.repo, "log", "--all")
    assert not [path for path in stored if KEY.encode() in path.read_bytes()]


@once
@pytest.mark.slow
def test_invariant_7_a_question_is_answered_from_another_process_in_the_same_native_session(lab, server):
    lab.given("steps: {work: {role: engineer, prompt: Set the port., ask: true, next: success}}")
    server.add(bash("echo BEFORE > src/port"), Call("ask_question", question="Which port?"))
    (pending,) = lab.json(*lab.run_arguments(), "--agent", "dsh:scripted", expect=3)["pending"]
    assert (pending["kind"], pending["prompt"]) == ("question", "Which port?")
    server.replies.clear()
    server.add(bash("echo 8080 >> src/port"), Call("submit_result", summary="Set"), "Done.")
    lab.cli("answer", "d", "8080", expect=0)
    lab.cli("resume", "d", expect=0)
    resumed = server.requests[-3]
    assert ("echo BEFORE" in str(resumed.body), "8080" in resumed.latest) == (True, True)
    assert lab.file("src/port") == "BEFORE\n8080"
