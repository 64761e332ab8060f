"""`resume --all`: every Delivery that is ready, interrupted or past a deadline, side by side."""

from argparse import Namespace
from contextlib import suppress

from jumar.cli.driving import Signals, config_of, run_with_signals, unless_signalled
from jumar.cli.progress import NoticePrinter, watching
from jumar.cli.text import reports
from jumar.cli.text.output import inert, note, print_json
from jumar.factory.wiring import open_home
from jumar.system.home import Home
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter
from jumar_schemas.reports import Report

REFUSED = 2


async def stopped(home: Home) -> list[str]:
    """Oldest first. It leaves out those that a fleet or a detached process will carry on."""
    listed = await home.history.summaries(Filter(statuses=("ready", "interrupted")), None)
    chosen = []
    for delivery in dict.fromkeys([*(each.delivery for each in reversed(listed)), *await home.scheduler.due()]):
        with suppress(Refused):  # it was pruned meanwhile
            outlook = await home.scheduler.outlook(delivery)
            can_go_on = outlook.cause or outlook.status == "interrupted"
            if can_go_on and not outlook.is_kept_elsewhere and not home.scheduler.is_on_fleet(delivery):
                chosen.append(delivery)
    if not chosen:
        note("No Delivery can go on. See those that need a person with: jumar list")
    return chosen


def resume_all(arguments: Namespace) -> int:
    """Gives 0 if all succeeded, and else the exit code of the oldest that did not."""
    refused = set[str]()

    async def resume(home: Home, delivery: str) -> None:
        note(f"Resuming {delivery}")
        try:
            note(f"{delivery}: {(await home.resume(delivery)).status}")
        except Refused as refusal:
            refused.add(delivery)
            note(f"{delivery}: {inert(refusal.message)}")

    async def resume_each(home: Home, deliveries: list[str]) -> None:
        async with task_group() as tasks:
            for delivery in deliveries:
                tasks.start_soon(resume, home, delivery)

    async def run(signals: Signals) -> list[tuple[Report, reports.ReportDetails]]:
        with watching(notices := NoticePrinter()):
            async with open_home(config_of(arguments), {}, notices) as home:
                deliveries = await stopped(home)
                await unless_signalled(signals, lambda: resume_each(home, deliveries))
                found = [await home.inspect(delivery) for delivery in deliveries]
                return [(report, await reports.details_of(home, report, arguments.json)) for report in found]

    ended = run_with_signals(run)
    with suppress(OSError):
        if arguments.json:
            print_json({"deliveries": [report for report, _ in ended]})
        else:
            for report, details in ended:
                reports.print_report(report, details, False)
    codes = (REFUSED if report.delivery in refused else reports.exit_code(report) for report, _ in ended)
    return next(filter(None, codes), 0)
