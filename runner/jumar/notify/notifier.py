"""Stands between the Runner and the Coordinator, and puts what each run comes to into the outbox.

A Delivery is marked as watched before it runs, and unmarked once its report has been looked at. So if a process dies
in between, the next one that opens the home finds the mark and looks in its place. `watcher.py` sees that one does.
"""

import logging
import secrets
import subprocess
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext

import anyio

from jumar.admission.records import Records
from jumar.config.notify import Notify, check_installed
from jumar.inbox.outbox import Notification, Outbox, sending_lock
from jumar.notify.watcher import Watcher
from jumar.notify.wording import notifications
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import cleaning_up, task_group
from jumar_actors.system.environment import Environment
from jumar_actors.system.owner_lock import OwnerLock
from jumar_schemas.base import R
from jumar_schemas.channels.runner_coordinator import Execute, Inspect, Interrupt, Lifecycle, RunnerToCoordinator
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit, Event

MAX_STARTS = 3
_SENDER = (sys.executable, "-P", "-m", "jumar.notify.sender")

log = logging.getLogger("jumar.notify")


class Notifier:
    def __init__(
        self, settings: Notify, outbox: Outbox, records: Records, lock: OwnerLock, environment: Environment, emit: Emit
    ) -> None:
        if why := check_installed(settings):
            raise Refused("invalid_config", why)
        self.is_leaving = False
        """Set by a process that nobody watches, when it must stop though no person said so."""
        self.watcher = Watcher(outbox.home)
        self._settings = settings
        self._outbox = outbox
        self._records = records
        self._lock = lock
        self._environment = environment
        self._emit = emit
        self._runs: Counter[str] = Counter()
        self._news: dict[str, anyio.Event] = {}

    def emit(self, event: Event) -> None:
        if event.kind in ("suspended", "paused") and (news := self._news.get(event.delivery or "")):
            news.set()
        self._emit(event)

    async def call(self, message: RunnerToCoordinator[R]) -> R:
        begins, ends = isinstance(message, Execute), isinstance(message, Interrupt)
        async with self._watching(message.delivery, begins) if begins or ends else nullcontext():
            return await self._coordinator.call(message)

    async def begin(self, coordinator: Lifecycle) -> None:
        """Comes after the actors, which need `emit`. It does what a process that died has left undone."""
        self._coordinator = coordinator
        with _harmless():
            watched = self._outbox.watched()
            dead = {owner for owner in {owner for _, owner in watched} if not self._lock.is_alive(owner)}
            for delivery, owner in watched:
                with _harmless():
                    if owner in dead:
                        await self._look(delivery, is_left=True)
                        await self._outbox.unwatch(delivery, owner)
            await self._start_sender()

    async def send_now(self, test: bool) -> dict[str, str]:
        """Returns once all that is unsent has had a try, with the problem of each target that failed."""
        await self._outbox.try_anew()
        if test:
            message = Notification("", "test", "success", "A test from Jumar", "Messages arrive here.")
            await self._outbox.add({secrets.token_hex(8): message}, self._settings.targets())
        starts = 0
        while self._outbox.has_untried():
            if (starts := starts + await self._start_sender()) > MAX_STARTS:
                return dict.fromkeys(self._outbox.targets(), "the process that sends them keeps dying.")
            await anyio.sleep(clock.POLL_INTERVAL * 4)
        return self._outbox.problems()

    @asynccontextmanager
    async def _watching(self, delivery: str, begins: bool) -> AsyncIterator[None]:
        self._runs[delivery] += 1
        is_over = False
        try:
            if begins:
                with _harmless():
                    await self._mark(delivery)
            async with task_group() as tasks:
                tasks.start_soon(self._look_at_news, delivery)
                yield
                is_over = True
                tasks.cancel_scope.cancel()
        except Refused:
            is_over = True
            raise
        finally:
            with cleaning_up():
                await self._finish(delivery, is_over)

    async def _mark(self, delivery: str) -> None:
        self._lock.begin()
        await self._outbox.watch(delivery, self._lock.name)
        await self.watcher.begin(self._environment.for_child())
        for target, problem in self._outbox.problems().items():
            text = f"notify.{target} has messages that could not be sent: {problem} Try again: jumar notify"
            self._emit(Event("notice", delivery, text=text))

    async def _finish(self, delivery: str, is_over: bool) -> None:
        """A run whose caller was cancelled is not over: an `Interrupt` follows."""
        self._runs[delivery] -= 1
        if not self._runs[delivery]:
            del self._runs[delivery]
            self._news.pop(delivery, None)
        if is_over:
            with _harmless():
                await self._look(delivery, is_left=self.is_leaving)
                if delivery not in self._runs:
                    await self._outbox.unwatch(delivery, self._lock.name)

    async def _look_at_news(self, delivery: str) -> None:
        while True:
            news = self._news.setdefault(delivery, anyio.Event())
            await news.wait()
            if self._news.get(delivery) is news:  # Else another caller of the same run has it.
                self._news[delivery] = anyio.Event()
                with cleaning_up(), _harmless():
                    await self._look(delivery)

    async def _look(self, delivery: str, *, is_left: bool = False) -> None:
        if (activation := self._records.find(delivery)) is None:
            return  # It was pruned.
        report, workflow = await self._coordinator.call(Inspect(delivery)), activation.definition.workflows[0].name
        found = notifications(report, workflow, is_left=is_left)
        if news := {what: each for what, each in found if each.event in self._settings.on}:
            await self._outbox.add(news, self._settings.targets())
            await self._start_sender()

    async def _start_sender(self) -> bool:
        """False if none is needed. It inherits the lock, and is nobody's child, since the shell leaves at once."""
        if not self._outbox.targets():
            return False
        home = self._outbox.home
        with sending_lock(home) as lock, clock.outside():
            if lock is not None:
                await anyio.run_process(
                    ("/bin/sh", "-c", '"$@" &', "jumar", *_SENDER, home, str(lock)),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    check=False,
                    cwd=home,
                    env=self._environment.for_child(),
                    start_new_session=True,
                    pass_fds=(lock,),
                )
        return lock is not None


@contextmanager
def _harmless() -> Iterator[None]:
    """No Delivery fails for want of a message. Its mark stays, so a later process looks again."""
    try:
        yield
    except (Refused, OSError):
        log.warning("a notification could not be prepared", exc_info=True)
