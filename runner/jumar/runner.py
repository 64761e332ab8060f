"""The Runner: three operations, and nothing else."""

from collections import Counter
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from jumar_actors.kernel.children import Stopped
from jumar_actors.kernel.clock import POLL_INTERVAL
from jumar_actors.kernel.drain import Drain
from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.storage.throttle import WriteThrottle
from jumar_schemas.activation import Activation, EngineKey
from jumar_schemas.channels.runner_coordinator import Cancel, Execute, ExecuteCancelled, Inspect, Interrupt, Lifecycle
from jumar_schemas.errors import Refused, closed_refusal
from jumar_schemas.ports import Resolver
from jumar_schemas.reports import Report
from jumar_schemas.snapshot import TERMINALS


class Runner:
    def __init__(
        self,
        coordinator: Lifecycle,
        resolver: Resolver,
        engine: EngineKey,
        throttle: WriteThrottle,
        drain: Drain,
        tasks: TaskGroup,
    ) -> None:
        self._engine = engine
        self._coordinator = coordinator
        self._resolver = resolver
        self._throttle = throttle
        self._drain = drain
        self._tasks = tasks
        self._callers: Counter[str] = Counter()

    async def execute(self, activation: Activation) -> Report:
        """Drive a Delivery to its next stable point: its end, a request to a person, or an error that can be fixed.

        Call it again to resume or recover; once the Delivery has settled, that gives the same report. Cancelling the
        calling task stops the Delivery's processes and leaves it `interrupted`. Raises `Refused`, with the code `busy`
        if another Runner is driving it.
        """
        if not _is_frozen(activation):
            raise Refused("not_admitted", "execute takes the activation that system.admit or system.activation gives.")
        self._check_engine(activation)
        if turn := self._throttle.turn(is_new=True):
            await turn
        message = Execute(activation.delivery, activation)
        report = await self._drive(message)
        # An answer came while the run was stopping. Whoever gave it may have joined that run, or found it busy.
        while report.status == "ready" and not report.error:
            try:
                report = await self._drive(message)
            except Refused as refusal:
                if refusal.code != "busy":
                    raise
                return await self.inspect(activation.delivery)
        return report

    async def inspect(self, id: str) -> Report:
        """Where a Delivery stands, whichever process drives it. Changes nothing."""
        return await self._coordinator.call(Inspect(self._resolver.activation(id).delivery))

    async def cancel(self, id: str) -> Report:
        """End a Delivery for good, and return once it has stopped and cleaned up. A settled one stays as it is.

        If the caller gives up, the cancellation goes on without it.
        """
        self._check_engine(activation := self._resolver.activation(id))
        ended = anyio.Event()
        outcome: Report | Exception = closed_refusal()

        async def complete() -> None:
            nonlocal outcome
            try:
                outcome = await self._cancel(activation)
            except Exception as error:  # noqa: BLE001 - it is the caller's, if that still waits
                outcome = error
            finally:
                ended.set()

        with self._throttle.pausing_steps():
            self._tasks.start_soon(complete, name=f"jumar cancelling {id}")
            await ended.wait()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _cancel(self, activation: Activation) -> Report:
        id = activation.delivery
        await self._coordinator.call(Cancel(id))
        joined = False
        while True:
            try:
                report = await self._drive(ExecuteCancelled(id, activation))
            except Refused as refusal:
                if refusal.code != "busy":
                    raise
                if (report := await self.inspect(id)).status in TERMINALS:
                    return report
                await anyio.sleep(POLL_INTERVAL)
                continue
            # The first call may have joined a run that was already stopping, and saw no cancellation.
            if report.status in TERMINALS or joined:
                return report
            joined = True

    def _check_engine(self, activation: Activation) -> None:
        if (engine := activation.manifest.engine) != self._engine:
            raise Refused(
                "engine_mismatch",
                f"{activation.delivery} began on the engine {engine}, and this Runner has {self._engine}. "
                f"Use system.resume(id), or open a Runner with Config(engine={engine!r}).",
            )

    async def _drive(self, message: Execute) -> Report:
        delivery = message.delivery
        self._callers[delivery] += 1
        self._drain.begin(delivery)
        try:
            while True:
                # It may join a run that an earlier caller is just interrupting; then it starts its own.
                with suppress(Stopped):
                    report = await self._coordinator.call(message)
                    break
        except BaseException as error:
            if self._leave(delivery) and not isinstance(error, Refused):
                with cleaning_up(), suppress(Refused):
                    await self._coordinator.call(Interrupt(delivery))
            raise
        self._leave(delivery)
        return report

    def _leave(self, delivery: str) -> bool:
        """Whether that was its last caller."""
        self._callers[delivery] -= 1
        if is_last := not self._callers[delivery]:
            del self._callers[delivery]
            self._drain.end(delivery)
        return is_last


def _is_frozen(activation: object) -> bool:
    """Only what is immutable all the way down can be hashed."""
    try:
        hash(activation)
    except TypeError:
        return False
    return isinstance(activation, Activation)
