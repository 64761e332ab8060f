from argparse import Namespace

import anyio

from jumar.cli.reports import print_report
from jumar.config import Config
from jumar.factory import assemble


def main(arguments: Namespace) -> int:
    async def status() -> None:
        async with assemble(Config(), {}) as assembly:
            report = await assembly.system.runner.inspect(arguments.id)
            workspace = assembly.admission.records.activation(arguments.id).manifest.workspace
        print_report(report, workspace, arguments.json)

    anyio.run(status)
    return 0
