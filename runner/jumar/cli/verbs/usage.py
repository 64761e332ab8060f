from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import parse_labels, with_home
from jumar.cli.text.output import one_line, paint, print_json, show
from jumar.cli.text.quantities import dollars, elapsed

if TYPE_CHECKING:
    from jumar.system.home import Home
    from jumar_schemas.usage import UsageReport, UsageRow

EXAMPLES = ("", "--since 7d --workflow fix", "ID")
ARGUMENTS = (
    Argument("ids", nargs="*", metavar="ID", help="only these Deliveries (default: all)"),
    *options.FILTERS,
    Argument("--since", metavar="WHEN", help="admitted since then: an age such as 7d, or a date"),
    Argument("--until", metavar="WHEN", help="admitted before then"),
    options.repeated("--label", "K=V", "only those with this label"),
)
_HEADINGS = ("RUNS", "ATTEMPTS", "REJECTED", "WORKING", "WAITING", "PAUSED", "TOKENS", "COST")


def main(arguments: Namespace) -> int:
    from jumar.cli.choosing import filter_of, moment_of

    since, until = moment_of("--since", arguments.since), moment_of("--until", arguments.until)
    chosen = filter_of(arguments, since=since, until=until, labels=tuple(parse_labels(arguments.label).items()))

    async def read(home: Home, _: Namespace) -> UsageReport:
        return await home.usage(chosen, ids=[home.resolve(each) for each in arguments.ids] or None)

    report = with_home(read, arguments)
    if arguments.json:
        print_json(report)
    else:
        show("\n".join(_lines(report)) if report.workflows else "Nothing has run that matches.")
    return 0


def _lines(report: UsageReport) -> Iterator[str]:
    sections: dict[str, Sequence[tuple[str, UsageRow]]] = {
        "WORKFLOW": [*((row.workflow or "", row) for row in report.workflows), ("in all", report.total)],
        "STEP": [(f"{row.workflow}: {row.step}", row) for row in report.steps],
        "AGENT": [(row.agent or "", row) for row in report.agents],
    }
    tables = [
        [(title, *_HEADINGS), *((one_line(name, 50), *_cells(row)) for name, row in rows)]
        for title, rows in sections.items()
        if rows
    ]
    widths = [max(map(len, column)) for column in zip(*(line for table in tables for line in table), strict=True)]
    for table in tables:
        heading, *lines = (
            "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for name, *rest in table
        )
        yield from ([] if table is tables[0] else [""])
        yield paint(heading, "dim", sys.stdout)
        yield from lines
    if report.total.tokens is None or report.total.cost is None:
        yield '\nSome agents did not say what they spent. A "+" marks a sum that leaves those out.'


def _cells(row: UsageRow) -> tuple[str, ...]:
    def amount(whole: float | None, counted: float, text: str) -> str:
        if whole is None:
            return f"{text}+" if counted else "unknown"
        return text if counted else "-"

    return (
        *(f"{number:,}" if number else "-" for number in (row.deliveries, row.attempts, row.rejected)),
        *(elapsed(seconds) if seconds else "-" for seconds in (row.working, row.waiting, row.paused)),
        amount(row.tokens, row.counted_tokens, f"{row.counted_tokens:,}"),
        amount(row.cost, row.counted_cost, dollars(row.counted_cost)),
    )
