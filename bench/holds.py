"""The longest that Jumar holds the host's event loop, on work that grows with a result, a template or a history."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import jumar
from bench import workloads
from bench.load import opened

WAIT = {"wait": "Go?", "next": "success"}


@asynccontextmanager
async def watched(figures, name):
    """Puts the longest gap between two turns of the loop into `figures`, in milliseconds."""
    gaps = [0.0]

    async def beat():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            gaps.append(time.perf_counter() - began - 0.001)

    watcher = asyncio.create_task(beat())
    await asyncio.sleep(0)
    yield
    await asyncio.sleep(0.005)
    watcher.cancel()
    figures[f"{name}_ms"] = 1000 * max(gaps)


async def measure(folder, visits):
    rows = [
        {"file": f"src/module_{number}.py", "line": number, "notes": ["unused", "import"]} for number in range(37_000)
    ]
    (printed := folder / "result.json").write_text(json.dumps({"rows": rows}))
    kind = {"rows": {"array": {"file": "string", "line": "integer", "notes": {"array": "string"}}}}
    large = {"find": {"run": ["cat", str(printed)], "result": kind, "next": "ok"}, "ok": WAIT}
    loops = "{% for a in range(300) %}{% for b in range(300) %}{{ b % 2 }}{% endfor %}{% endfor %}"
    long = {"work": workloads.agent_step("work", max_visits=visits, on={"exhausted": "ok"}), "ok": WAIT}
    packages = {
        "warm": workloads.package(folder, "warm", {"a": {"run": ["true"], "next": "ok"}, "ok": WAIT}, {}),
        "result": workloads.package(folder, "result", large, {}),
        "template": workloads.package(folder, "template", {"ok": WAIT | {"wait": loops}}, {}),
        "history": workloads.package(folder, "history", long, {"work": [{"result": {"summary": "s" * 1000}}]}),
    }
    del rows
    figures = {}
    async with opened(folder) as system:
        for name, (workflow, agent) in packages.items():
            activation = await system.admit(workflow, id=name, repo=None, agent=agent)
            async with watched(figures, f"{name}_run"):
                assert (await system.runner.execute(activation)).status == "waiting"
            async with watched(figures, f"{name}_inspect"):
                await system.runner.inspect(name)
            await system.answer(name, {"approved": True})
            async with watched(figures, f"{name}_resume"):
                assert (await system.runner.execute(activation)).status == "success"
            async with watched(figures, f"{name}_settled"):
                assert isinstance(await system.runner.inspect(name), jumar.Report)
    return {name: value for name, value in figures.items() if not name.startswith("warm")}
