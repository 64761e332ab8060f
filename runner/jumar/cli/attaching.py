"""Shows a Delivery that another process drives, and puts its questions to the person. It drives nothing."""

import anyio
from anyio.abc import TaskGroup

from jumar.cli import asking
from jumar.cli.progress import ProgressPrinter
from jumar.cli.text.output import inert, note
from jumar.system.home import Home
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Pending, Report, Request, Usage

INTERVAL = 0.1
PATIENCE = 2.0
"""Seconds for a scheduler to take up a Delivery that can go on. After that, none seems to be running."""


async def follow(home: Home, delivery: str, progress: ProgressPrinter) -> Report:
    """Until it ends or stops, or waits for something that is not being asked here."""
    progress.attach(activation := home.history.activation(delivery))
    progress.follow(activation, Usage())
    events, moved_at = home.events(delivery), clock.monotonic()
    async with task_group() as tasks:
        questions = _Questions(home, delivery, progress, tasks)
        while True:
            # Read first, so that all that led to it is shown.
            outlook, row = await home.scheduler.outlook(delivery), await home.history.row(delivery)
            while batch := await events.so_far():
                for event in batch:
                    progress(event)
            is_asking = questions.show(row.pending if outlook.status != "interrupted" else ())
            can_go_on = bool(outlook.cause or outlook.is_cancelled) and (
                outlook.is_detached or outlook.status != "interrupted"
            )
            if is_asking or outlook.status == "running" or (can_go_on and outlook.is_kept_elsewhere):
                moved_at = clock.monotonic()
            elif not can_go_on or clock.monotonic() > moved_at + PATIENCE:
                report = await home.inspect(delivery)
                if report.status == outlook.status:
                    break
            await anyio.sleep(INTERVAL)
        tasks.cancel_scope.cancel()
    return report


class _Questions:
    def __init__(self, home: Home, delivery: str, progress: ProgressPrinter, tasks: TaskGroup) -> None:
        self._home = home
        self._delivery = delivery
        self._tasks = tasks
        self._asker = asking.Asker(progress)
        self._asked: set[str] = set()
        self._open: dict[str, anyio.CancelScope] = {}
        self._has_answered = False

    def show(self, pending: tuple[Pending, ...]) -> bool:
        """Asks the new ones, and withdraws those that are gone. False once what was read has all its answers."""
        for request, scope in self._open.items():
            if all(each.request != request for each in pending):
                scope.cancel()
        for each in pending:
            if each.kind != "intervention" and each.request not in self._asked and asking.is_interactive():
                self._asked.add(each.request)
                self._open[each.request] = scope = anyio.CancelScope()
                self._tasks.start_soon(self._ask, each, scope)
        has_answered, self._has_answered = self._has_answered, False
        return has_answered or bool(self._open)

    async def _ask(self, pending: Pending, scope: anyio.CancelScope) -> None:
        fields = {name: getattr(pending, name) for name in pending.__struct_fields__}
        try:
            with scope:
                if (value := await self._asker(Request(**fields, delivery=self._delivery))) is not None:
                    await self._home.answer(self._delivery, value, pending.request)
                    self._has_answered = True
        except Refused as refusal:
            note(inert(refusal.message))
        finally:
            del self._open[pending.request]
