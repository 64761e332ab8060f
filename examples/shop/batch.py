"""One order on trio, with dataclasses as its inputs and its answer. `on_wait` answers within the process.

It needs `pip install trio`. With `asyncio.run(main())` as its last line, it runs on asyncio.
"""

from dataclasses import dataclass

import trio
from service import CONFIG, ORDER, environment, record

import jumar


@dataclass
class Order:
    item: str


@dataclass
class Approval:
    approved: bool


async def approve(request: jumar.Request) -> Approval:
    return Approval(approved=True)


async def main() -> None:
    opened = jumar.open(CONFIG, drive=True, environment=environment, functions={"record": record}, on_wait=approve)
    async with opened as system:
        activation = await system.admit(ORDER, inputs=Order("tea"), labels={"tenant": "acme"}, repo=None)
        async for event in system.events(activation.delivery):
            print(event.seq, event.kind, event.text)
        report = await system.wait(activation.delivery)
    print(report.status, report.outputs)


trio.run(main)
