"""Writes tests/release/fleets/VERSION.json.xz: Temporal's history of a Delivery that still waits, submission and all.

Run it once for each release, as `python -m tests.release.old_fleet`. It needs the `temporal` program.
"""

import lzma
import os
import socket
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from tests.release.old_home import jumar, the_folder
from tests.support.fleet import Remote, Server, Worker
from tests.support.repos import FILES, make_repo, write

FLEETS = Path(__file__).resolve().with_name("fleets")
WORKFLOW = """\
format: 1
name: old
inputs: {task: string}
roles: {engineer: {prompt: You build., write: ["src/**"]}}
steps:
  build: {role: engineer, prompt: "{{ inputs.task }}", next: approve}
  approve: {wait: Ship it., next: confirm}
  confirm: {wait: Really., timeout: 24h, next: success}
"""
REPLIES = "build: [{write: {src/a.py: built}, result: {summary: Built}}]"
APPROVAL = '{"approved": true}'


def main():
    with the_folder() as folder, ExitStack() as stack:
        os.environ.update(HOME=str(folder), JUMAR_HOME=str(folder / "home"), GIT_CONFIG_NOSYSTEM="1")
        write(folder, {"old.yaml": WORKFLOW, "replies.yaml": REPLIES, "a/worker": "old-worker"})
        remote = Remote(make_repo(folder / "repo", FILES), folder / "remote.git")
        os.chdir(folder)
        stack.callback((server := Server(folder)).daemon.kill)
        stack.callback(Worker(server.address, folder / "a", 1).stop)
        at = ("--address", server.address)
        options = ("--repo", remote.url, "--input", "task=Serve.", "--agent", "script:replies.yaml")
        jumar("submit", "old.yaml", "--id", "d", *options, *at)
        jumar("resume", "d", *at, expect=3)
        jumar("answer", "d", APPROVAL, *at)
        jumar("resume", "d", *at, expect=3)
        history = server.cli("workflow", "show", "-w", "jumar/d", "-o", "json")
    FLEETS.mkdir(exist_ok=True)
    history = history.replace(f"@{socket.gethostname()}", "@host")
    (FLEETS / f"{version('jumar')}.json.xz").write_bytes(lzma.compress(history.encode()))


if __name__ == "__main__":
    main()
