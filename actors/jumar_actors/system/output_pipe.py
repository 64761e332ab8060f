"""A pipe for a child's output, whose reading end another process can hold too. Those of `open_process` cannot."""

import os

import anyio
from anyio.abc import ByteReceiveStream


class OutputPipe(ByteReceiveStream):
    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        self._open = {self.reader, self.writer}

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await anyio.wait_readable(self.reader)
        if not (data := os.read(self.reader, max_bytes)):
            raise anyio.EndOfStream
        return data

    def close_writer(self) -> None:
        """Once the child has it. Else the output would never end."""
        self._open.remove(self.writer)
        os.close(self.writer)

    async def aclose(self) -> None:
        while self._open:
            os.close(self._open.pop())
