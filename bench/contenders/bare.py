"""The limit: three synced writes a step, as Jumar makes, each batched with all that are queued, and nothing else."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing

from bench.contenders import EXPECTED


@asynccontextmanager
async def batched(folder):
    queue = asyncio.Queue()

    def commit(rows):
        with db:
            db.executemany("INSERT INTO facts VALUES (?, ?)", rows)

    async def write_batches():
        while True:
            batch = [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
            await asyncio.to_thread(commit, [row for row, _ in batch])
            for _, done in batch:
                done.set_result(None)

    async def run(name):
        for result in EXPECTED:
            for _ in range(3):
                queue.put_nowait(((name, json.dumps(result)), done := asyncio.get_running_loop().create_future()))
                await done
        return EXPECTED

    with closing(sqlite3.connect(folder / "bare.db", check_same_thread=False)) as db:
        db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE facts (run, fact)")
        writer = asyncio.create_task(write_batches())
        yield run
        writer.cancel()
