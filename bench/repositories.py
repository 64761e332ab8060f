"""Deliveries with a workspace."""

import asyncio
import itertools
import os
import statistics
import subprocess
import sys
import time

import jumar
from bench import workloads


def git(repo, *arguments):
    return subprocess.check_output(["git", "-C", str(repo), *arguments], text=True).strip()


def make_repository(repo, files):
    for number in range(files):
        (repo / f"d{number // 100}").mkdir(parents=True, exist_ok=True)
        (repo / f"d{number // 100}/f{number}").write_text(f"{number}\n")
    git(repo, "init", "-q", "-b", "main")
    for setting in (("user.name", "Bench"), ("user.email", "bench@example.invalid"), ("gc.auto", "0")):
        git(repo, "config", *setting)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")
    return repo


async def one_file(folder, files, visits=15):
    """From one step's checkpoint to the next, against plain git on the same files before and after."""
    repo, committed = make_repository(folder / "repo", files), []
    replies = [{"write": {"d0/f0": f"step {number}\n"}, "result": {"summary": "s"}} for number in range(visits)]
    workflow, agent = workloads.loop(folder, replies, visits)

    def plain_git():
        for _ in range(visits // 2):
            began = time.perf_counter()
            (repo / "d0/f0").write_text(f"{began}\n")
            git(repo, "add", "-A")
            git(repo, "write-tree")
            yield time.perf_counter() - began

    def note(event):
        if event.kind == "committed":
            committed.append(time.perf_counter())

    plain = list(plain_git())
    async with jumar.open(jumar.Config(home=folder / "home", engine="native"), on_event=note) as system:
        await system.runner.execute(await system.admit(workflow, id="d", repo=repo, agent=agent))
    assert git(repo, "rev-list", "--count", "main..jumar/d") == str(visits)
    step = statistics.median(later - earlier for earlier, later in itertools.pairwise(committed))
    return {"step_ms": 1000 * step, "git_ms": 1000 * statistics.median([*plain, *plain_git()])}


async def run_many(folder, prefix, count):
    from bench.load import opened  # which imports this module

    replies = [{"write": {f"new{number}": "x\n"}, "result": {"summary": "s"}} for number in range(3)]
    (own := folder / prefix).mkdir()
    workflow, agent = workloads.loop(own, replies, 3)
    async with opened(folder) as system:

        async def run(name):
            await system.runner.execute(await system.admit(workflow, id=name, repo=folder / "repo", agent=agent))

        await asyncio.gather(*(run(f"{prefix}-{number}") for number in range(count)))


async def crowd(folder, processes, each):
    """Several processes on one home, each with many Deliveries on one repository."""
    repo, began = make_repository(folder / "repo", 100), time.perf_counter()
    program = "import asyncio, pathlib, sys; from bench.repositories import run_many; "
    program += f"asyncio.run(run_many(pathlib.Path(sys.argv[1]), sys.argv[2], {each}))"
    started = [subprocess.Popen([sys.executable, "-c", program, os.fspath(folder), f"p{n}"]) for n in range(processes)]
    assert [process.wait() for process in started] == [0] * processes
    seconds = time.perf_counter() - began
    git(repo, "fsck", "--no-dangling")
    branches = git(repo, "for-each-ref", "--format=%(refname)", "refs/heads/jumar").split()
    whole = sum(git(repo, "rev-list", "--count", f"main..{branch}") == "3" for branch in branches)
    return {"published": whole, "of": processes * each, "seconds": seconds}
