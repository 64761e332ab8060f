import anyio
import psutil
import pytest

from jumar_actors.storage import files

pytestmark = pytest.mark.anyio


async def test_a_crowd_that_wants_locks_queues_without_a_file_each(tmp_path):
    go, passed, before = anyio.Event(), [], psutil.Process().num_fds()

    async def hold(number):
        async with files.file_lock(tmp_path, str(number)):
            await go.wait()
            passed.append(number)

    async with anyio.create_task_group() as tasks:
        for number in range(300):
            tasks.start_soon(hold, number)
        await anyio.wait_all_tasks_blocked()
        opened = psutil.Process().num_fds() - before
        go.set()
    assert (opened < 20, len(passed)) == (True, 300), opened
