"""A real agent resolves a merge in the sandbox, with a scope that the merge's result has narrowed."""

import subprocess

import pytest

from jumar_actors.system.sandbox import landlock
from tests.contract import agents
from tests.contract.stage import SUBMIT, on
from tests.support.repos import git, write
from tests.support.sandbox import only_on_linux, tmp_path, user

__all__ = ["tmp_path", "user"]
pytestmark = only_on_linux


@on(agents.CLAUDE)
@pytest.mark.anyio
async def test_it_may_write_only_the_files_with_conflicts_and_can_keep_a_binary(stage, agent, server, user):
    if subprocess.run(landlock.LAUNCHER, check=False).returncode:
        pytest.skip("needs a mount namespace")
    git(stage.repo, "branch", "other")
    for branch in ("other", "main"):
        git(stage.repo, "switch", "-q", branch)
        write(stage.repo, {"src/a.py": f"{branch}\n", "src/logo": f"\0{branch}", "src/b.py": "same\n"})
        git(stage.repo, "add", "-A")
        git(stage.repo, "commit", "-qm", branch)
    stage.given("""
        steps:
          sync: {merge: {ref: other}, next: resolve}
          resolve: {role: engineer, prompt: Resolve., write: steps.sync.conflicts, attempts: 1, next: success}
    """)
    server.add(agent.shell("echo stray > src/b.py; echo both > src/a.py; git add src/logo"), *SUBMIT)
    report = await stage.run()
    assert (report.status, stage.changed(), stage.file("src/a.py")) == ("success", ["src/a.py"], "both")
    assert git(stage.repo, "rev-parse", "jumar/d^@") == git(stage.repo, "rev-parse", "main", "other")
