"""A scheduler beside many Deliveries that wait. Another System answers, so the news comes through the stores."""

import asyncio
import time

import jumar
from bench import workloads
from bench.load import opened

IDLE_SECONDS = 10
PROBES = 20


async def measure(folder, count):
    """Half of them have a deadline, which is far off."""
    kinds = [workloads.wait(folder)[0], _timed(folder, "30d")]

    async def leave_waiting(system, numbers):
        for number in numbers:
            activation = await system.admit(kinds[number % 2], id=f"d{number}", repo=None)
            assert (await system.runner.execute(activation)).status == "waiting"

    async with opened(folder) as system:
        numbers = iter(range(count))
        await asyncio.gather(*(leave_waiting(system, numbers) for _ in range(200)))
    ends = {}

    def on_event(event):
        if event.kind == "settled":
            ends[event.delivery] = (event.text, time.time())

    async def lateness(delivery, status, since):
        while delivery not in ends:
            await asyncio.sleep(0.01)
        assert ends[delivery][0] == status
        return ends[delivery][1] - since

    config, soon, answers, deadlines = jumar.Config(home=folder / "home", engine="native"), _timed(folder, "1s"), [], []
    async with jumar.open(config, drive=True, on_event=on_event):
        await asyncio.sleep(2)
        began = time.process_time()
        await asyncio.sleep(IDLE_SECONDS)
        share = (time.process_time() - began) / IDLE_SECONDS
        async with opened(folder) as other:
            for number in range(PROBES):
                await asyncio.sleep(0.011 * number)  # so that the answers fall all over the scheduler's interval
                delivery, began = f"d{number * count // PROBES}", time.time()
                await other.answer(delivery, {"approved": True})
                answers.append(await lateness(delivery, "success", began))
                report = await other.wait((await other.admit(soon, repo=None)).delivery)
                deadlines.append(
                    await lateness(report.delivery, "incomplete", report.pending[0].expires_at.timestamp())
                )
    return {"idle_percent": 100 * share, "answer_max_s": max(answers), "deadline_max_s": max(deadlines)}


def _timed(folder, timeout):
    return workloads.package(folder, "timed", {"ok": {"wait": "Go?", "timeout": timeout, "next": "success"}}, {})[0]
