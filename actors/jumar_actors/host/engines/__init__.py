"""The closed set of engines. An engine only carries a frame from visit to commit; it decides nothing."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, assert_never

from jumar_actors.kernel.guest import Guest
from jumar_schemas.activation import EngineKey
from jumar_schemas.facts import Commit

if TYPE_CHECKING:
    from jumar_actors.host.core.frame import Frame


@dataclass(frozen=True, slots=True)
class Thread:
    snapshot: str
    frame: "Frame"
    visit: Callable[[], Awaitable[Commit]]
    """Runs the step at the frame's position. Raises `Suspended`."""
    commit: Callable[[Commit, bytes | None], Awaitable[None]]
    """Makes a visit durable, with the engine's own checkpoint if it has one, and moves the frame on."""
    checkpoint: Callable[[], bytes | None]


class Engine(Protocol):
    async def drive(self, thread: Thread) -> None:
        """Until the frame has its ending. Raises `Suspended`."""


def create_engine(key: EngineKey, guest: Guest) -> Engine:
    match key:
        case "langgraph":
            from jumar_actors.host.engines.langgraph import LangGraphEngine

            return LangGraphEngine(guest)
        case "native":
            from jumar_actors.host.engines.native import NativeEngine

            return NativeEngine()
        case _:
            assert_never(key)
