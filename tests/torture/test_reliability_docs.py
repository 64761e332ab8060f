"""The example of docs/reference/reliability.md."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import JUMAR
from tests.support.repos import FILES, make_repo


@pytest.mark.slow
def test_the_intervention_reads_as_shown_and_its_command_resolves_it(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/reliability.md").read_text()
    workflow, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    deploy = f"echo deployed >> {tmp_path}/log; kill -9 $PPID"
    repo = make_repo(tmp_path / "repo", {**FILES, "ship.yaml": workflow, "deploy.sh": deploy})

    def jumar(*arguments):
        return subprocess.run([JUMAR, *arguments, "--json"], cwd=repo, capture_output=True, text=True)

    assert jumar("run", "ship.yaml", "--id", "ship-1", "--engine", "native").returncode == -signal.SIGKILL
    resumed = jumar("resume", "ship-1")
    report = json.loads(resumed.stdout)
    assert resumed.returncode == 4
    shown = shown.replace("REQUEST", report["pending"][0]["request"])
    assert report["pending"][0]["prompt"].replace(report["worktree"], "WORKTREE") == shown.strip()
    assert jumar(*shown.splitlines()[-2].split()[1:]).returncode == 0
    assert (tmp_path / "log").read_text() == "deployed\n"
