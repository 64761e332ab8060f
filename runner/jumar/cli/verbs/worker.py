import time
from argparse import Namespace

import anyio
from msgspec.structs import replace

from jumar.cli.driving import config_of, stop_signals
from jumar.cli.fleet import server_of
from jumar.cli.grammar.parser import UsageError
from jumar.cli.text.output import note, one_line, print_json
from jumar.fleet.worker import serve

MAX_SLOTS = 1000


def main(arguments: Namespace) -> int:
    if not 1 <= (slots := arguments.slots) <= MAX_SLOTS:
        raise UsageError(f"--slots takes a number from 1 to {MAX_SLOTS}.")
    config = replace(config_of(arguments), max_agents=max(8, slots), max_commands=max(8, slots))

    async def work() -> str:
        with stop_signals() as signals:
            return await serve(server_of(arguments), arguments.task_queue, config, slots, signals, _tell)

    name = anyio.run(work)
    _tell(f"The worker {name} has stopped.")
    if arguments.json:
        print_json({"worker": name})
    return 0


def _tell(text: str) -> None:
    note(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {one_line(text, 1000)}")
