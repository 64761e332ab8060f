"""The commands of docs/reference/fleet.md, as they are written, but for the port and the git host."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.docs import blocks
from tests.support.fleet import BIN, TEMPORAL, Daemon, Remote, free_port
from tests.support.programs import require
from tests.support.repos import git


@pytest.mark.usefixtures("no_settings")
def test_the_set_up_and_the_batch(tmp_path, repo):
    path = [str(BIN), str(Path(require(TEMPORAL, "the temporal program")).parent), os.environ["PATH"]]
    env, port = os.environ | {"PATH": os.pathsep.join(path)}, str(free_port())
    daemons, commands = (block.replace("7233", port) for block in blocks("docs/reference/fleet.md", "sh"))
    workflow, batch = blocks("docs/reference/fleet.md", "yaml")
    (tmp_path / "notice.yaml").write_text(workflow)
    (tmp_path / "repos.yaml").write_text(batch.replace("https://git.example.com/team", tmp_path.as_uri()))
    api, web = (Remote(repo, tmp_path / name) for name in ("api.git", "web.git"))

    started = []
    try:
        for line in daemons.splitlines():
            started.append(Daemon("bash", "-c", line, env=env, cwd=tmp_path))
            started[-1].says(f"{port}")
        script = "\n".join(f'{line}\necho "exit $?"' for line in commands.splitlines())
        done = subprocess.run(["bash", "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True, check=True)
    finally:
        for daemon in started:
            daemon.kill()
    codes = [int(line[5:]) for line in done.stdout.splitlines() if line.startswith("exit ")]
    assert codes == [0, 0, 3, 0, 0, 0, 0], done.stdout + done.stderr
    assert "cancelled  notice-web" in done.stdout
    assert git(api.folder, "show", "jumar/notice-api:NOTICE") == "Copyright 2030"
    assert git(web.folder, "rev-parse", "main") == web.base
