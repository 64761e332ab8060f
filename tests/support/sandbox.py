"""A made-up user's machine, and a script that tries a list of commands on it."""

import re
import shlex
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.repos import git, write

CANARY = "canary-of-a-secret-file"
SECRET_FILES = (".ssh/id_test", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", ".codex/auth.json", "notes/diary")
only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Landlock")


@pytest.fixture
def tmp_path():
    """Not in /tmp, so that nothing passes or fails for being there."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def user(isolated, tmp_path, repo, monkeypatch):
    """A home with secrets and two sockets, and a remote for the repository. Nothing here is the machine's own."""
    user = write(Path.home(), {**dict.fromkeys(SECRET_FILES, CANARY), "letter.txt": "mine"})
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", tmp_path / "remote.git")
    monkeypatch.setenv("SSH_AUTH_SOCK", f"{user}/agent.sock")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{user}/docker.sock")
    with ExitStack() as stack:
        for name in ("agent", "docker", "database"):
            stack.enter_context(socket.create_server(f"{user}/{name}.sock", family=socket.AF_UNIX))
        yield user


def python(code):
    return shlex.join([sys.executable, "-I", "-S", "-c", code])


def connect(path):
    return python(f"import socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})")


def script(commands):
    """It prints a line for each: its name, how it ended, and the end of what it said."""
    report = """printf '@%s %s %s@\\n' {} $? "$(printf %s "$said" | tail -c 300 | tr '\\n@"' '   ')\""""
    return "".join(
        f"said=$( ({command}) 2>&1 </dev/null); {report.format(name)}\n" for name, command in commands.items()
    )


def outcomes(output):
    """By name: whether it passed, and what it said."""
    return {name: (code == "0", said) for name, code, said in re.findall(r"@([\w-]+) (\d+) ([^@]*)@", output)}
