"""What the Work Core's tests share."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest

import jumar
from jumar.cli.main import run
from jumar.work import Observation, Provider, Ref
from tests.support.docs import ROOT, blocks

once = pytest.mark.parametrize("anyio_backend", ["trio"])
"""For a test in which the backend plays no part."""
JUMAR = (sys.executable, "-m", "jumar")
GRAPH = """\
import asyncio
import operator
import pathlib
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt

HERE = pathlib.Path(__file__).parent


class State(TypedDict, total=False):
    topic: str
    verdict: str
    answers: Annotated[list, operator.add]


def ran(node):
    with (HERE / "ran").open("a") as file:
        file.write(node + "\\n")


async def research(state):
    ran("research")
    print("researching")
    if (HERE / "flaky").exists():
        (HERE / "flaky").unlink()
        raise ConnectionError("flaky")
    while (HERE / "stuck").exists():
        await asyncio.sleep(0.01)
    return {}


def approve(state):
    if (HERE / "broken").exists():
        raise ValueError("broken")
    if (HERE / "quits").exists():
        raise SystemExit(4)
    return {"verdict": interrupt("Go on?")}


def finalize(state):
    ran("finalize")
    return {"verdict": f"finalized: {state['verdict']}"}


graph = StateGraph(State)
graph.add_node(research, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
graph.add_sequence([approve, finalize])
graph.add_edge(START, "research").add_edge("research", "approve")
compiled = graph.compile()


def pair():
    both = StateGraph(State)
    for name in ("left", "right"):
        both.add_node(name, lambda state, name=name: {"answers": [interrupt(name)]}).add_edge(START, name)
    return both
"""
WORKFLOW = """\
format: 1
name: ship
steps:
  edit: {run: "echo done > notes.txt", write: [notes.txt], next: approve}
  approve: {wait: "Ship it?", next: {approved: {true: success, false: failure}}}
"""


class Tickets(Provider):
    """A host's own provider: a ticket that a person works on. `answer` is what its system says, or raises."""

    supports_resume = True

    def __init__(self):
        self.answer = Observation("active")
        self.asked = 0

    async def locate(self, request):
        return Ref("RunRef", "tickets", request["id"])

    async def start(self, request, dispatch):
        await dispatch.begin(await self.locate(request))

    async def resume(self, execution, request, dispatch):
        await dispatch.running()

    async def observe(self, execution):
        self.asked += 1
        if isinstance(self.answer, Exception):
            raise self.answer
        return await self.answer() if callable(self.answer) else self.answer


def write_graph(folder):
    (folder / "review.py").write_text(GRAPH)
    return f"{folder / 'review.py'}:graph"


def write_workflow(folder):
    (folder / "ship.yaml").write_text(WORKFLOW)
    return folder / "ship.yaml"


def brief(execution):
    seen = execution.projection
    return seen.phase, seen.outcome, seen.resumable_now, seen.freshness


async def kinds(core, work="login"):
    return [fact.kind for fact in await core.facts(work)]


@contextmanager
def refused(code, match=None):
    with pytest.raises(jumar.Refused, match=match) as caught:
        yield
    assert caught.value.code == code


async def until(condition):
    """For what another process does, which raises no event here."""
    with anyio.fail_after(60):
        while not (found := await condition()):
            await anyio.sleep(0.01)
    return found


async def first_execution(core, phase="active"):
    async def look():
        return next((each for each in await core.executions("login") if each.projection.phase == phase), None)

    return await until(look)


def in_another_process(*argv):
    done = subprocess.run([*JUMAR, argv[0], "--json", *map(str, argv[1:])], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Terminal:
    """The command line, in this process."""

    def __init__(self, capfd):
        self._capfd = capfd
        self.stderr = ""

    def __call__(self, *argv, code=0):
        exited = run([*map(str, argv)])
        stdout, self.stderr = self._capfd.readouterr()
        assert exited == code, self.stderr
        return json.loads(stdout) if "--json" in argv else stdout


EXAMPLES = ROOT / "examples/work"


def documented_commands(folder):
    """The commands of docs/reference/work.md. Copies in the files that they need."""
    for name in ("ship.yaml", "review.py"):
        (folder / name).write_text((EXAMPLES / name).read_text())
    return [shlex.split(line)[1:] for block in blocks("docs/reference/work.md", "sh") for line in block.splitlines()]
