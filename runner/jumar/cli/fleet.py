"""What the verbs share for Deliveries on a fleet: reaching it, and printing what it says."""

import os
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from jumar.cli.driving import run_with_signals, unless_signalled
from jumar.cli.grammar.command import UsageError
from jumar.cli.grammar.guesses import SERVER
from jumar.cli.text import reports
from jumar.cli.text.output import inert, note, one_line, print_json, show
from jumar.cli.text.quantities import paused
from jumar.factory.wiring import open_home, without_keys
from jumar.fleet.client import UNKNOWN, Fleet, FleetReport
from jumar.fleet.connection import SECRETS, Server, connect
from jumar.fleet.messages import FleetStanding
from jumar.fleet.work_provider import attach
from jumar.history.listing import STATUSES, check_statuses
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error
from jumar_schemas.snapshot import TERMINALS

MAX_LISTED_ERROR = 118


def run(action: Callable[[Namespace], Awaitable[int]], arguments: Namespace) -> int:
    try:
        code = run_with_signals(lambda signals: unless_signalled(signals, lambda: action(arguments)))
    except Refused as refusal:
        raise Refused(refusal.code, server_of(arguments).pointed(refusal.message)) from None
    if code is None:
        raise Refused("interrupted", f"Interrupted. The fleet goes on. See: jumar list{server_of(arguments).flags}")
    return code


def server_of(arguments: Namespace) -> Server:
    if empty := [name for name in SERVER if getattr(arguments, name) == ""]:
        raise UsageError(f"--{empty[0]} is empty. Give it a value, or leave it out.")
    return Server(arguments.address, arguments.namespace, arguments.profile)


def queue_of(arguments: Namespace) -> str:
    return (os.environ.get("TEMPORAL_TASK_QUEUE") if arguments.task_queue is None else arguments.task_queue) or "jumar"


def redact(value: Any) -> Any:
    """Temporal keeps what it is sent, so no key may be in it."""
    return without_keys(*SECRETS).redact(value)


def checked_statuses(statuses: tuple[str, ...], needs_person: bool) -> tuple[str, ...]:
    check_statuses(statuses, (*STATUSES, UNKNOWN))
    return (*statuses, UNKNOWN) if needs_person else statuses


async def note_if_unserved(fleet: Fleet, delivery: str) -> None:
    """A mistyped task queue or namespace would otherwise look like a fleet that is busy."""
    if queue := await fleet.unserved_queue(delivery):
        where = f"the task queue {queue!r} of the namespace {fleet.namespace}"
        note(f"note: No worker is on {inert(where)}. Nothing there goes on until one is started.")


async def client_for(arguments: Namespace) -> Fleet:
    return Fleet(await connect(server_of(arguments)))


async def record_move(standing: FleetStanding, arguments: Namespace) -> None:
    """Records a move to another worker in the Delivery's Work.

    Every `resume` does so, since an order may be carried out late, or given in a home that does not have the Work.
    """
    if standing.work is None or standing.execution == 1:
        return
    async with open_home() as home:
        try:
            await attach(home.work, standing.work, standing, server_of(arguments))
        except Refused as refusal:
            if arguments.elsewhere or refusal.code != "unknown_work":
                note(f"note: the Work {standing.work} has no record of this: {inert(refusal.message)}")


def print_list(rows: list[FleetStanding], has_more: bool, arguments: Namespace) -> None:
    for each in rows:
        each.error = _pointed(each.error, arguments)
    if arguments.json:
        print_json({"deliveries": [_row(each) for each in rows], "more": has_more})
        return
    table = [("DELIVERY", "STATUS", "WORKFLOW", "SUBMITTED", "WORKER", "REPOSITORY")]
    for each in rows:
        at = f"{each.submitted_at.astimezone():%Y-%m-%d %H:%M}"
        table.append((each.delivery, each.status, each.workflow, at, each.worker or "-", each.repo))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = []
    for cells, row in zip(table, [None, *rows], strict=True):
        error, pause = (row.error, row.paused) if row else (None, None)
        lines.append(inert("  ".join(map(str.ljust, cells, widths))).rstrip())
        lines += [f"  {one_line(f'{error.code}: {error.message}', MAX_LISTED_ERROR)}"] if error else []
        lines += [f"  {pause.step} is {paused(pause)}"] if pause else []
    if has_more:
        lines.append(f"For the others: jumar list{server_of(arguments).flags} --limit 0")
    show("\n".join(lines) if rows else "The fleet has no such Deliveries.")


def _row(standing: FleetStanding) -> dict[str, object]:
    shown = ("delivery", "status", "workflow", "repo", "worker", "execution", "error", "paused")
    return {name: getattr(standing, name) for name in shown} | {"admitted_at": standing.submitted_at}


def print_report(found: FleetReport, arguments: Namespace) -> None:
    standing, report = found
    pending = [
        replace(each, prompt=server_of(arguments).pointed(each.prompt)) if each.kind == "intervention" else each
        for each in report.pending
    ]
    report = replace(report, pending=pending, error=_pointed(report.error, arguments))
    if arguments.json:
        print_json(msgspec.structs.asdict(report) | {"worker": standing.worker, "execution": standing.execution})
        return
    more = [("worker", standing.worker or ("" if report.status in TERMINALS else "none has taken it yet"))]
    if (publication := report.publication) and publication.ref:
        result = {
            "published": f"branch {publication.ref.removeprefix('refs/heads/')} in {standing.repo}",
            "unchanged": "no file changed",
            "withheld": f"not published; kept at {publication.ref} in the worker's cache",
        }
        more.append(("result", result.get(publication.state, "")))
    reports.print_report(report, reports.ReportDetails(), False, flags=server_of(arguments).flags, more=more)


def _pointed(error: Error | None, arguments: Namespace) -> Error | None:
    return error and Error(error.code, server_of(arguments).pointed(error.message))
