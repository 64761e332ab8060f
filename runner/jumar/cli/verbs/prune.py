from __future__ import annotations

import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import with_home
from jumar.cli.text.output import inert, paint, show_either

if TYPE_CHECKING:
    from jumar.system.home import Home
    from jumar_schemas.history import Pruned, PruneReport

EXAMPLES = ("--older-than 30d --dry-run",)
_SAY_WHICH = """Say what to delete; --dry-run shows what would go.
  jumar prune --older-than 30d
  jumar prune --status cancelled,failure
  jumar prune ID
  jumar prune --all"""
ARGUMENTS = (
    Argument("ids", nargs="*", metavar="ID", help="only these Deliveries, by their whole ids"),
    Argument("--older-than", metavar="WHEN", help="ended before then: an age such as 30d, or a date"),
    *options.FILTERS,
    options.flag("--all", help="every settled Delivery"),
    options.flag("--works", help="closed Works too, with their Executions' folders"),
    options.flag("--force", help="even if an open Work refers to it, or it has the only copy of some work"),
    options.flag("--dry-run", help="say what would go, and delete nothing"),
)


def main(arguments: Namespace) -> int:
    from jumar.cli.choosing import filter_of, moment_of
    from jumar_schemas.history import Filter

    chosen, before = filter_of(arguments), moment_of("--older-than", arguments.older_than)
    is_narrow = bool(arguments.ids) or chosen != Filter()
    has_criteria = is_narrow or before is not None or arguments.all
    if arguments.works and (is_narrow or not has_criteria):
        raise UsageError("--works goes with --older-than or --all, and with no other choice.")

    async def prune(home: Home, _: Namespace) -> PruneReport:
        if not (has_criteria or arguments.dry_run or home.history.half_pruned()):
            raise UsageError(_SAY_WHICH)
        return await home.prune(
            older_than=before,
            ids=[_whole_id(home, given) for given in arguments.ids] or None,
            statuses=chosen.statuses or None,
            workflow=chosen.workflow,
            repo=chosen.repo,
            all=arguments.all or arguments.dry_run,
            works=arguments.works,
            force=arguments.force,
            dry_run=arguments.dry_run,
        )

    try:
        report = with_home(prune, arguments)
    except KeyboardInterrupt:
        raise jumar.Refused("interrupted", "Interrupted. To finish, run the same command again.") from None
    lines = list(_lines(report))
    if report.dry_run and report.deliveries and not has_criteria:
        lines.append("To delete them: jumar prune --all")
    show_either(arguments.json, report, "\n".join(lines))
    return 0


def _whole_id(home: Home, given: str) -> str:
    """Once `fix-1` is gone it is a prefix of `fix-12`, which the same command must not take next."""
    if given not in home.history.half_pruned() and (longer := home.history.resolve(given)) != given:
        why = f"There is no Delivery {given!r}, and prune takes only whole ids. If you mean it: jumar prune {longer}"
        raise jumar.Refused("unknown_delivery", why)
    return given


def _lines(report: PruneReport) -> Iterator[str]:
    width = max(map(len, [*(each.delivery for each in report.deliveries), *(each.work for each in report.works), ""]))
    for each in report.deliveries:
        ended = f"{each.ended_at.astimezone():%Y-%m-%d %H:%M}" if each.ended_at else ""
        remains = [
            _count(len(found), name)
            for name, found in (("ref", each.remains.refs), ("folder", each.remains.folders))
            if found
        ]
        status, size = each.status or "half pruned", _size(each.size)
        yield f"{each.delivery:{width}}  {status:11}  {ended:16}  {size:>9}  {', '.join(remains)}".rstrip()
        yield from map(_warning, _losses(each, report.dry_run))
    for work in report.works:
        yield f"{work.work:{width}}  {work.state:11}  {'a Work':16}  {_size(work.size):>9}"
    for spared in report.spared:
        yield f"{spared.id} stays."
        yield _warning(spared.why)
    what = [
        _count(len(found), name) for name, found in (("Delivery", report.deliveries), ("Work", report.works)) if found
    ]
    if what:
        yield f"{'Would delete' if report.dry_run else 'Deleted'} {' and '.join(what)}: {_size(report.size)}."
    else:
        yield "Nothing to delete."


def _losses(pruned: Pruned, dry_run: bool) -> Iterator[str]:
    """What goes that is nowhere else, and what cannot be reached."""
    remains, goes = pruned.remains, "would go" if dry_run else "went"
    if remains.unmerged:
        until = "" if dry_run else " until git gc takes it"
        yield f"Its result is on no branch. To keep it{until}: git branch NAME {remains.unmerged[:12]}"
    if kept := sum("/kept/" in ref for ref in remains.refs):
        yield f"Files that were rolled back or left over {goes} with it ({_count(kept, 'ref')})."
    for folder in remains.folders:
        yield f"{folder} {goes} with it."
    if remains.missing_repo:
        refs = f"refs/jumar/{pruned.delivery}/"
        yield f"Its repository is gone from {remains.missing_repo}. If it has moved, {refs} stays in it."


def _warning(text: str) -> str:
    return paint(textwrap.indent(inert(text), "  "), "yellow", sys.stdout)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun.replace('Delivery', 'Deliverie') + 's'}"


def _size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} GB"
