"""What a fleet adds to a Delivery: the same ones on three workers, and in one process. Needs the `temporal` program.

Usage: python -m bench.fleet [DELIVERIES]
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

import jumar
from bench import workloads
from jumar.factory.wiring import open_home
from jumar.fleet import connection, messages
from jumar.fleet.client import Fleet
from jumar.fleet.packing import Packer, Target
from tests.support.fleet import TEMPORAL, Remote, Server, Worker
from tests.support.repos import make_repo

WORKERS, SLOTS, WARM_UP, ALONE = 3, 4, 24, 15


def package(folder):
    names = ["plan", "implement", "review"]
    steps = {name: workloads.agent_step(target) for name, target in zip(names, [*names[1:], "success"], strict=True)}
    replies = {name: [{"write": {f"{name}.txt": name}, "result": {"summary": name}}] for name in names}
    return workloads.package(folder, "three", steps, replies)


def cpu(processes):
    """With that of the programs which they have run, such as git."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


async def measure(run, count, groups):
    """`run` takes a list of ids, and returns when all have ended."""
    await run([f"warm-{number}" for number in range(WARM_UP)])
    alone = []
    for number in range(ALONE):
        began = time.perf_counter()
        await run([f"alone-{number}"])
        alone.append(time.perf_counter() - began)
    before, began = {name: cpu(group) for name, group in groups.items()}, time.perf_counter()
    await run([f"many-{number}" for number in range(count)])
    figures = {"Deliveries a second": count / (time.perf_counter() - began)}
    figures["ms for one alone"] = 1000 * statistics.median(alone)
    return figures | {f"CPU ms in {name}": 1000 * (cpu(groups[name]) - before[name]) / count for name in groups}


async def in_one_process(folder, repo, count):
    workflow, agent = package(folder)
    slots = asyncio.Semaphore(WORKERS * SLOTS)
    async with jumar.open(jumar.Config(home=folder / "local")) as system:

        async def one(id):
            async with slots:
                report = await system.runner.execute(await system.admit(workflow, repo=repo, agent=agent, id=id))
            assert report.publication.state == "published", report

        return await measure(lambda ids: asyncio.gather(*map(one, ids)), count, {"Jumar and git": [psutil.Process()]})


async def on_a_fleet(folder, remote, server, workers, count):
    workflow, agent = package(folder)
    client = await connection.connect(connection.Server(server.address))
    async with open_home(jumar.Config(home=folder / "submitter"), {}) as system:

        async def run(ids):
            targets = [Target(id, remote.url, remote.base, None, {}) for id in ids]
            for course in await Packer(system, workflow, {"*": agent}, {}, None).pack(targets):
                await Fleet(client).submit(course, "jumar")
            for id in ids:
                report = await client.get_workflow_handle(messages.workflow_id(id)).result()
                assert report["publication"]["state"] == "published", report

        processes = [psutil.Process(worker.process.pid) for worker in workers]
        groups = {
            "Jumar and git": processes,
            "the server": [psutil.Process(server.daemon.process.pid)],
            "submit": [psutil.Process()],
        }
        figures = await measure(run, count, groups)
    events = (await client.get_workflow_handle(messages.workflow_id("many-0")).fetch_history()).events
    return figures | {
        "events in a history": len(events),
        "KiB in a history": sum(event.ByteSize() for event in events) / 1024,
        "MiB in a worker": max(process.memory_info().rss for process in processes) / 2**20,
    }


def main(count=120):
    if not TEMPORAL:
        sys.exit("This needs the temporal program: scripts/install-temporal .venv/bin/python")
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="jumar-bench-") as scratch:
        folder = Path(scratch)
        remote = Remote(repo := make_repo(folder / "repo"), folder / "remote.git")
        local = asyncio.run(in_one_process(folder, repo, count))
        server = Server(folder, "--sqlite-pragma", "synchronous=FULL")
        workers = [Worker(server.address, folder / f"worker-{number}", SLOTS) for number in range(WORKERS)]
        try:
            assert all(worker.name for worker in workers)
            fleet = asyncio.run(on_a_fleet(folder, remote, server, workers, count))
        finally:
            for worker in workers:
                worker.stop()
            server.daemon.kill()
    print("| | one process | fleet |\n| --- | --- | --- |")
    for name, value in fleet.items():
        print(f"| {name} | {f'{local[name]:,.1f}' if name in local else ''} | {value:,.1f} |".replace("  ", " "))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
