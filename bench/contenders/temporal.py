"""Temporal's dev server on a SQLite file, with one worker in the client's process and an activity for each step."""

import shutil
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from bench.contenders import EXPECTED, STEPS


@activity.defn
async def step(number: int) -> dict:
    return EXPECTED[number]


@workflow.defn
class Chain:
    @workflow.run
    async def run(self) -> list:
        limit = timedelta(minutes=5)
        return [await workflow.execute_activity(step, number, start_to_close_timeout=limit) for number in range(STEPS)]


@asynccontextmanager
async def durable(folder):
    server = await WorkflowEnvironment.start_local(
        ip="127.0.0.1",
        dev_server_existing_path=shutil.which("temporal"),
        dev_server_database_filename=str(folder / "temporal.db"),
        dev_server_log_level="never",
        dev_server_extra_args=["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"],
    )
    parts = {"workflows": [Chain], "activities": [step], "workflow_runner": UnsandboxedWorkflowRunner()}
    async with server, Worker(server.client, task_queue="bench", **parts):
        yield lambda name: server.client.execute_workflow(Chain.run, id=name, task_queue="bench")
