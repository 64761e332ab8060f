"""Steps a second for one contender, after a warm-up, with every result checked."""

import asyncio
import importlib
import time

from bench.contenders import EXPECTED, STEPS

WARM_UP = 20


async def measure(folder, contender, concurrent, rounds):
    module, _, name = contender.partition(".")
    async with getattr(importlib.import_module(f"bench.contenders.{module}"), name)(folder) as run:
        await asyncio.gather(*(run(f"warm{number}") for number in range(min(concurrent, WARM_UP))))
        results, began, cpu = [], time.perf_counter(), time.process_time()
        for turn in range(rounds):
            results += await asyncio.gather(*(run(f"run{turn}-{number}") for number in range(concurrent)))
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    assert results == [EXPECTED] * (concurrent * rounds)
    steps = STEPS * len(results)
    return {
        "steps_per_s": steps / seconds,
        "ms_per_step": 1000 * seconds / steps,
        "cpu_ms_per_step": 1000 * cpu / steps,
    }
