import sys
from argparse import Namespace

import anyio

from jumar.cli.progress import ProgressPrinter
from jumar.cli.text.details import details_of
from jumar.cli.text.output import note, paint
from jumar.cli.text.reports import print_report
from jumar.factory.wiring import open_home
from jumar_schemas.reports import Report
from jumar_schemas.snapshot import TERMINALS


def main(arguments: Namespace) -> int:
    async def cancel() -> None:
        async with open_home(on_event=ProgressPrinter()) as home:
            delivery = home.history.resolve(arguments.id)
            if (await home.inspect(delivery)).status == "running":
                note("Another process drives it. Waiting until that has stopped it.")
            report = await home.cancel(delivery)
            workspace = home.history.activation(delivery).manifest.workspace
            details = None if arguments.json else await details_of(home.history, report)
        unfinished = _unfinished(report)
        if report.status in TERMINALS and report.status != "cancelled":
            note("It had already ended, and stays as it is.")
        elif unfinished:
            note(f"{paint('Not cancelled yet:', 'yellow', sys.stderr)} {unfinished}")
        more = [("note", "The cancellation stands. From here on only its clean-up runs.")] if unfinished else []
        print_report(report, workspace, arguments.json, details=details, more=more)

    anyio.run(cancel)
    return 0


def _unfinished(report: Report) -> str | None:
    if report.status in TERMINALS:
        return None
    if not report.pending:
        return f"its clean-up could not finish. Mend the cause, then: jumar cancel {report.delivery}"
    need = "rule on an Intervention" if report.status == "intervention" else "answer"
    steps = ", ".join(dict.fromkeys(each.step for each in report.pending if each.step))
    return (
        f"its clean-up needs a person to {need}{f' at {steps}' if steps else ''}. See: jumar status {report.delivery}"
    )
