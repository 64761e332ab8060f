from argparse import Namespace
from contextlib import suppress
from typing import Any

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import parse_json
from jumar.cli.text.output import note

EXAMPLES = ("ID", "ID --recover restart", """ID --recover done --result '{"passed": false}'""")
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (
    options.ID,
    Argument("--recover", choices=("continue", "restart", "done"), help="rule on work whose end is unknown"),
    Argument("--result", metavar="JSON", help="the step's result, for --recover done"),
    options.MAX_PAUSE,
    *options.FLEET,
    options.flag("--elsewhere", help="bar its worker, and begin anew on another", group=options.ON_FLEET),
)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import drive
    from jumar.system.home import Home

    order = _order(arguments)

    async def begin(home: Home) -> jumar.Activation:
        activation = await home.activation(home.history.resolve(arguments.id))
        if order:
            await home.order_recovery(activation.delivery, order)
        return activation

    return drive(arguments, begin)


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet
    from jumar.cli.text.reports import exit_code

    order = fleet.redact(_order(arguments))
    if arguments.max_pause is not None:
        raise UsageError("On a fleet, each worker has its own limit. Give it there: jumar worker --max-pause DURATION")
    if order and arguments.elsewhere:
        raise UsageError("--elsewhere begins anew from the base, so it takes no --recover.")
    client = await fleet.client_for(arguments)
    await fleet.note_if_unserved(client, arguments.id)
    standing = await (client.move if arguments.elsewhere else client.standing)(arguments.id)
    await fleet.record_move(standing, arguments)
    if not standing.worker and standing.status == "ready":
        note("No worker has taken it yet. Ctrl-C ends only this wait.")
    found = await client.resume(arguments.id, order)
    if found.standing.execution > standing.execution:
        await fleet.record_move(found.standing, arguments)
    with suppress(OSError):
        fleet.print_report(found, arguments)
    return exit_code(found.report)


def _order(arguments: Namespace) -> dict[str, Any] | None:
    if arguments.result is None:
        return {"recover": arguments.recover} if arguments.recover else None
    if arguments.recover != "done":
        raise UsageError("--result goes with --recover done.")
    return {"recover": "done", "result": parse_json("--result", arguments.result)}
