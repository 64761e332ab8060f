from argparse import Namespace
from typing import Any

import anyio

from jumar.answers import give_order
from jumar.cli.driving import drive, resolved
from jumar.cli.grammar.parser import UsageError
from jumar.system import System
from jumar_actors.language import types
from jumar_schemas.activation import Activation


def main(arguments: Namespace) -> int:
    order = parse_order(arguments.recover, arguments.result)
    delivery = anyio.run(resolved, arguments.id)

    async def begin(system: System) -> Activation:
        activation = await system.activation(delivery)
        if order:
            await give_order(system, delivery, order)
        return activation

    return anyio.run(drive, delivery, arguments, begin)


def parse_order(recover: str | None, result: str | None) -> dict[str, Any] | None:
    if result is None:
        return {"recover": recover} if recover else None
    if recover != "done":
        raise UsageError("--result goes with --recover done.")
    try:
        return {"recover": recover, "result": types.parse(result)}
    except ValueError as error:
        raise UsageError(f"--result is not JSON: {error}") from None
