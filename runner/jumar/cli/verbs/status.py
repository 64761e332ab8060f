from argparse import Namespace

import jumar
from jumar.cli.grammar import options
from jumar.cli.shared import with_home

EXAMPLES = ("ID", "ID --json")
ARGUMENTS = (options.ID, *options.FLEET)


def main(arguments: Namespace) -> int:
    from jumar.cli.text.reports import ReportDetails, details_of, print_report
    from jumar.system.home import Home

    async def read(home: Home, _: Namespace) -> tuple[jumar.Report, ReportDetails]:
        report = await home.inspect(home.history.resolve(arguments.id))
        return report, await details_of(home, report, arguments.json)

    print_report(*with_home(read, arguments), arguments.json)
    return 0


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet

    found = await (client := await fleet.client_for(arguments)).look(arguments.id)
    if found.report.status == "ready":
        await fleet.note_if_unserved(client, arguments.id)
    fleet.print_report(found, arguments)
    return 0
