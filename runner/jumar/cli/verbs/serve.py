from argparse import Namespace
from importlib.util import find_spec

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.text.output import note, show_either

EXAMPLES = ("", "--port 8000")
ARGUMENTS = (
    Argument("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)"),
    Argument(
        "--port", type=int, default=5862, metavar="N", help="where to listen (default: 5862; 0 for any free port)"
    ),
    options.DRAIN,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import Signals, run_with_signals
    from jumar_actors.system.extras import install_command

    if not (find_spec("starlette") and find_spec("uvicorn")):
        command = install_command("starlette>=0.47", "uvicorn>=0.35")
        raise jumar.Refused("extra_missing", f"jumar serve needs the web extra. Get it with: {command}")
    from jumar.web import guard, server

    def announce(url: str) -> None:
        show_either(arguments.json, {"url": url}, url)
        note("Open that address, and keep it secret: it can start runs as you. Ctrl-C stops the server.")
        if not guard.is_loopback(arguments.host):
            note("Other machines can reach this, and it is not encrypted. An SSH tunnel to loopback is safer.")

    async def run(signals: Signals) -> list[str]:
        def on_drain() -> None:
            note("Draining: no more steps start, and those that run may end. Stop it again to interrupt them.")

        return await server.serve(listener, host, announce, lambda: anext(signals), arguments.drain or 0, on_drain)

    with server.listen(host := arguments.host, arguments.port) as listener:
        interrupted = run_with_signals(run)
    for delivery in interrupted:
        note(f"Interrupted {delivery}. Go on with: jumar resume {delivery}")
    return 0
