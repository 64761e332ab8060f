import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import anyio
from msgspec.structs import asdict

from jumar.cli.choosing import check_step, narrowed, no_attempt
from jumar.cli.text.log_printer import LogPrinter
from jumar.cli.text.output import note, print_json, show
from jumar.factory.wiring import open_home
from jumar.history.reader import History
from jumar_schemas.history import OPEN, Attempt, Spending, Timeline, Transcript, Visit
from jumar_schemas.snapshot import TERMINALS

INTERRUPTED = 130


def main(arguments: Namespace) -> int:
    async def logs() -> None:
        async with open_home() as home:
            await _tell(home.history, home.history.resolve(arguments.id), arguments)

    try:
        anyio.run(logs)
    except KeyboardInterrupt:
        if arguments.json:
            print_json({"error": {"code": "interrupted", "message": "Interrupted. The Delivery goes on."}})
        return INTERRUPTED
    return 0


async def _tell(history: History, delivery: str, arguments: Namespace) -> None:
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
        if not arguments.follow or _is_over(timeline, visits, arguments.attempt):
            break
        revision = await history.changed(revision, delivery)
    if arguments.attempt and not visits:
        raise no_attempt(timeline, arguments.step, arguments.attempt)
    if arguments.json:
        whole = [_whole(each, transcripts) for each in visits]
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


def _is_over(timeline: Timeline, visits: list[Visit], attempt: int | None) -> bool:
    if attempt and visits and visits[0].attempts[0].outcome not in OPEN:
        return True
    is_about_to_begin = timeline.status == "ready" and all(visit.inherited for visit in timeline.visits)
    return not timeline.is_driven and not is_about_to_begin


def _whole(visit: Visit, transcripts: Mapping[str, Transcript]) -> dict[str, Any]:
    return asdict(visit) | {"attempts": [_attempt(each, transcripts[each.key]) for each in visit.attempts]}


def _attempt(attempt: Attempt, transcript: Transcript) -> dict[str, Any]:
    """Its usage is given as a report's is."""
    usage = attempt.usage and Spending(attempt.usage.tokens, attempt.usage.cost)
    return asdict(attempt) | asdict(transcript) | {"usage": usage}
