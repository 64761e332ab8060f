"""The LangGraph engine. LangGraph takes a second to import, so that waits for the first Delivery, off the loop."""

import importlib
import importlib.util

from jumar_actors.host.engines import Thread
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.tasks import in_thread
from jumar_schemas.errors import Refused


class LangGraphEngine:
    def __init__(self, guest: Guest) -> None:
        if importlib.util.find_spec("langgraph") is None:
            raise Refused("engine_unavailable", "LangGraph is not installed. Install it, or use --engine native.")
        self._guest = guest
        self._imported = False

    async def drive(self, thread: Thread) -> None:
        if not self._imported:
            await in_thread(importlib.import_module, f"{__name__}.graph")
            self._imported = True
        from jumar_actors.host.engines.langgraph.graph import invoke

        checkpoint = thread.checkpoint()
        if suspended := await self._guest.run(lambda visit: invoke(thread, checkpoint, visit)):
            raise suspended
