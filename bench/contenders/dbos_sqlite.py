"""DBOS with its default system database, SQLite: an async workflow of async steps, called directly."""

import sqlite3
from contextlib import asynccontextmanager, closing

from dbos import DBOS, SetWorkflowID

from bench.contenders import STEPS, work


@DBOS.step()
async def step(number):
    return await work(number)


@DBOS.workflow()
async def workflow():
    return [await step(number) for number in range(STEPS)]


@asynccontextmanager
async def durable(folder):
    # Like the others. Left alone it has a rollback journal, which takes four times the syncs.
    with closing(sqlite3.connect(folder / "dbos.db")) as db:
        assert db.execute("PRAGMA journal_mode=WAL").fetchone() == ("wal",)
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL is every connection's default
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{folder}/dbos.db", "log_level": "ERROR"})
    DBOS.launch()

    async def run(name):
        with SetWorkflowID(name):
            return await workflow()

    try:
        yield run
    finally:
        DBOS.destroy()
