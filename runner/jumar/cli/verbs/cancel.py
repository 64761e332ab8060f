from argparse import Namespace

import anyio

from jumar.cli.driving import opened
from jumar.cli.reports import print_report


def main(arguments: Namespace) -> int:
    async def cancel() -> None:
        async with opened(arguments.id) as assembly:
            report = await assembly.system.runner.cancel(arguments.id)
            workspace = assembly.admission.records.activation(arguments.id).manifest.workspace
        print_report(report, workspace, arguments.json)

    anyio.run(cancel)
    return 0
