"""A Delivery that is cancelled on a worker whose other Deliveries are all pushing."""

import threading

import anyio
import pytest

from jumar_actors.kernel.threads import in_checkout_thread
from tests.custody.test_remote import worked
from tests.support.fleet import Remote

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_a_cancel_writes_its_seal_while_every_thread_for_pushes_is_taken(home, repo, tmp_path):
    remote, release, pushing = Remote(repo, tmp_path / "remote.git"), threading.Event(), []

    def push():
        pushing.append(True)
        release.wait()

    async with worked(home, remote) as custody, anyio.create_task_group() as tasks:
        try:
            for _ in range(in_checkout_thread.most):
                tasks.start_soon(in_checkout_thread, push)
            while len(pushing) < in_checkout_thread.most:
                await anyio.sleep(0.01)
            with anyio.fail_after(120):
                publication = (await custody.publish(False)).publication
        finally:
            release.set()
    assert (publication.state, remote.seal("d1")) == ("withheld", "withheld")
