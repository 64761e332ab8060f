"""DBOS with its default system database, SQLite: an async workflow of async steps, called directly."""

from contextlib import asynccontextmanager

from dbos import DBOS, SetWorkflowID

from bench.contenders import EXPECTED, STEPS


@DBOS.step()
async def step(number):
    return EXPECTED[number]


@DBOS.workflow()
async def workflow():
    return [await step(number) for number in range(STEPS)]


@asynccontextmanager
async def durable(folder):
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{folder}/dbos.db", "log_level": "ERROR"})
    DBOS.launch()

    async def run(name):
        with SetWorkflowID(name):
            return await workflow()

    try:
        yield run
    finally:
        DBOS.destroy()
