"""The real path: runs of command steps that each change a file of a repository, with every guarantee on."""

import asyncio
import itertools
import json
import os
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager
from typing import TypedDict

import jumar
from bench.contenders import STEPS
from bench.repositories import git, make_repository

FILES = 200
COMMANDS = [f'echo "step {number} in $PWD" >> d0/f{number}' for number in range(STEPS)]
"""No two runs write the same, or git would find their objects stored already."""


@asynccontextmanager
async def ours(folder, repo, engine):
    names = [*(f"s{number}" for number in range(STEPS)), "success"]
    steps = {
        name: {"run": command, "write": ["**"], "sandbox": True, "next": following}
        for (name, following), command in zip(itertools.pairwise(names), COMMANDS, strict=True)
    }
    (folder / "real.yaml").write_text(json.dumps({"format": 1, "name": "real", "steps": steps}))
    workflow = jumar.load_workflow(folder / "real.yaml")
    async with jumar.open(jumar.Config(home=folder / "home", engine=engine)) as system:

        async def run(name):
            activation = await system.admit(workflow, id=name, repo=repo)
            assert activation.manifest.sandbox.mode == "jumar"
            report = await system.runner.execute(activation)
            assert report.status == "success", report
            return f"jumar/{name}"

        yield run


class State(TypedDict):
    worktree: str


@asynccontextmanager
async def baseline(folder, repo):
    """The obvious script: LangGraph with its SQLite saver, a worktree for each run, and a commit after each step."""
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph

    async def shell(command, where):
        assert await (await asyncio.create_subprocess_shell(command, cwd=where)).wait() == 0

    def node(command):
        async def step(state):
            await shell(command, state["worktree"])
            await shell("git add -A && git commit -qm Step", state["worktree"])

        return step

    git(repo, "config", "core.fsync", "committed,reference")
    builder = StateGraph(State).add_sequence([(f"s{number}", node(each)) for number, each in enumerate(COMMANDS)])
    one_at_a_time = asyncio.Lock()  # or some `git worktree` commands fail
    async with AsyncSqliteSaver.from_conn_string(str(folder / "graph.db")) as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous=FULL")
        graph = builder.add_edge(START, "s0").compile(checkpointer=saver)

        async def run(name):
            worktree = str(folder / name)
            async with one_at_a_time:
                await shell(f"git worktree add -q -b {name} '{worktree}'", repo)
            await graph.ainvoke({"worktree": worktree}, {"configurable": {"thread_id": name}}, durability="sync")
            async with one_at_a_time:
                await shell(f"git worktree remove '{worktree}'", repo)
            return name

        yield run


@contextmanager
def idle_processes(count):
    """They are orphans, as other people's processes are, and they end when their input does."""
    script = f"exec 3<&0; i=0; while [ $i -lt {count} ]; do cat <&3 >/dev/null & i=$((i + 1)); done"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE) as starter:
        assert starter.wait() == 0
        yield


def check(repo, branches):
    """Each branch has one commit a step, and the files that the commands make."""
    for branch in branches:
        assert git(repo, "rev-list", "--count", f"main..{branch}") == str(STEPS)
        changed = git(repo, "log", "--reverse", "--format=", "--name-only", f"main..{branch}").split()
        assert changed == [f"d0/f{number}" for number in range(STEPS)]
        lines = git(repo, "show", *(f"{branch}:{path}" for path in changed)).splitlines()
        expected = [text for number in range(STEPS) for text in (str(number), f"step {number}")]
        assert [line.partition(" in /")[0] for line in lines] == expected
    git(repo, "fsck", "--no-dangling")


def cpu_seconds():
    times = os.times()
    return times.user + times.system, times.children_user + times.children_system


async def measure(folder, engine, concurrent, rounds, idle=0):
    """`engine` is one of Jumar's, or None for the baseline. A run's start and end are inside the timing."""
    repo = make_repository(folder / "repo", FILES)
    with idle_processes(idle):
        async with ours(folder, repo, engine) if engine else baseline(folder, repo) as run:
            branches, began, cpu = [await run("warm")], time.perf_counter(), cpu_seconds()
            for turn in range(rounds):
                branches += await asyncio.gather(*(run(f"run{turn}-{number}") for number in range(concurrent)))
            seconds = time.perf_counter() - began
            own, children = (after - before for before, after in zip(cpu, cpu_seconds(), strict=True))
    check(repo, branches)
    steps = STEPS * concurrent * rounds
    return {
        "steps_per_s": steps / seconds,
        "cpu_ms_per_step": 1000 * own / steps,
        "children_cpu_ms_per_step": 1000 * children / steps,
    }
