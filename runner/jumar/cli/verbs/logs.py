from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import with_home
from jumar.cli.text.output import note, print_json, show

if TYPE_CHECKING:
    from jumar.system.home import Home
    from jumar_schemas.history import Attempt, Transcript, Visit

EXAMPLES = ("ID --follow", "ID --step implement")
INTERRUPTED = 130
ARGUMENTS = (
    options.ID,
    options.STEP,
    Argument("--attempt", type=int, metavar="N", help=options.ATTEMPT_HELP),
    options.flag("-f", "--follow", help="go on for as long as a process drives it"),
)


def main(arguments: Namespace) -> int:
    try:
        with_home(_print_log, arguments)
    except KeyboardInterrupt:
        if arguments.json:
            print_json({"error": {"code": "interrupted", "message": "Interrupted. The Delivery goes on."}})
        return INTERRUPTED
    return 0


async def _print_log(home: Home, arguments: Namespace) -> None:
    from jumar.cli.choosing import check_step, narrowed, no_attempt
    from jumar.cli.text.log_printer import LogPrinter
    from jumar_schemas.history import OPEN
    from jumar_schemas.snapshot import TERMINALS

    history, delivery = home.history, home.history.resolve(arguments.id)
    check_step(arguments, delivery, history.activation(delivery).definition)
    # The one object comes at the end, and until then the log is progress.
    write, stream = (note, sys.stderr) if arguments.json else (show, sys.stdout)
    printer = LogPrinter(delivery, stream, arguments.follow)
    transcripts: dict[str, Transcript] = {}
    read: dict[str, Attempt] = {}
    revision = await history.revision(delivery)
    while True:
        timeline = await history.timeline(delivery)
        visits = list(narrowed(timeline, arguments.step, arguments.attempt))
        attempts = (attempt for visit in visits for attempt in visit.attempts)
        news = {each.key: each for each in attempts if each.outcome in OPEN or read.get(each.key) != each}
        fresh = await history.transcripts(delivery, list(news))
        read |= news
        transcripts |= fresh
        if (arguments.follow or not arguments.json) and (lines := list(printer.lines(visits, fresh))):
            write("\n".join(lines))
        attempt_has_ended = arguments.attempt and visits and visits[0].attempts[0].outcome not in OPEN
        is_about_to_begin = timeline.status == "ready" and all(visit.inherited for visit in timeline.visits)
        if not arguments.follow or attempt_has_ended or not (timeline.is_driven or is_about_to_begin):
            break
        revision = await history.changed(revision, delivery)
    if arguments.attempt and not visits:
        raise no_attempt(timeline, arguments.step, arguments.attempt)
    if arguments.json:
        whole = [_as_json(each, transcripts) for each in visits]
        print_json({"delivery": delivery, "status": timeline.status, "visits": whole, "runtimes": timeline.runtimes})
        return
    if len(timeline.runtimes) > 1:
        lines = [f"  {each.since.astimezone():%Y-%m-%d %H:%M:%S}  {each.name}" for each in timeline.runtimes]
        note("\n".join(["\nWhat it ran under has changed:", *lines]))
    if not visits:
        note(f"{arguments.step} has not run." if arguments.step else "No step has run.")
    if timeline.status not in TERMINALS:
        more = f"logs {delivery} --follow" if timeline.status == "running" else f"status {delivery}"
        note(f"\n{delivery} has not ended ({timeline.status}). See: jumar {more}")


def _as_json(visit: Visit, transcripts: Mapping[str, Transcript]) -> dict[str, Any]:
    from msgspec.structs import asdict

    from jumar_schemas.history import Spending

    attempts = []
    for attempt in visit.attempts:
        usage = attempt.usage and Spending(attempt.usage.tokens, attempt.usage.cost)  # as in a report
        attempts.append(asdict(attempt) | asdict(transcripts[attempt.key]) | {"usage": usage})
    return asdict(visit) | {"attempts": attempts}
