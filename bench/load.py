"""Many Deliveries at once, and many over time."""

import asyncio
import gc
import resource
import statistics
import time

import psutil

import jumar
from bench import commands, workloads
from bench.contenders import EXPECTED, STEPS

PROBES = 100


def opened(folder):
    return jumar.open(jumar.Config(home=folder / "home", engine="native"))


def p99_ms(seconds):
    return 1000 * statistics.quantiles(seconds, n=100, method="inclusive")[98]


async def start_all(tasks, works, at_once=50):
    """A few at a time, or this loop would be the longest stall that gets measured."""
    started = []
    for work in works:
        started.append(tasks.create_task(work))
        if len(started) % at_once == 0:
            await asyncio.sleep(0)
    return started


async def timed(awaitable, into):
    began = time.perf_counter()
    value = await awaitable
    into.append(time.perf_counter() - began)
    return value


async def in_flight(folder, count):
    """All are admitted, and then executed. Meanwhile 100 are inspected and then cancelled, one after another."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    workflow, agent = workloads.chain(folder)
    sleeps, inspects, cancels, running, peak = [], [], [], set(), 0
    under_way, pauses, ends = asyncio.Event(), [], []

    def time_the_collector(phase, _):
        pauses.append(time.perf_counter() - (pauses.pop() if phase == "stop" else 0))

    gc.callbacks.append(time_the_collector)

    def admit(name):
        return system.admit(workflow, id=name, repo=None, agent=agent)

    async def run(activation):
        nonlocal peak
        running.add(name := activation.delivery)
        peak = max(peak, len(running))
        report = await system.runner.execute(activation)
        running.discard(name)
        assert report.status == "cancelled" or list(report.results.values()) == EXPECTED
        return report.status, len(report.path)

    async def watch_the_loop():
        while True:
            await timed(asyncio.sleep(0.01), sleeps)

    async def probe():
        await under_way.wait()
        for name in (f"d{number}" for number in range(0, count, max(count // PROBES, 1))):
            await asyncio.sleep(0.2)
            if name in running:
                await timed(system.runner.inspect(name), inspects)
                ends.append((await timed(system.runner.cancel(name), cancels)).status)

    async with opened(folder) as system:
        await run(await admit("warm"))
        began, watchers = time.perf_counter(), [asyncio.create_task(watch_the_loop()), asyncio.create_task(probe())]
        async with asyncio.TaskGroup() as tasks:
            admitted = await start_all(tasks, (admit(f"d{number}") for number in range(count)))
        admitted = [each.result() for each in admitted]
        async with asyncio.TaskGroup() as tasks:
            runs = await start_all(tasks, map(run, admitted), at_once=500)
            under_way.set()
        seconds = time.perf_counter() - began
        for watcher in watchers:
            watcher.cancel()
    assert peak > 0.95 * count and sum(run.result() == ("success", STEPS) for run in runs) >= count - PROBES
    assert "cancelled" in ends and set(ends) <= {"cancelled", "success"}  # one may end just before its cancel
    return {
        "steps_per_s": sum(run.result()[1] for run in runs) / seconds,
        "most_in_flight": peak,
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "inspect_p99_ms": p99_ms(inspects),
        "inspect_median_ms": 1000 * statistics.median(inspects),
        "cancel_median_ms": 1000 * statistics.median(cancels),
        "cancel_p99_ms": p99_ms(cancels),
        "cancels": len(cancels),
        "lag_p99_ms": p99_ms(sleeps) - 10,
        "gc_percent": 100 * sum(pauses) / seconds,
        "gc_longest_ms": 1000 * max(pauses),
        "lag_max_ms": 1000 * max(sleeps) - 10,
    }


async def soak(folder, count):
    """Half settle and half are left waiting. Then the home that they leave is timed against one that has only two."""
    kinds = [workloads.loop(folder, [{"result": {"summary": "s"}}], 1), workloads.wait(folder)]
    process, samples = psutil.Process(), []

    async def work_off(system, numbers):
        for number in numbers:
            workflow, agent = kinds[number % 2]
            activation = await system.admit(workflow, id=f"d{number}", repo=None, agent=agent)
            assert (await system.runner.execute(activation)).status == ("success", "waiting")[number % 2]

    async with opened(folder / "empty") as system:
        await work_off(system, range(2))
    async with opened(folder) as system:
        for first in range(0, count, count // 10):
            numbers = iter(range(first, first + count // 10))
            await asyncio.gather(*(work_off(system, numbers) for _ in range(200)))
            samples.append((process.memory_info().rss / 2**20, len(asyncio.all_tasks()), process.num_fds()))
    figures = {
        f"{name}_{when}": sample[place]
        for place, name in enumerate(("mib", "tasks", "files"))
        for when, sample in (("early", samples[1]), ("end", samples[-1]))
    }
    homes = [folder / "home", folder / "empty/home"]
    for verb in (["status", "d1"], ["list"]):
        full, empty = commands.interleaved([(commands.jumar(*verb), home) for home in homes])
        figures[f"{verb[0]}_ratio"] = full / empty
    opens = [[], []]
    for _ in range(15):
        for home, into in zip(homes, opens, strict=True):
            await timed(_open_and_close(home.parent), into)
    return figures | {"open_ratio": statistics.median(opens[0]) / statistics.median(opens[1])}


async def _open_and_close(folder):
    async with opened(folder):
        pass


async def long_loop(folder, visits):
    """Each result is another kilobyte, so that none can be stored by reference to the last."""
    replies = [{"result": {"summary": f"{number:08}" * 125}} for number in range(visits)]
    workflow, agent = workloads.loop(folder, replies, visits)
    async with opened(folder) as system:
        await system.admit(workflow, repo=None, agent=agent)  # reads the script, which no real agent has
        began = time.perf_counter()
        report = await system.runner.execute(await system.admit(workflow, repo=None, agent=agent))
        seconds = time.perf_counter() - began
    assert (len(report.path), report.results["work"]) == (visits, replies[-1]["result"])
    stores = (path for path in (folder / "home").glob("*.db*") if path.stem != "admission")  # that has the script
    return {"seconds": seconds, "bytes": sum(path.stat().st_size for path in stores)}
