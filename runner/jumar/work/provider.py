"""What a provider of Executions must do, and what it is handed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from jumar.work.model import Execution, Projection
from jumar.work.refs import Ref
from jumar_schemas.errors import Refused
from jumar_schemas.wording import either


class Observation(Projection, frozen=True, kw_only=True):
    """A provider's answer. A Ref that the Execution already has is not added again."""

    detail: str = ""
    native_refs: Sequence[Ref] = ()
    inputs: Sequence[Ref] = ()
    outputs: Sequence[Ref] = ()


class Dispatch(Protocol):
    """One call of `start` or `resume`. What it records is on disk when the call returns."""

    async def begin(self, native: Ref | None = None, *, inputs: Sequence[Ref] = ()) -> None:
        """Call it after checking the request and before any effect. Until then nothing is recorded.

        `start` names the native instance here. If only the effect gives its id, call first without it, then with it.
        """

    async def running(self) -> None:
        """The instance is under way. Only a call that stays to drive it needs to say so."""

    def say(self, text: str) -> None:
        """Pass output to the caller. It is never stored."""


class Provider(ABC):
    """Only `observe` is required. A request is the provider's own: the core neither reads nor stores it."""

    supports_resume: bool = False
    """Whether this kind of Execution can ever go on. Whether one can now is its `resumable_now`."""
    start_is_repeatable: bool = False
    """Whether `start` on a known instance repeats no effect. If not, `dispatch.begin` refuses such an instance."""
    observe_timeout: float = 30.0

    @abstractmethod
    async def observe(self, execution: Execution) -> Observation:
        """Ask the system that owns it. Raise if that cannot be done, and never guess."""

    async def start(self, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        """Make a native instance. Return when it needs this process no more."""
        raise Refused("provider_unsupported", "This provider cannot start an Execution. Attach one that exists.")

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        """Name a native instance that exists already, for `attach`."""
        raise Refused("provider_unsupported", "This provider cannot attach an Execution. Start one.")

    async def resume(self, execution: Execution, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        """Go on in the same native instance. It is called only when that was just seen to be `resumable_now`."""
        raise Refused("provider_unsupported", "This provider cannot resume an Execution. Start another.")

    async def cancel(self, execution: Execution) -> None:
        """Return once it has stopped."""
        raise Refused(
            "provider_unsupported",
            f"{execution.provider} cannot cancel an Execution. Interrupt whatever drives it, "
            f"or give it up: {either(f'jumar work abandon {execution.id}', f'work.abandon({execution.id!r})')}",
        )
