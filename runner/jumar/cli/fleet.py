"""`status`, `list`, `answer`, `resume` and `cancel`, for Deliveries on a fleet."""

from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import msgspec
from msgspec.structs import replace

from jumar.cli.choosing import filter_of, moment_of
from jumar.cli.driving import stop_signals, unless_signalled
from jumar.cli.grammar.fleet import SERVER
from jumar.cli.grammar.parser import UsageError
from jumar.cli.text import reports
from jumar.cli.text.output import inert, note, one_line, print_json, show
from jumar.cli.text.quantities import paused
from jumar.cli.verbs.resume import parse_order
from jumar.factory.wiring import open_home, without_keys
from jumar.fleet.client import UNKNOWN, Fleet, Sight, is_away
from jumar.fleet.connection import SECRETS, Server, connect
from jumar.fleet.messages import FleetStanding
from jumar.fleet.work_provider import attach
from jumar.history.listing import STATUSES, check_statuses
from jumar_schemas.errors import Refused
from jumar_schemas.history import NEEDS_PERSON
from jumar_schemas.reports import Error
from jumar_schemas.snapshot import TERMINALS

MAX_LISTED_ERROR = 118


def main(arguments: Namespace) -> int:
    async def act() -> int | None:
        with stop_signals() as signals:
            return await unless_signalled(signals, lambda: _VERBS[arguments.verb](arguments))

    try:
        code = anyio.run(act)
    except Refused as refusal:
        raise Refused(refusal.code, server_of(arguments).pointed(refusal.message)) from None
    if code is None:
        raise Refused("interrupted", f"Interrupted. The fleet goes on. See: jumar list{flags_of(arguments)}")
    return code


def server_of(arguments: Namespace) -> Server:
    if empty := [name for name in SERVER if getattr(arguments, name) == ""]:
        raise UsageError(f"--{empty[0]} is empty. Give it a value, or leave it out.")
    return Server(arguments.address, arguments.namespace, arguments.profile)


def flags_of(arguments: Namespace) -> str:
    return server_of(arguments).flags


async def note_if_unserved(fleet: Fleet, delivery: str) -> None:
    """A mistyped task queue or namespace would otherwise look like a fleet that is busy."""
    if queue := await fleet.unserved_queue(delivery):
        where = f"the task queue {queue!r} of the namespace {fleet.namespace}"
        note(f"note: No worker is on {inert(where)}. Nothing there goes on until one is started.")


async def _fleet(arguments: Namespace) -> Fleet:
    return Fleet(await connect(server_of(arguments)))


async def _status(arguments: Namespace) -> int:
    sight = await (fleet := await _fleet(arguments)).look(arguments.id)
    if sight.report.status == "ready":
        await note_if_unserved(fleet, arguments.id)
    _print(sight, arguments)
    return 0


async def _answer(arguments: Namespace) -> int:
    value = without_keys(*SECRETS).redact(arguments.value)
    request, status = await (await _fleet(arguments)).answer(arguments.id, value, arguments.request)
    if arguments.json:
        print_json({"delivery": arguments.id, "request": request, "status": status})
    else:
        show(f"Answered {request}, and its worker goes on. Next: jumar status {arguments.id}{flags_of(arguments)}")
    return 0


async def _resume(arguments: Namespace) -> int:
    order = without_keys(*SECRETS).redact(parse_order(arguments.recover, arguments.result))
    if arguments.max_pause is not None:
        raise UsageError("On a fleet, each worker has its own limit. Give it there: jumar worker --max-pause DURATION")
    if order and arguments.elsewhere:
        raise UsageError("--elsewhere begins anew from the base, so it takes no --recover.")
    fleet = await _fleet(arguments)
    await note_if_unserved(fleet, arguments.id)
    standing = await (fleet.move if arguments.elsewhere else fleet.standing)(arguments.id)
    await _note_move(standing, arguments)
    if not standing.worker and standing.status == "ready":
        note("No worker has taken it yet. Ctrl-C ends only this wait.")
    sight = await fleet.resume(arguments.id, order)
    if sight.standing.execution > standing.execution:
        await _note_move(sight.standing, arguments)
    with suppress(OSError):
        _print(sight, arguments)
    return reports.exit_code(sight.report)


async def _note_move(standing: FleetStanding, arguments: Namespace) -> None:
    """At every `resume`, since an order may be carried out late, or given in a home that does not have the Work."""
    if standing.work is None or standing.execution == 1:
        return
    async with open_home() as home:
        try:
            await attach(home.work, standing.work, standing, server_of(arguments))
        except Refused as refusal:
            if arguments.elsewhere or refusal.code != "unknown_work":
                note(f"note: the Work {standing.work} has no record of this: {inert(refusal.message)}")


async def _cancel(arguments: Namespace) -> int:
    sight = await (await _fleet(arguments)).cancel(arguments.id)
    if (status := sight.report.status) not in TERMINALS:
        when = "a worker runs" if status == "ready" else "this is settled"
        if is_away(sight.report):
            when = "its worker is back, or you give --elsewhere, which then runs nothing"
        note(f"The cancellation is recorded, and is complete once {when}.")
    elif status != "cancelled":
        note("It had already ended, and stays as it is.")
    _print(sight, arguments)
    return 0


async def _list(arguments: Namespace) -> int:
    if (limit := arguments.limit) < 0:
        raise UsageError("--limit takes a number of at least 0.")
    statuses = filter_of(arguments).statuses + ((*NEEDS_PERSON, UNKNOWN) if arguments.needs_person else ())
    check_statuses(statuses, (*STATUSES, UNKNOWN))
    since, until = moment_of("--since", arguments.since), moment_of("--until", arguments.until)

    def is_wanted(each: FleetStanding) -> bool:
        is_named = arguments.workflow in (None, each.workflow) and arguments.repo in (None, each.repo)
        return is_named and not (since and each.submitted_at < since) and not (until and each.submitted_at >= until)

    found = await (await _fleet(arguments)).list(is_wanted, statuses, limit + 1 if limit else 0, arguments.needs_person)
    rows = sorted(found[: limit or None], key=lambda each: each.submitted_at, reverse=True)
    for each in rows:
        each.error = _pointed(each.error, arguments)
    if arguments.json:
        print_json({"deliveries": [_row(each) for each in rows], "more": len(found) > len(rows)})
        return 0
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
    if len(found) > len(rows):
        lines.append(f"For the others: jumar list{flags_of(arguments)} --limit 0")
    show("\n".join(lines) if rows else "The fleet has no such Deliveries.")
    return 0


_VERBS: dict[str, Callable[[Namespace], Awaitable[int]]] = {
    "status": _status,
    "list": _list,
    "answer": _answer,
    "resume": _resume,
    "cancel": _cancel,
}


def _row(standing: FleetStanding) -> dict[str, object]:
    shown = ("delivery", "status", "workflow", "repo", "worker", "execution", "error", "paused")
    return {name: getattr(standing, name) for name in shown} | {"admitted_at": standing.submitted_at}


def _print(sight: Sight, arguments: Namespace) -> None:
    standing, report = sight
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
    reports.print_report(report, None, False, flags=flags_of(arguments), more=more)


def _pointed(error: Error | None, arguments: Namespace) -> Error | None:
    return error and Error(error.code, server_of(arguments).pointed(error.message))
