import os
from argparse import Namespace
from pathlib import Path

import anyio

from jumar.cli.text.output import print_json, show
from jumar.history.drawing import Drawing, draw, notation
from jumar.package.locate import locate
from jumar_schemas.errors import Refused


def main(arguments: Namespace) -> int:
    delivery, drawing = _draw(arguments.subject)
    text = notation.dot(drawing) if arguments.format == "dot" else notation.mermaid(drawing)
    if arguments.json:
        parts = {"groups": drawing.groups, "nodes": drawing.nodes, "edges": drawing.edges}
        print_json({"delivery": delivery, "format": arguments.format, "text": text, **parts})
    else:
        show(text)
    return 0


def _draw(subject: str) -> tuple[str | None, Drawing]:
    """A package comes first, since its name is the start of its Deliveries' ids."""
    try:
        locate(subject)
    except Refused as no_package:
        if no_package.code != "unknown_package" or os.sep in subject or Path(subject).suffix in (".yaml", ".yml"):
            raise
        try:
            return anyio.run(_draw_delivery, subject)
        except Refused as no_delivery:
            if no_delivery.code != "unknown_delivery":
                raise
            raise Refused("unknown_subject", f"{no_package.message}\n{no_delivery.message}") from None
    from jumar.package.loader import load_workflow

    return None, draw(load_workflow(subject).definition)


async def _draw_delivery(prefix: str) -> tuple[str, Drawing]:
    from jumar.factory.wiring import open_home

    async with open_home() as home:
        report = await home.inspect(home.history.resolve(prefix))
        return report.delivery, await home.history.drawing(report.delivery, report.status)
