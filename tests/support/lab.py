"""Runs whole Deliveries through the public API and the installed command, on a real repository."""

import json
import os
import sqlite3
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import anyio.to_thread
import psutil
import pytest

import jumar
from jumar_actors.kernel.clock import VirtualTime
from tests.support.repos import git, write

JUMAR = str(Path(sys.executable).with_name("jumar"))
once = pytest.mark.parametrize("engine", ["native"])
"""For a test whose subject does not depend on the engine."""
ROLES = """\
roles:
  engineer: {prompt: You build., write: ["src/**"]}
  reviewer: {prompt: You review.}
"""


class Lab:
    """Holds one workflow and one script. The Delivery is called "d" unless a test says otherwise."""

    def __init__(self, folder, home, repo, engine):
        self.folder, self.home, self.repo, self.engine = folder, home, repo, engine
        self.package, self.script = folder / "package", folder / "replies.yaml"
        self.events = []
        self._started = []

    def given(self, workflow, replies=None, files=()):
        """`format`, `name` and two Roles are added where a text leaves them out."""
        write(
            self.package,
            {name: _completed(name, text) for name, text in {"workflow.yaml": workflow, **dict(files)}.items()},
        )
        if replies is not None:
            self.script.write_text(textwrap.dedent(replies))
        return self

    def open(self, **options):
        limits = {name: options.pop(name) for name in ("max_agents", "max_commands", "max_pause") if name in options}
        options.setdefault("on_event", self.events.append)
        return jumar.open(jumar.Config(home=self.home, engine=self.engine, **limits), **options)

    async def admit(self, system, **options):
        agent = f"script:{self.script}" if self.script.exists() else None
        return await system.admit(
            jumar.load_workflow(self.package), **{"repo": self.repo, "agent": agent, "id": "d", **options}
        )

    async def run(self, **options):
        bridges = {name: options.pop(name) for name in list(options) if name.startswith(("on_", "max_"))}
        async with self.open(**bridges) as system:
            return await system.runner.execute(await self.admit(system, **options))

    async def resume(self, *answer, request=None, id="d", **bridges):
        """From a new Runner, after giving an answer if there is one."""
        async with self.open(**bridges) as system:
            if answer:
                if request is None and len(pending := (await system.history.requests(id)).open) == 1:
                    request = pending[0].request
                await system.answer(id, *answer, request)
            return await system.runner.execute(await system.activation(id))

    async def cancel(self, id="d"):
        async with self.open() as system:
            return await system.runner.cancel(id)

    async def interrupt_at(self, latch, **options):
        """Run until a command reaches the latch, then cancel the calling task. Gives that command's pid."""
        async with self.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await self.admit(system, **options))
            pid = await latch.reached()
            tasks.cancel_scope.cancel()
        return pid

    def virtually(self, main):
        return VirtualTime().run(main)

    def cli(self, *arguments, expect=None, **options):
        done = subprocess.run(
            [JUMAR, *map(str, arguments)],
            **{"cwd": self.repo, "stdin": subprocess.DEVNULL, **options},
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect in (None, done.returncode), done.stdout + done.stderr
        return done

    def json(self, *arguments, expect=0, **options):
        return json.loads(self.cli(*arguments, "--json", expect=expect, **options).stdout)

    def run_arguments(self, id="d"):
        agent = ["--agent", f"script:{self.script}"] if self.script.exists() else []
        return ["run", self.package, "--id", id, "--engine", self.engine, *agent]

    def start(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([JUMAR, *map(str, arguments), "--json"], cwd=self.repo, text=True, **pipes)
        self._started.append(process)
        return process

    def close(self):
        for process in self._started:
            with process:
                process.terminate()

    def latch(self, name="latch"):
        return Latch(self.folder / name)

    @property
    def effect(self):
        """A shell command that leaves a mark outside the worktree."""
        return f'echo "$JUMAR_STEP" >> {self.folder}/effects'

    def effects(self):
        log = self.folder / "effects"
        return log.read_text().split() if log.exists() else []

    def read_history(self, read):
        """Gives `await read(system.history)`. It has a thread of its own, so that sync and async tests can call it."""

        async def main():
            async with jumar.open(jumar.Config(home=self.home, engine="native")) as system:
                return await read(system.history)

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(anyio.run, main).result()

    def agent_attempts(self, step=None, id="d"):
        """Those of one step, or of all."""
        return self.read_history(lambda history: _agent_attempts(history, id, step))

    def prompts(self, step, id="d"):
        """What each attempt of a step was asked first."""
        return self._first_sent("prompt", step, id)

    def instructions(self, step, id="d"):
        return self._first_sent("instructions", step, id)

    def _first_sent(self, kind, step, id):
        async def read(history):
            return await history.transcripts(id, [each.key for each in await _agent_attempts(history, id, step)])

        transcripts = self.read_history(read).values()
        return [next(entry.text for entry in each.entries if entry.kind == kind) for each in transcripts]

    def briefs(self, step, id="d"):
        """As stored, for what the history does not tell, such as a session, and to check the history against."""
        rows = self.rows(
            "invocation", "SELECT brief FROM attempts WHERE delivery = ? AND step = ? ORDER BY position", id, step
        )
        texts = {
            f"\0text:{digest}": text.decode()
            for digest, text in self.rows("invocation", "SELECT digest, text FROM texts")
        }
        return [{name: texts.get(str(value), value) for name, value in json.loads(brief).items()} for (brief,) in rows]

    def rows(self, store, sql, *parameters):
        with closing(sqlite3.connect(self.home / f"{store}.db", timeout=30)) as db, db:
            return db.execute(sql, parameters).fetchall()

    def subjects(self, ref="jumar/d"):
        return git(self.repo, "log", "--reverse", "--format=%s", f"main..{ref}").splitlines()

    def file(self, name, ref="jumar/d"):
        return git(self.repo, "show", f"{ref}:{name}")

    def changed(self, ref="jumar/d"):
        return git(self.repo, "diff", "--name-only", "main", ref).splitlines()

    def kept(self, id="d"):
        return git(self.repo, "for-each-ref", "--format=%(refname)", f"refs/jumar/{id}/kept").split()


class Latch:
    """Two named pipes: a command says that it got here, and then waits to be let go."""

    def __init__(self, path):
        self._here, self._go = f"{path}.here", f"{path}.go"
        os.mkfifo(self._here)
        os.mkfifo(self._go)
        self.hold = f"echo $$ > {self._here}; read -r _ < {self._go}"
        self.hold_once = f"if mkdir {path}.passed 2>/dev/null; then {self.hold}; fi"

    def wait(self):
        return int(Path(self._here).read_text())

    async def reached(self):
        return await anyio.to_thread.run_sync(self.wait)

    def release(self):
        Path(self._go).write_text("\n")


async def refusal(awaitable):
    with pytest.raises(jumar.Refused) as caught:
        await awaitable
    return caught.value


@contextmanager
def spawned(argv, **options):
    """`Popen` waits for its process, so a test that failed or timed out would hang the suite."""
    with subprocess.Popen(argv, **options) as process:
        try:
            yield process
        except BaseException:
            process.kill()
            raise


def finish(process):
    """The exit code and report of a command that `Lab.start` began."""
    out, errors = process.communicate()
    assert "Traceback" not in errors, errors
    return process.returncode, json.loads(out)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def _agent_attempts(history, id, step):
    visits = (await history.timeline(id)).visits
    return [each for visit in visits if step in (None, visit.step) for each in visit.attempts if each.agent]


def _completed(name, text):
    text = textwrap.dedent(text)
    if not name.endswith(".yaml") or "format:" in text:
        return text
    roles = ROLES if "role:" in text and "\nroles:" not in f"\n{text}" else ""
    return f"format: 1\nname: {Path(name).stem}\n{roles}{text}"
