"""What an engine is. It only carries a frame from visit to commit; it decides nothing."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from jumar_schemas.facts import Commit

if TYPE_CHECKING:
    from jumar_actors.language.rules.frame import Frame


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
