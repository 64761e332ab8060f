"""The LangGraph engine. LangGraph takes a second to import, so that waits for the first Delivery, off the loop."""

import importlib.util

from jumar_actors.host.engines.base import Thread
from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_actors.kernel.threads import import_in_thread
from jumar_schemas.errors import Refused
from jumar_schemas.wording import either


class LangGraphEngine:
    def __init__(self, bridge: AsyncioBridge) -> None:
        if importlib.util.find_spec("langgraph") is None:
            native = either("--engine native", "Config(engine='native')")
            raise Refused("engine_unavailable", f"LangGraph is not installed. Install it, or use {native}.")
        self._bridge = bridge

    async def drive(self, thread: Thread) -> None:
        await import_in_thread(f"{__name__}.graph")
        from jumar_actors.host.engines.langgraph.graph import invoke

        checkpoint = thread.checkpoint()
        if suspended := await self._bridge.run(lambda visit: invoke(thread, checkpoint, visit)):
            raise suspended
