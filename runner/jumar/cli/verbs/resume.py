from argparse import Namespace
from contextlib import suppress
from typing import Any

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import parse_json, with_home
from jumar.cli.text.output import note, show_either

EXAMPLES = ("ID", "--all --detach", "ID --recover restart", """ID --recover done --result '{"passed": false}'""")
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (
    Argument("id", nargs="?", metavar="ID", help="the Delivery, or a unique prefix of its id"),
    options.flag("--all", help="every Delivery that is ready, interrupted or past a deadline"),
    Argument("--recover", choices=("continue", "restart", "done"), help="rule on work whose end is unknown"),
    Argument("--result", metavar="JSON", help="the step's result, for --recover done"),
    Argument("--request", metavar="R", help="the Intervention that --recover rules on"),
    options.flag("--wait", help="first wait for a command that outlived its driver"),
    options.DETACH,
    options.MAX_PAUSE,
    *options.FLEET,
    options.flag("--elsewhere", help="bar its worker, and begin anew on another", group=options.ON_FLEET),
)


def main(arguments: Namespace) -> int:
    from jumar.cli.asking import is_interactive
    from jumar.cli.detaching import detach, drive_or_detach
    from jumar.cli.orphans import wait_for_orphans
    from jumar.cli.resuming import resume_all, stopped
    from jumar.system.home import Home

    order = _order(arguments)
    if arguments.all == (arguments.id is not None):
        raise UsageError("Name one Delivery, or give --all. See those that there are with: jumar list")
    if arguments.all and order:
        raise UsageError("--recover rules on one Delivery, so it does not go with --all.")
    if arguments.all and arguments.wait:
        raise UsageError("--wait is for one Delivery, so it does not go with --all.")
    if arguments.all:
        return detach(arguments, stopped) if arguments.detach else resume_all(arguments)

    async def is_driven(home: Home, _: Namespace) -> bool:
        return (await home.inspect(home.history.resolve(arguments.id))).status == "running"

    async def rule(home: Home, _: Namespace) -> None:
        await home.answer(delivery := home.history.resolve(arguments.id), order, arguments.request)
        text = f"Ruled on {arguments.request}. The process that drives it goes on. Next: jumar status {delivery}"
        show_either(arguments.json, await home.inspect(delivery), text)

    if arguments.request and with_home(is_driven, arguments):
        with_home(rule, arguments)
        return 0

    async def wait(home: Home, _: Namespace) -> None:
        await wait_for_orphans(home, home.history.resolve(arguments.id), reads_keys=is_interactive())

    if arguments.wait or (is_interactive() and not arguments.detach):
        with_home(wait, arguments)

    async def begin(home: Home) -> jumar.Activation:
        activation = await home.activation(home.history.resolve(arguments.id))
        if order:
            await home.order_recovery(activation.delivery, order, arguments.request)
        return activation

    return drive_or_detach(arguments, begin)


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet
    from jumar.cli.text.reports import exit_code

    order = fleet.redact(_order(arguments))
    if arguments.all or arguments.detach or arguments.id is None:
        raise UsageError("A fleet's workers go on by themselves. Name one Delivery, with no --all or --detach.")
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
    noted = set[str]()

    def note_requests(report: jumar.Report) -> None:
        for each in report.pending:
            if report.status == "running" and each.request not in noted:
                noted.add(each.request)
                command = f"jumar status {report.delivery}{fleet.server_of(arguments).flags}"
                note(f"{each.step} needs you, while other steps go on. See: {command}")

    found = await client.resume(arguments.id, order, arguments.request, note_requests)
    if found.standing.execution > standing.execution:
        await fleet.record_move(found.standing, arguments)
    with suppress(OSError):
        fleet.print_report(found, arguments)
    return exit_code(found.report)


def _order(arguments: Namespace) -> dict[str, Any] | None:
    if arguments.request is not None and not arguments.recover:
        raise UsageError("--request goes with --recover. To answer a wait or a question, use: jumar answer")
    if arguments.result is None:
        return {"recover": arguments.recover} if arguments.recover else None
    if arguments.recover != "done":
        raise UsageError("--result goes with --recover done.")
    return {"recover": "done", "result": parse_json("--result", arguments.result)}
