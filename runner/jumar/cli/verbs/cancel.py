import sys
from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.shared import with_home
from jumar.cli.text.output import note, paint

EXAMPLES = ("ID",)
_HAD_ENDED = "It had already ended, and stays as it is."
ARGUMENTS = (options.ID, *options.FLEET)


def main(arguments: Namespace) -> int:
    from jumar.cli.progress import ProgressPrinter
    from jumar.cli.text.reports import ReportDetails, details_of, print_report
    from jumar.system.home import Home
    from jumar_schemas.snapshot import TERMINALS

    async def cancel(home: Home, _: Namespace) -> tuple[jumar.Report, ReportDetails]:
        delivery = home.history.resolve(arguments.id)
        if (await home.inspect(delivery)).status == "running":
            note("Another process drives it. Waiting until that has stopped it.")
        report = await home.cancel(delivery)
        return report, await details_of(home, report, arguments.json)

    report, details = with_home(cancel, arguments, on_event=ProgressPrinter())
    if report.status not in TERMINALS:
        note(f"{paint('Not cancelled yet:', 'yellow', sys.stderr)} {_why_unfinished(report)}")
    elif report.status != "cancelled":
        note(_HAD_ENDED)
    print_report(report, details, arguments.json)
    return 0


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet
    from jumar.fleet.client import is_away
    from jumar_schemas.snapshot import TERMINALS

    found = await (await fleet.client_for(arguments)).cancel(arguments.id)
    if (status := found.report.status) not in TERMINALS:
        when = "a worker runs" if status == "ready" else "this is settled"
        if is_away(found.report):
            when = "its worker is back, or you give --elsewhere, which then runs nothing"
        note(f"The cancellation is recorded, and is complete once {when}.")
    elif status != "cancelled":
        note(_HAD_ENDED)
    fleet.print_report(found, arguments)
    return 0


def _why_unfinished(report: "jumar.Report") -> str:
    if not report.pending:
        return f"its clean-up could not finish. Fix the problem, then: jumar cancel {report.delivery}"
    need = "rule on an Intervention" if report.status == "intervention" else "answer"
    steps = ", ".join(dict.fromkeys(each.step for each in report.pending if each.step))
    return (
        f"its clean-up needs a person to {need}{f' at {steps}' if steps else ''}. See: jumar status {report.delivery}"
    )
