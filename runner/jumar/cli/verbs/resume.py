from argparse import Namespace
from typing import Any

import anyio

from jumar.cli.arguments import UsageError
from jumar.cli.driving import drive, resolved
from jumar.system import System
from jumar_actors.language import types
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused


def main(arguments: Namespace) -> int:
    order = parse_order(arguments.recover, arguments.result)
    delivery = anyio.run(resolved, arguments.id)

    async def begin(system: System) -> Activation:
        activation = await system.activation(delivery)
        if order:
            await give_order(system, delivery, order)
        return activation

    return anyio.run(drive, delivery, "langgraph", arguments.json, begin)


def parse_order(recover: str | None, result: str | None) -> dict[str, Any] | None:
    if result is None:
        return {"recover": recover} if recover else None
    if recover != "done":
        raise UsageError("--result goes with --recover done.")
    try:
        return {"recover": recover, "result": types.parse(result)}
    except ValueError as error:
        raise UsageError(f"--result is not JSON: {error}") from None


async def give_order(system: System, delivery: str, order: dict[str, Any]) -> None:
    report = await system.runner.inspect(delivery)
    requests = [pending.request for pending in report.pending if pending.kind == "intervention"]
    if report.status == "running":
        raise Refused("busy", f"Another process is driving {delivery}. See how far it is with: jumar status {delivery}")
    if report.status == "waiting":
        raise Refused(
            "nothing_pending", f"{delivery} waits for an answer, not a recovery. See: jumar status {delivery}"
        )
    # One result cannot speak for two attempts: with no request named, that is refused as ambiguous.
    if report.status != "intervention" or (len(requests) > 1 and "result" in order):
        await system.answer(delivery, order)
        return
    for request in requests:
        await system.answer(delivery, order, request)
