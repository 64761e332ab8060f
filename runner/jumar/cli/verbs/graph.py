import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import jumar
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import with_home
from jumar.cli.text.output import show_either

if TYPE_CHECKING:
    from jumar.history.drawing.picture import Drawing
    from jumar.system.home import Home

EXAMPLES = ("fix", "ID --format dot | dot -Tsvg > run.svg")
ARGUMENTS = (
    Argument("subject", metavar="PACKAGE|ID", help="a package, or a Delivery"),
    Argument("--format", choices=("mermaid", "dot"), default="mermaid", help="default: mermaid"),
)


def main(arguments: Namespace) -> int:
    from jumar.history.drawing import notation

    delivery, drawing = _draw(arguments)
    text = notation.dot(drawing) if arguments.format == "dot" else notation.mermaid(drawing)
    parts = {"groups": drawing.groups, "nodes": drawing.nodes, "edges": drawing.edges}
    show_either(arguments.json, {"delivery": delivery, "format": arguments.format, "text": text, **parts}, text)
    return 0


def _draw(arguments: Namespace) -> tuple[str | None, "Drawing"]:
    """A package comes first, since its name is the start of its Deliveries' ids."""
    from jumar.history.drawing.picture import draw
    from jumar.package.locate import locate

    subject = arguments.subject
    try:
        locate(subject)
    except jumar.Refused as no_package:
        if no_package.code != "unknown_package" or os.sep in subject or Path(subject).suffix in (".yaml", ".yml"):
            raise
        try:
            return with_home(_draw_delivery, arguments)
        except jumar.Refused as no_delivery:
            if no_delivery.code != "unknown_delivery":
                raise
            raise jumar.Refused("unknown_subject", f"{no_package.message}\n{no_delivery.message}") from None
    return None, draw(jumar.load_workflow(subject).definition)


async def _draw_delivery(home: "Home", arguments: Namespace) -> tuple[str, "Drawing"]:
    report = await home.inspect(home.history.resolve(arguments.subject))
    return report.delivery, await home.history.drawing(report.delivery, report.status)
