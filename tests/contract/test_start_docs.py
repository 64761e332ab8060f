"""Follows the README's first run and then docs/guide/start.md, with Claude Code. `gh` is not run."""

import os
import subprocess
from pathlib import Path

from tests.contract.agents import CLAUDE
from tests.contract.stage import on
from tests.support.docs import blocks
from tests.support.lab import JUMAR
from tests.support.model_server import Call
from tests.support.repos import git, write


@on(CLAUDE)
def test_an_agents_change_reaches_the_remote(stage, server):
    write(stage.repo, {"dates.txt": "wrong\n", "Makefile": "test:\n\tgrep -q right dates.txt\n"})
    git(stage.repo, "add", ".")
    git(stage.repo, "commit", "-qm", "Print dates")
    git(stage.folder, "init", "-q", "--bare", "remote")
    git(stage.repo, "remote", "add", "origin", str(stage.folder / "remote"))
    env = os.environ | {"PATH": f"{Path(JUMAR).parent}:{os.environ['PATH']}"}

    def follow(page):
        script = 'gh() { echo "gh $*"; }\n' + "".join(blocks(page, "sh"))
        return subprocess.check_output(["sh", "-ec", script], cwd=stage.repo, env=env, text=True)

    follow("README.md")
    server.add(CLAUDE.shell("echo right > dates.txt"), Call("submit_result", summary="Print early dates"), "Done.")
    server.add(Call("submit_result", verdict="approve", notes="Fine."), "Done.")
    shown = follow("docs/guide/start.md")
    assert "+right" in shown and "--head jumar/dates" in shown
    assert git(stage.folder / "remote", "show", "jumar/dates:dates.txt") == "right"
