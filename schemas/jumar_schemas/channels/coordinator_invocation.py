"""Coordinator -> Invocation."""

from typing import ClassVar, Protocol

from jumar_schemas.base import Message, R
from jumar_schemas.ending import Retired
from jumar_schemas.reports import Pause, Usage


class CoordinatorToInvocation(Message[R], frozen=True):
    pass


class InvocationControl(Protocol):
    async def call(self, message: CoordinatorToInvocation[R]) -> R: ...


class CancelActions(CoordinatorToInvocation[None], frozen=True):
    """Stop this Delivery's agents, an earlier owner's too, and reply once they are dead.

    Their journals keep an intent with no end, so each may be continued. Raises `Uncertain` if a process lives on.
    """

    urgent: ClassVar[bool] = True


class InspectActions(CoordinatorToInvocation[Usage], frozen=True):
    """What the Delivery has spent, in attempts that ended and in those that did not."""

    urgent: ClassVar[bool] = True


class InspectPause(CoordinatorToInvocation[Pause | None], frozen=True):
    """Of its paused attempts, the one that tries again first."""

    urgent: ClassVar[bool] = True


class RetireActions(CoordinatorToInvocation[Retired], frozen=True):
    """Delete the native sessions. Each attempt's prompt, log and usage stay."""

    authorization: str
