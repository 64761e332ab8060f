"""What an engine is. It only carries a frame from visit to commit; it decides nothing."""

from typing import TYPE_CHECKING, Protocol

from jumar_schemas.facts import Commit

if TYPE_CHECKING:
    from jumar_actors.language.rules.frame import Frame


class Thread(Protocol):
    snapshot: str
    frame: "Frame"

    async def visit(self) -> Commit:
        """Runs the step at the frame's position. Raises `Suspended`."""

    async def commit(self, commit: Commit, checkpoint: bytes | None) -> None:
        """Makes a visit durable, with the engine's own checkpoint if it has one, and moves the frame on."""

    def checkpoint(self) -> bytes | None: ...


class Engine(Protocol):
    async def drive(self, thread: Thread) -> None:
        """Until the frame has its ending. Raises `Suspended`."""
