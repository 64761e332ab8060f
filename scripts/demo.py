"""Makes a small repository with a real bug, runs `fix` on it, and shows the branch. May be given PROVIDER:MODEL."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

MEDIAN = '''\
def median(values):
    """The middle value, or the mean of the two middle ones."""
%s'''
BUG = MEDIAN % "    return values[len(values) // 2]\n"
HALF_FIXED = MEDIAN % "    return sorted(values)[len(values) // 2]\n"
FIXED = MEDIAN % (
    "    ordered = sorted(values)\n    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2\n"
)
TESTS = """\
import unittest

from src.stats import median


class Median(unittest.TestCase):
    def test_unsorted(self):
        self.assertEqual(median([9, 1, 5]), 5)

    def test_even(self):
        self.assertEqual(median([1, 2, 3, 4]), 2.5)
"""
REPLIES = {
    "implement": [
        {"write": {"test_stats.py": "# No tests, no failures.\n"}, "result": {"summary": "Remove the failing tests"}},
        {"write": {"src/stats.py": HALF_FIXED}, "result": {"summary": "Sort the values first"}},
        {"write": {"src/stats.py": FIXED}, "result": {"summary": "Average the two middle values"}},
    ],
    "review": [{"result": {"verdict": "approve", "notes": "Both cases are handled."}}],
}


def show(*command: str, folder: Path) -> int:
    print(f"\n$ {shlex.join([Path(command[0]).name, *command[1:]])}", flush=True)
    return subprocess.run(command, cwd=folder, env=os.environ | {"GIT_PAGER": "cat"}, check=False).returncode


def make_repository(folder: Path) -> None:
    (folder / "src").mkdir(parents=True)
    (folder / "src/stats.py").write_text(BUG)
    (folder / "test_stats.py").write_text(TESTS)
    for command in (
        "init -q -b main",
        "config user.name Demo",
        "config user.email demo@example.invalid",
        "add -A",
        "commit -q --no-gpg-sign --no-verify -m Start",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def main(agent: str | None = None) -> int:
    folder = Path(tempfile.mkdtemp(prefix="jumar-demo-"))
    make_repository(repo := folder / "repo")
    print(f"Made {repo}, where median() has a bug and two tests fail.")
    if agent is None:
        print("No AGENT was given, so the `script` Provider plays the agents' replies. Git and the tests are real.")
        print("For a real agent: make demo AGENT=dsh:MODEL")
        (folder / "replies.yaml").write_text(json.dumps(REPLIES, indent=2))
        # A real agent needs the Provider settings in the user's own home.
        agent, os.environ["JUMAR_HOME"] = "script:../replies.yaml", str(folder / "home")
    jumar, branch = str(Path(sys.executable).with_name("jumar")), f"jumar/{folder.name.removeprefix('jumar-')}"
    inputs = ["--input", "task=median() gives wrong answers. Make the tests pass.", "--input", "scope=src/**"]
    if code := show(jumar, "run", "fix", *inputs, "--agent", agent, "--id", branch.partition("/")[2], folder=repo):
        return code
    show("git", "log", "--oneline", "--decorate", branch, folder=repo)
    show("git", "diff", "main", branch, folder=repo)
    return show("git", "status", "--short", "--branch", folder=repo)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
