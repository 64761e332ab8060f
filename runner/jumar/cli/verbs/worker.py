import time
from argparse import Namespace

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.text.output import note, one_line, print_json

EXAMPLES = ("--address HOST:7233",)
MAX_SLOTS = 1000
ARGUMENTS = (
    Argument("--slots", type=int, default=4, metavar="N", help="Deliveries that run at once (default: 4)"),
    options.ENGINE,
    options.MAX_PAUSE,
    options.DRAIN,
    *options.server(),
    options.QUEUE,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import config_of, run_with_signals
    from jumar.cli.fleet import queue_of, server_of
    from jumar.fleet.worker import serve

    if not 1 <= (slots := arguments.slots) <= MAX_SLOTS:
        raise UsageError(f"--slots takes a number from 1 to {MAX_SLOTS}.")
    config = config_of(arguments, max_agents=max(8, slots), max_commands=max(8, slots))
    server, queue = server_of(arguments), queue_of(arguments)
    name = run_with_signals(lambda signals: serve(server, queue, config, slots, signals, _log, arguments.drain))
    _log(f"The worker {name} has stopped.")
    if arguments.json:
        print_json({"worker": name})
    return 0


def _log(text: str) -> None:
    note(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {one_line(text, 1000)}")
