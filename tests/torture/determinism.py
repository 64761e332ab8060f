"""Takes away all that could make two runs of one seed differ: the clock, threads, random names and addresses."""

import asyncio
import itertools
import secrets
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import anyio.to_thread
from anyio._backends._asyncio import CancelScope

from jumar_actors.kernel import threads
from jumar_actors.kernel.clock import VirtualTime
from jumar_actors.storage import store

EPOCH = 1_800_000_000.0
POLL_INTERVAL = 0.5
LONGEST = 3600
MAX_SPINS = 200_000


class FrozenTime(VirtualTime):
    """Time passes only by being skipped."""

    def __init__(self):
        super().__init__(POLL_INTERVAL)
        self._spins = 0

    def select(self, timeout=None):
        self._spins = 0 if timeout else self._spins + 1
        assert timeout is not None and self.skipped < LONGEST, "deadlock: a call never returns"
        assert self._spins < MAX_SPINS, "livelock: the loop is busy, and no time passes"
        self.skipped += timeout
        return []

    def monotonic(self):
        return self.skipped

    def now(self):
        return EPOCH + self.skipped


@contextmanager
def deterministic(chance):
    """Work for a thread is done on the loop after a seeded delay, so that it still interleaves with the rest."""

    async def later(work, *arguments, **_):
        with anyio.CancelScope(shield=True):
            await anyio.sleep(chance.choice((0, 0, 0.001, 0.01, 0.05)))
        return work(*arguments)

    async def commit(writes, db, thread):
        staged = store._stage(writes, db) if chance.random() < 0.5 else None
        if not db.in_transaction:
            return await later(store.commit_batch, writes, staged, db)
        # It holds the lock, for which the other Runner, having no thread here, could not wait.
        return await later(lambda results: results, store.commit_batch(writes, staged, db))

    # anyio keeps tasks and scopes in sets, and cancels them in the order of their hashes.
    numbers = itertools.count()

    def numbered(self):
        if not hasattr(self, "number"):
            self.number = next(numbers)
        return self.number

    class Task(asyncio.Task):
        __hash__ = numbered

    class Scope(CancelScope):
        __hash__ = numbered

    with ExitStack() as stack:
        for patched in (
            patch.object(store, "_commit", commit),
            patch.object(threads, "_imported", set()),
            patch.object(threads, "_on_thread", later),
            patch.object(anyio.to_thread, "run_sync", later),
            patch.object(secrets, "token_hex", lambda size: chance.randbytes(size).hex()),
            patch("anyio._backends._asyncio.CancelScope", Scope),
            patch.object(asyncio.tasks, "Task", Task),
            patch.object(asyncio, "Task", Task),
        ):
            stack.enter_context(patched)
        yield
