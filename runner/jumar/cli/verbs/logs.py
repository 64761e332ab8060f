from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import with_home
from jumar.cli.text.output import note, one_line, print_json, show

if TYPE_CHECKING:
    from jumar.system.home import Home
    from jumar_schemas.history import Logs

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
    from jumar.cli.choosing import check_attempt
    from jumar.cli.text.log_printer import LogPrinter
    from jumar_schemas.history import OPEN, unknown_attempt
    from jumar_schemas.snapshot import TERMINALS

    history, delivery = home.history, home.history.resolve(arguments.id)
    check_attempt(arguments, delivery)
    # The one object comes at the end, and until then the log is progress.
    write, stream = (note, sys.stderr) if arguments.json else (show, sys.stdout)
    printer = LogPrinter(delivery, stream, arguments.follow)
    logs: Logs | None = None
    revision = await history.revision(delivery)
    while True:
        earlier = logs.transcripts if logs else {}
        logs = await home.logs(delivery, step=arguments.step, attempt=arguments.attempt, since=logs)
        visits = logs.visits
        fresh = {key: each for key, each in logs.transcripts.items() if each is not earlier.get(key)}
        if (arguments.follow or not arguments.json) and (lines := list(printer.lines(visits, fresh))):
            write("\n".join(lines))
        attempt_has_ended = arguments.attempt and visits and visits[0].attempts[0].outcome not in OPEN
        if not arguments.follow or attempt_has_ended or (logs.has_begun and not logs.is_driven):
            break
        revision = await history.changed(revision, delivery)
    if arguments.attempt and not visits:
        every = (await home.logs(delivery, step=arguments.step, tail=1)).visits
        inner = {each.key for visit in every for each in visit.attempts}
        own = (visit for visit in every if visit.parent not in inner)
        raise unknown_attempt(delivery, arguments.step, arguments.attempt, own)
    if arguments.json:
        print_json(logs.to_dict())
        return
    if len(logs.runtimes) > 1:
        lines = [f"  {each.since.astimezone():%Y-%m-%d %H:%M:%S}  {each.name}" for each in logs.runtimes]
        note("\n".join(["\nWhat it ran under has changed:", *lines]))
    for each in home.unread(delivery):
        note(f"\nNo agent has had this message{f' for {each.step}' if each.step else ''}: {one_line(each.text, 2000)}")
    if not visits:
        note(f"{arguments.step} has not run." if arguments.step else "No step has run.")
    if logs.status not in TERMINALS:
        more = f"logs {delivery} --follow" if logs.status == "running" else f"status {delivery}"
        note(f"\n{delivery} has not ended ({logs.status}). See: jumar {more}")
