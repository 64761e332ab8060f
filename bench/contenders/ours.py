import functools
from contextlib import asynccontextmanager

import jumar
from bench.workloads import calls, chain


@asynccontextmanager
async def opened(engine, folder, *, with_agents):
    agent = functions = None
    if with_agents:
        workflow, agent = chain(folder)
    else:
        workflow, functions = calls()
    config, reports = jumar.Config(home=folder / "home", engine=engine), {}
    async with jumar.open(config, functions=functions) as system:

        async def run(name):
            report = await system.runner.execute(await system.admit(workflow, id=name, repo=None, agent=agent))
            assert report.status == "success", report
            reports[name] = report
            return [report.results[step] for step in report.path]

        yield run
    async with jumar.open(config) as system:
        assert {name: await system.runner.inspect(name) for name in reports} == reports


native = functools.partial(opened, "native", with_agents=False)
langgraph = functools.partial(opened, "langgraph", with_agents=False)
scripted = functools.partial(opened, "native", with_agents=True)
