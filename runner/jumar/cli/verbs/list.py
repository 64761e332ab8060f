from __future__ import annotations

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import parse_labels, with_home
from jumar.cli.text.output import DIFF_HEADING, coloured, one_line, paint, print_json, show
from jumar.cli.text.quantities import paused

if TYPE_CHECKING:
    from jumar.fleet.messages import FleetStanding
    from jumar.system.home import Home
    from jumar_schemas.history import Filter, Page, Row

EXAMPLES = ("", "--status waiting")
_HEADINGS = ("DELIVERY", "STATUS", "WORKFLOW", "STEP", "ADMITTED", "REPOSITORY")
_MIN_TITLE_WIDTH = 24
ARGUMENTS = (
    *options.FLEET,
    *options.FILTERS,
    options.flag("--needs-person", help="those with an open request, and interrupted ones"),
    Argument("--since", metavar="WHEN", help="admitted since then: an age such as 2h, or a date"),
    Argument("--until", metavar="WHEN", help="admitted before then"),
    options.repeated("--label", "K=V", "only those with this label"),
    Argument(
        "--search", metavar="TEXT", help="only those with this text in their id, workflow, branch, inputs or labels"
    ),
    Argument("--before", metavar="ID", help="the page that follows this Delivery"),
    Argument("--limit", type=int, default=100, metavar="N", help="at most so many (default: 100; 0 for all)"),
)


def main(arguments: Namespace) -> int:
    from msgspec.structs import replace

    from jumar_schemas.history import NEEDS_PERSON, Filter

    chosen = _filter(arguments)

    async def read(home: Home, _: Namespace) -> tuple[Page, bool]:
        """Also whether one that needs a person lies beyond the page."""
        page = await home.page(chosen, limit=min(arguments.limit, sys.maxsize - 1) or None, before=arguments.before)
        if page.next is None or chosen.statuses or arguments.json:
            return page, False
        older = await home.page(replace(chosen, statuses=NEEDS_PERSON, or_asking=True), limit=1, before=page.next)
        return page, bool(older.rows)

    page, is_needed_beyond = with_home(read, arguments)
    if arguments.json:
        print_json({"deliveries": page.rows, "more": page.next is not None})
    elif page.rows:
        lines = list(_table(page.rows))
        lines += ["For older ones, add: --limit 0"] if page.next else []
        lines += ["Some of those need a person: jumar list --needs-person"] if is_needed_beyond else []
        show("\n".join(lines))
    elif chosen == Filter() and arguments.before is None:
        show('No Deliveries yet. Start one with: jumar run fix --input task="..." --agent PROVIDER:MODEL')
    else:
        needing = Filter(statuses=NEEDS_PERSON, or_asking=True)
        show("No Delivery needs a person." if chosen == needing else "No Delivery matches.")
    return 0


async def on_fleet(arguments: Namespace) -> int:
    from jumar.cli import fleet

    chosen, limit = _filter(arguments), arguments.limit
    if chosen.labels or chosen.search or arguments.before:
        raise UsageError("--label, --search and --before are for the Deliveries of a home, and not of a fleet.")
    statuses, since, until = fleet.checked_statuses(chosen.statuses, arguments.needs_person), chosen.since, chosen.until

    def is_wanted(each: FleetStanding) -> bool:
        is_named = arguments.workflow in (None, each.workflow) and arguments.repo in (None, each.repo)
        return is_named and not (since and each.submitted_at < since) and not (until and each.submitted_at >= until)

    client = await fleet.client_for(arguments)
    found = await client.list(is_wanted, statuses, limit + 1 if limit else 0, arguments.needs_person)
    rows = sorted(found[: limit or None], key=lambda each: each.submitted_at, reverse=True)
    fleet.print_list(rows, len(found) > len(rows), arguments)
    return 0


def _filter(arguments: Namespace) -> Filter:
    from jumar.cli.choosing import filter_of, moment_of
    from jumar_schemas.history import NEEDS_PERSON

    if arguments.limit < 0:
        raise UsageError("--limit takes a number of at least 0.")
    if not (arguments.search or "").isprintable():
        raise UsageError("--search takes one line of text.")
    since, until = moment_of("--since", arguments.since), moment_of("--until", arguments.until)
    return filter_of(
        arguments,
        NEEDS_PERSON if arguments.needs_person else (),
        or_asking=arguments.needs_person,
        since=since,
        until=until,
        labels=tuple(parse_labels(arguments.label).items()),
        search=arguments.search,
    )


def _table(rows: Sequence[Row]) -> Iterator[str]:
    from jumar.cli.choosing import repo_around

    has_titles, here = any(row.title for row in rows), None
    # The folder that we are in may have been deleted.
    with suppress(FileNotFoundError):
        here = repo_around(".")
    # The title needs the room more than a column that says "here" on every line.
    headings = _HEADINGS[:-1] if has_titles and all(row.repo == here for row in rows) else _HEADINGS
    table = [_cells(row)[: len(headings)] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *table, strict=True)]
    columns = shutil.get_terminal_size((120, 0)).columns
    room = max(_MIN_TITLE_WIDTH, columns - sum(widths) - 2 * len(widths))
    heading = "  ".join([*map(str.ljust, headings, widths), "TITLE" if has_titles else ""])
    yield paint(heading.rstrip(), "dim", sys.stdout)
    for row, cells in zip(rows, table, strict=True):
        padded = list(map(str.ljust, cells, widths))
        padded[1] = coloured(row.status, widths[1])
        yield "  ".join([*padded, one_line(row.title, room)]).rstrip()
        for need in _needs(row):
            yield paint(f"  {one_line(need, max(40, columns - 3))}", "yellow", sys.stdout)


def _cells(row: Row) -> tuple[str, ...]:
    repo, home = Path(row.repo or "-"), Path(os.path.expanduser("~"))
    return (
        row.delivery,
        row.status,
        one_line(row.workflow, 40),
        row.step or "-",
        f"{row.admitted_at.astimezone():%Y-%m-%d %H:%M}",
        str("~" / repo.relative_to(home)) if home in repo.parents else row.repo or "-",
    )


def _needs(row: Row) -> Iterator[str]:
    if row.has_conflict:
        yield f"its result was not published: jumar status {row.delivery}"
    if row.is_cancelling:
        yield "it is cancelled, and ends once its clean-up is done"
    for pending in row.pending:
        asked = pending.prompt.partition(DIFF_HEADING)[0]
        until = f", until {pending.expires_at.astimezone():%Y-%m-%d %H:%M}" if pending.expires_at else ""
        yield f"{pending.kind}{f' at {pending.step}' if pending.step else ''}{until}: {asked}"
    if row.paused:
        yield f"{row.paused.step} is {paused(row.paused)}"
    if row.error:
        yield row.error.message.partition("\n")[0]
    if row.status in ("interrupted", "ready") and not row.pending:
        yield f"nothing is driving it: jumar resume {row.delivery}"
