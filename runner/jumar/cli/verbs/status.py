from argparse import Namespace

import anyio

from jumar.cli.text.details import details_of
from jumar.cli.text.reports import print_report
from jumar.factory.wiring import open_home


def main(arguments: Namespace) -> int:
    async def status() -> None:
        async with open_home() as home:
            report = await home.inspect(home.history.resolve(arguments.id))
            workspace = home.history.activation(report.delivery).manifest.workspace
            details = None if arguments.json else await details_of(home.history, report)
        print_report(report, workspace, arguments.json, details=details)

    anyio.run(status)
    return 0
