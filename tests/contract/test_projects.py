"""`fix` and the README's workflow on real projects, with real tools and no network."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

from tests.contract import projects
from tests.contract.stage import SUBMIT
from tests.support.lab import once
from tests.support.pythons import contents
from tests.support.repos import git, write

README = (Path(__file__).parents[2] / "README.md").read_text()
APPROVE = {"result": {"verdict": "approve", "notes": "It is 42."}}


@pytest.fixture
def tmp_path():
    """Not in /tmp, which is empty in an agent's sandbox."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder).resolve()


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def own_files(repo):
    """All of the checkout, and all of its git directory but for objects and refs."""
    added = re.compile(r"\.git/(objects|lfs|refs|packed-refs|logs/refs/heads/jumar|logs/refs/jumar)")
    return {path: data for path, data in contents(repo).items() if not added.match(str(path.relative_to(repo)))}


def refs(repo):
    return set(git(repo, "for-each-ref", "--format=%(refname) %(objectname)").splitlines())


def stray_blobs(repo):
    """File contents that no commit holds, such as the raw copy of an LFS file."""
    return set(re.findall(r"blob (\w+)", git(repo, "fsck", "--unreachable")))


def run_fix(lab, _):
    report = lab.json("run", "fix", "--id", "d", "--input", "task=Say 42.", "--agent", f"script:{lab.script}")
    assert report["path"] == ["baseline", "implement", "test", "implement", "test", "review"]
    assert report["results"]["baseline"]["exit_code"] == 1


def run_readme(lab, project):
    text = re.search(r"```yaml\n(format: 1\nname: ship\n.*?)```", README, re.S)[1]
    lab.given(text.replace("[pytest, -q]", project.test) + f"setup: ['{project.setup}']\n")
    lab.json(*lab.run_arguments(), "--input", "task=Say 42.", expect=3)
    lab.cli("answer", "d", '{"approved": true}', expect=0)
    assert lab.json("resume", "d")["path"] == ["implement", "test", "implement", "test", "approve"]


@once
@pytest.mark.parametrize("deliver", [run_fix, run_readme])
@pytest.mark.parametrize("make", projects.ALL)
def test_a_wrong_change_fails_a_right_one_is_published_and_nothing_else_changes(lab, repo, monkeypatch, make, deliver):
    project = make(repo, monkeypatch)
    source = (repo / project.source).read_text()
    rounds = [
        {"write": {project.source: source.replace("41", n)}, "result": {"summary": f"Say {n}"}} for n in ("40", "42")
    ]
    lab.script.write_text(json.dumps({"implement": rounds} | ({"review": APPROVE} if deliver is run_fix else {})))
    files, before = own_files(repo), refs(repo)
    blobs = stray_blobs(repo)

    deliver(lab, project)

    assert own_files(repo) == files and before < refs(repo)
    assert all(re.match(r"refs/heads/jumar/d |refs/jumar/d/result/", ref) for ref in refs(repo) - before)
    assert stray_blobs(repo) == blobs
    assert (lab.subjects(), lab.changed()) == (["Say 40", "Say 42"], [project.source])
    git(repo, "merge", "--ff-only", "jumar/d")
    assert (repo / project.source).read_text() == source.replace("41", "42")
    projects.run(repo, project.test.strip("[]").replace(",", ""))


@once
def test_fix_installs_a_dependency_that_the_engineer_adds(lab, repo, monkeypatch):
    projects.pnpm(repo, monkeypatch)
    lib = {"name": "lib", "version": "1.0.0", "dependencies": {"more": "workspace:*"}}
    files = {
        "src/more/package.json": json.dumps({"name": "more", "version": "1.0.0"}),
        "src/more/index.js": "module.exports = 42\n",
        "src/lib/package.json": json.dumps(lib),
        "src/lib/index.js": "module.exports = require('more')\n",
    }
    git(repo, "clone", ".", other := lab.folder / "other")
    projects.run(write(other, files), "pnpm install --lockfile-only --no-frozen-lockfile")
    lock = {"pnpm-lock.yaml": (other / "pnpm-lock.yaml").read_text()}
    rounds = [{"write": each, "result": {"summary": "Use more"}} for each in (files, lock)]
    lab.script.write_text(json.dumps({"implement": rounds, "review": APPROVE}))
    run_fix(lab, None)
    assert "ERR_PNPM_OUTDATED_LOCKFILE" in lab.prompts("implement")[1]


@once
def test_fix_borrows_an_environment_that_is_not_active(lab, repo, monkeypatch):
    with monkeypatch.context() as shell:
        projects.python(repo, shell)
    before = own_files(repo)
    reply = {"write": {"src/app.py": "ANSWER = 42\ndef main():\n    print(ANSWER)\n"}, "result": {"summary": "Say 42"}}
    lab.script.write_text(json.dumps({"implement": reply, "review": APPROVE}))
    inputs = ["task=Say 42.", "test=app | grep 42", "install=uv pip install --offline -e ."]
    report = lab.json("run", "fix", *(f"--input={each}" for each in inputs), "--agent", f"script:{lab.script}")
    assert report["path"] == ["baseline", "implement", "test", "review"] and own_files(repo) == before


def test_invariant_16_an_agent_runs_the_workspaces_code_and_installs_nothing_for_the_user(
    stage, agent, server, monkeypatch
):
    projects.python(stage.repo, monkeypatch)
    before = contents(stage.repo / ".venv")
    stage.given("env: {WHO: declared}\nsteps: {work: {role: engineer, prompt: Say 42., attempts: 1, next: success}}")
    edit = "echo 'ANSWER = 42; main = lambda: print(ANSWER)' > src/app.py"
    server.add(agent.shell(f'{edit}; echo "$WHO $(app)"; pytest -q && uv pip install --offline -e .; true'), *SUBMIT)
    stage.cli(*stage.run_arguments(), expect=0)
    assert "declared 42" in server.requests[1].latest and "1 passed" in server.requests[1].latest
    assert contents(stage.repo / ".venv") == before
