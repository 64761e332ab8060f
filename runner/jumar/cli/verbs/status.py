from argparse import Namespace

import anyio

from jumar.cli.text.aftermath import aftermath_of
from jumar.cli.text.reports import print_report
from jumar.config import Config
from jumar.factory import assemble


def main(arguments: Namespace) -> int:
    async def status() -> None:
        async with assemble(Config(), {}) as assembly:
            report = await assembly.system.runner.inspect(assembly.operator.resolve(arguments.id))
            workspace = assembly.operator.activation(report.delivery).manifest.workspace
            aftermath = None if arguments.json else await aftermath_of(assembly.operator, report)
        print_report(report, workspace, arguments.json, aftermath=aftermath)

    anyio.run(status)
    return 0
