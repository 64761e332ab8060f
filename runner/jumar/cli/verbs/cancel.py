from argparse import Namespace

import anyio

from jumar.cli.driving import opened
from jumar.cli.output import note
from jumar.cli.reports import print_report
from jumar_schemas.snapshot import TERMINALS


def main(arguments: Namespace) -> int:
    async def cancel() -> None:
        async with opened(arguments.id) as assembly:
            if (await assembly.system.runner.inspect(arguments.id)).status == "running":
                note("Another process drives it. Waiting until that has stopped it.")
            report = await assembly.system.runner.cancel(arguments.id)
            workspace = assembly.admission.records.activation(arguments.id).manifest.workspace
        if report.status in TERMINALS and report.status != "cancelled":
            note("It had already ended, and stays as it is.")
        elif report.status != "cancelled":
            note("The cancellation is recorded, and is complete once this is settled:")
        print_report(report, workspace, arguments.json)

    anyio.run(cancel)
    return 0
