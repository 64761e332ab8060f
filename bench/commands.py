"""How long the command line takes to start."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench import workloads
from bench.repositories import make_repository


def jumar(*arguments):
    return [str(Path(sys.executable).with_name("jumar")), *map(str, arguments)]


def interleaved(runs, repeats=9):
    """The median seconds of each command, in its home."""
    seconds = [[] for _ in runs]
    for _ in range(repeats):
        for (command, home), into in zip(runs, seconds, strict=True):
            began = time.perf_counter()
            subprocess.run(command, env=os.environ | {"JUMAR_HOME": str(home)}, check=True, capture_output=True)
            into.append(time.perf_counter() - began)
    return [statistics.median(each) for each in seconds]


async def one_command(folder):
    """`jumar run` as a whole process, on each engine."""
    repo, step = make_repository(folder / "repo", 200), {"run": "echo >> d0/f0", "write": ["**"], "next": "success"}
    (folder / "one.yaml").write_text(json.dumps({"format": 1, "name": "one", "steps": {"change": step}}))
    engines = ("native", "langgraph")
    runs = [(jumar("run", folder / "one.yaml", "--repo", repo, "--engine", each), folder / "home") for each in engines]
    return {f"{engine}_ms": 1000 * each for engine, each in zip(engines, interleaved(runs), strict=True)}


async def start_up(folder):
    from bench.load import opened

    async with opened(folder) as system:
        await system.runner.execute(await system.admit(workloads.wait(folder)[0], id="d", repo=None))
    commands = {
        "help_ms": jumar("--help"),
        "status_ms": jumar("status", "d"),
        "langgraph_ms": [sys.executable, "-c", "import langgraph.graph"],
    }
    seconds = interleaved([(command, folder / "home") for command in commands.values()])
    return {name: 1000 * each for name, each in zip(commands, seconds, strict=True)}
