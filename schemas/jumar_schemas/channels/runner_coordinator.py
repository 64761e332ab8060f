"""Runner -> Coordinator."""

from typing import ClassVar, Protocol

from jumar_schemas.activation import Activation
from jumar_schemas.base import Message, R
from jumar_schemas.reports import Report


class RunnerToCoordinator(Message[R], frozen=True):
    pass


class Lifecycle(Protocol):
    async def call(self, message: RunnerToCoordinator[R]) -> R: ...


class Execute(RunnerToCoordinator[Report], frozen=True):
    """Drive the Delivery to its next stable point."""

    activation: Activation

    def job(self) -> Activation:
        # The whole activation, so that a forged one cannot join the run of the real one unchecked.
        return self.activation


class ExecuteCancelled(Execute, frozen=True):
    """`Execute` for a Delivery whose cancellation is in the inbox, which must not queue behind work."""

    urgent: ClassVar[bool] = True


class Interrupt(RunnerToCoordinator[None], frozen=True):
    """The last caller has gone: stop the work and leave it resumable."""

    urgent: ClassVar[bool] = True


class Cancel(RunnerToCoordinator[None], frozen=True):
    """Record the cancellation, unless the Delivery has settled."""

    urgent: ClassVar[bool] = True


class Inspect(RunnerToCoordinator[Report], frozen=True):
    urgent: ClassVar[bool] = True
