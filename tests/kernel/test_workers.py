"""Work on a thread, under asyncio and under trio."""

import contextvars
import threading

import anyio
import pytest

from jumar_actors.kernel.threads import Threads

pytestmark = pytest.mark.anyio


async def test_work_gets_the_callers_context_and_gives_back_its_error():
    (variable := contextvars.ContextVar("variable")).set("mine")
    assert await Threads(1)(variable.get) == "mine"
    with pytest.raises(KeyError):
        await Threads(1)({}.pop, "absent")
    with pytest.raises(RuntimeError):
        await Threads(1)(next, iter(()))


async def test_a_cancellation_waits_for_work_that_has_begun_and_drops_work_that_is_in_line():
    threads, began, go_on, done = Threads(1), threading.Event(), threading.Event(), []

    async def call(name):
        done.append(await threads(lambda: (began.set(), go_on.wait(), name)[-1]))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call, "first")
        await anyio.to_thread.run_sync(began.wait)
        tasks.start_soon(call, "second")
        await anyio.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            await anyio.wait_all_tasks_blocked()
        go_on.set()
    assert done == ["first"]
