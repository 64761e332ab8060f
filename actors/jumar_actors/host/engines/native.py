"""The engine that needs no graph library."""

from jumar_actors.host.engines.base import Thread


class NativeEngine:
    async def drive(self, thread: Thread) -> None:
        while thread.frame.ending is None:
            await thread.commit(await thread.visit(), None)
