from argparse import Namespace
from typing import Any

import anyio

from jumar.cli.driving import drive
from jumar.cli.grammar.parser import UsageError
from jumar.system.home import Home
from jumar_actors.language import types
from jumar_schemas.activation import Activation


def main(arguments: Namespace) -> int:
    order = parse_order(arguments.recover, arguments.result)

    async def begin(home: Home) -> Activation:
        activation = await home.activation(home.history.resolve(arguments.id))
        if order:
            await home.order_recovery(activation.delivery, order)
        return activation

    return anyio.run(drive, arguments, begin)


def parse_order(recover: str | None, result: str | None) -> dict[str, Any] | None:
    if result is None:
        return {"recover": recover} if recover else None
    if recover != "done":
        raise UsageError("--result goes with --recover done.")
    try:
        return {"recover": recover, "result": types.parse(result)}
    except ValueError as error:
        raise UsageError(f"--result is not JSON: {error}") from None
