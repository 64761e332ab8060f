"""`jumar fork`, as a process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.docs import blocks
from tests.support.forks import collect_garbage
from tests.support.lab import JUMAR, once
from tests.support.repos import git, write

SAVING = """
files: [look.sh]
outputs: {diff: "{{ delivery.diff }}"}
steps:
  first: {role: engineer, prompt: p, commit: First, next: save}
  save: {role: engineer, prompt: p, commit: false, next: look}
  look: {run: sh $JUMAR_PACKAGE/look.sh, recovery: restart, next: last}
  last: {role: engineer, prompt: p, commit: Last, next: success}
"""
REPLIES = """
first: [{write: {src/a.py: first}, result: {summary: s}}]
save: [{write: {src/b.py: saved}, result: {summary: s}}]
last: [{write: {src/b.py: last}, result: {summary: s}}]
"""
FORK = ("fork", "d", "--from", "look", "--id", "f")


def succeed(lab):
    return lab.given(SAVING, REPLIES, {"look.sh": "git log -1 --format=%s; cat src/b.py"}).json(*lab.run_arguments())


def killed(lab, call, count):
    command = [sys.executable, Path(__file__).with_name("dying.py"), call, str(count), *FORK]
    return subprocess.run(command, cwd=lab.repo, capture_output=True, check=False).returncode == -signal.SIGKILL


@pytest.mark.slow
def test_the_example_in_the_manual(repo):
    write(repo, dict(zip(("polish.yaml", "replies.yaml"), blocks("docs/reference/fork.md", "yaml"), strict=True)))
    env = os.environ | {"PATH": f"{Path(JUMAR).parent}:{os.environ['PATH']}"}
    shown = subprocess.check_output(
        ["sh", "-c", "\n".join(blocks("docs/reference/fork.md", "sh"))], cwd=repo, env=env, text=True
    )
    assert ("incomplete  first" in shown, "success  second" in shown, "draft (x2)" in shown) == (True,) * 3
    assert "success  third" in shown
    assert git(repo, "log", "--format=%s", "main..jumar/second").splitlines() == ["Better", "Rough"]


@once
@pytest.mark.slow
def test_exit_codes_a_shortened_id_a_mended_package_and_a_replay(lab):
    lab.given("steps: {a: {run: 'true', next: b}, b: {run: 'false', next: success}}")
    lab.json(*lab.run_arguments("long"), expect=1)
    assert lab.json("fork", "long", "--from", "c", expect=2)["error"]["code"] == "unknown_step"
    lab.given("steps: {a: {run: 'false', next: b}, b: {wait: Go, next: success}}")
    again = ("fork", "lo", "--from", "b", "--package", lab.package, "--id", "longer")
    report = lab.json(*again, expect=3, cwd=lab.folder)
    assert (report["delivery"], report["path"], report["pending"][0]["step"]) == ("longer", ["a"], "b")
    assert lab.json(*again, expect=3) == report


@once
@pytest.mark.parametrize(
    "call",
    [
        "jumar.admission.records:Records.add",
        "jumar_actors.custody.worktree_ops:WorktreeOps.baseline",
    ],
)
@pytest.mark.slow
def test_a_killed_fork_needs_nothing_of_its_source_or_its_package(lab, call):
    before = succeed(lab)
    assert killed(lab, call, 1)
    lab.given("steps: {}", "", {"look.sh": "false"})
    lab.cli("prune", "d", expect=0)
    git(lab.repo, "branch", "-D", "jumar/d")
    collect_garbage(lab.repo)
    report = lab.json(*FORK)
    assert [report[part] for part in ("path", "results", "outputs")] == [
        before[part] for part in ("path", "results", "outputs")
    ]
    assert (report["results"]["look"]["output"], lab.subjects("jumar/f")) == ("First\nsaved", ["First", "Last"])
    assert lab.kept("f") == []


@once
@pytest.mark.parametrize("then", [FORK, ("prune", "d")])
@pytest.mark.slow
def test_the_ref_of_a_fork_that_was_killed_before_it_existed_does_not_stay(lab, then):
    def saved():
        return git(lab.repo, "for-each-ref", "--format=%(refname)", "refs/jumar/f/saved-*").split()

    succeed(lab)
    assert killed(lab, "jumar.admission.fork.files:anchor", 1)
    (stray,) = saved()
    lab.cli("prune", "d", "--dry-run", expect=0)
    assert saved() == [stray]
    lab.cli(*then, expect=0)
    assert (stray in saved(), len(saved()), list(lab.home.glob("anchors/*"))) == (False, then == FORK, [])
