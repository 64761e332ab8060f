import functools
from contextlib import asynccontextmanager

import jumar
from bench.workloads import chain


@asynccontextmanager
async def opened(engine, folder):
    workflow, agent = chain(folder)
    async with jumar.open(jumar.Config(home=folder / "home", engine=engine)) as system:

        async def run(name):
            report = await system.runner.execute(await system.admit(workflow, id=name, repo=None, agent=agent))
            assert report.status == "success", report
            return [report.results[step] for step in report.path]

        yield run


native = functools.partial(opened, "native")
langgraph = functools.partial(opened, "langgraph")
