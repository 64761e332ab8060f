"""Carries Deliveries on in the background."""

from contextlib import suppress
from typing import Any, Literal, TypeAlias

import anyio
from anyio.abc import TaskGroup

from jumar.system.home import Home
from jumar_actors.kernel.failures import as_refusal
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error, Report
from jumar_schemas.snapshot import TERMINALS

Duty: TypeAlias = Literal["driving", "cancelling"]
WATCH_INTERVAL = 1.0


class Scheduler:
    def __init__(self, home: Home, tasks: TaskGroup) -> None:
        self.revision = 0
        """Grows whenever a duty or an error may have changed."""
        self._home = home
        self._tasks = tasks
        self._duties: list[tuple[str, Duty]] = []
        self._errors: dict[str, tuple[Error, object]] = {}
        """Each with where the Delivery stood then, or None if that could not be read."""

    def duty(self, delivery: str) -> Duty | None:
        """What this process is doing for it. Cancelling outranks driving."""
        return min((duty for each, duty in self._duties if each == delivery), default=None)

    def driven(self) -> list[str]:
        return sorted({delivery for delivery, _ in self._duties})

    def error(self, report: Report) -> Error | None:
        """Why the last resume or cancel in this process failed. None once the Delivery has moved on."""
        error, standing = self._errors.get(report.delivery, (None, None))
        return error if report.status not in TERMINALS and standing in (None, _standing(report)) else None

    async def answer(self, delivery: str, value: Any, request: str) -> None:
        await self._home.answer(delivery, value, request)
        self._start(delivery, "driving")

    async def resume(self, delivery: str) -> None:
        if (await self._home.inspect(delivery)).status == "running" and not self.duty(delivery):
            raise Refused("busy", f"Another process is driving {delivery}.")
        self._start(delivery, "driving")

    def cancel(self, delivery: str) -> None:
        self._home.history.activation(delivery)  # an unknown id is refused to the caller
        self._start(delivery, "cancelling")

    def _start(self, delivery: str, duty: Duty) -> None:
        async def run() -> None:
            try:
                report = await (self._home.resume if duty == "driving" else self._home.cancel)(delivery)
                if report.error and report.status not in TERMINALS:
                    self._errors[delivery] = (report.error, _standing(report))
            except Exception as error:  # noqa: BLE001 - one Delivery's error is shown on its page, and stops no other
                refused = as_refusal(error)
                if refused.code == "busy":
                    self._tasks.start_soon(self._resume_when_free, delivery)
                else:
                    await self._keep_error(delivery, Error(refused.code, refused.message))
            finally:
                self._duties.remove((delivery, duty))
                self.revision += 1

        self._errors.pop(delivery, None)
        self._duties.append((delivery, duty))
        self.revision += 1
        self._tasks.start_soon(run)

    async def _keep_error(self, delivery: str, error: Error) -> None:
        self._errors[delivery] = (error, None)
        with suppress(Refused):
            self._errors[delivery] = (error, _standing(await self._home.inspect(delivery)))

    async def _resume_when_free(self, delivery: str) -> None:
        """Another process drives it, and takes the answer. If that one stops first, this one resumes it."""
        with suppress(Refused):  # such as when it is pruned meanwhile
            status = "running"
            while status == "running":
                await anyio.sleep(WATCH_INTERVAL)
                status = (await self._home.inspect(delivery)).status
            if status == "ready":
                self._start(delivery, "driving")


def _standing(report: Report) -> object:
    return report.status, len(report.path), [pending.request for pending in report.pending]
