"""A real Temporal server, real workers and a bare remote, all on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.repos import git

BIN = Path(sys.executable).parent
TEMPORAL = shutil.which("temporal", path=f"{BIN}{os.pathsep}{os.environ.get('PATH', '')}")
LIMIT = 180


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def until(look):
    """For what another process stores and does not announce."""
    deadline = time.monotonic() + LIMIT
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return seen


class Daemon:
    """A process whose output can be waited for."""

    def __init__(self, *command, env=None, cwd=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(list(map(str, command)), text=True, env=env, cwd=cwd, **pipes)
        self.output, self._is_over, self._news = "", False, threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def says(self, pattern):
        with self._news:
            self._news.wait_for(lambda: re.search(pattern, self.output) or self._is_over, LIMIT)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    def wait(self):
        code = self.process.wait(LIMIT)
        self._reader.join()
        return code

    def kill(self):
        self.process.kill()
        self.wait()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                with self._news:
                    self.output += line
                    self._news.notify_all()
        with self._news:
            self._is_over = True
            self._news.notify_all()


class Server:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._options = ("--db-filename", folder / "temporal.db", "--sqlite-pragma", "journal_mode=WAL", *options)
        self.start()

    def start(self):
        place = ("--headless", "--ip", "127.0.0.1", "--port", self.port)
        self.daemon = Daemon(TEMPORAL, "server", "start-dev", *place, "--log-level", "error", *self._options)
        self.daemon.says(f"Server: .*:{self.port}")

    def cli(self, *arguments):
        command = [TEMPORAL, *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def history(self, delivery):
        return json.loads(self.cli("workflow", "show", "-w", f"jumar/{delivery}", "-o", "json"))["events"]


class Worker(Daemon):
    def __init__(self, address, home, slots, *options, env=()):
        self.home = home
        command = (BIN / "jumar", "worker", "--address", address, "--slots", slots, *options)
        super().__init__(*command, env={**os.environ, "JUMAR_HOME": str(home), **dict(env)})

    @property
    def name(self):
        return self.says(r"The worker (\S+) runs")[1]

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()


class Remote:
    """A bare copy of a repository, which logs each move of a ref."""

    def __init__(self, source, folder):
        git(source, "clone", "-q", "--bare", "--no-hardlinks", source, folder)
        git(folder, "config", "core.logAllRefUpdates", "always")
        self.folder, self.url, self.base = folder, folder.as_uri(), git(folder, "rev-parse", "HEAD")

    def refs(self, prefix="refs/heads/jumar"):
        return git(self.folder, "for-each-ref", "--format=%(refname)", prefix).split()

    def moves(self, branch):
        return git(self.folder, "reflog", "--format=%H", f"refs/heads/{branch}").split()

    def seal(self, delivery="d", execution=1):
        subject = git(self.folder, "log", "-1", "--format=%s", f"refs/jumar/{delivery}/seal-{execution}")
        return subject.removeprefix("Seal: ")

    def hook(self, name, script):
        path = self.folder / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def vanish(self):
        self.folder.rename(self.folder.with_name("away"))

    def come_back(self):
        self.folder.with_name("away").rename(self.folder)
