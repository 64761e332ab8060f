"""Parses the command line, runs the verb, and turns whatever goes wrong into a message and an exit code."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from jumar.cli.grammar.command import UsageError
from jumar.cli.grammar.guesses import SERVER
from jumar.cli.grammar.parser import build_parser
from jumar.cli.verbs import module_of

REFUSED = 2
INTERRUPTED = 130


def main() -> None:
    # The script of `jumar completion` runs us with this set.
    if "_ARGCOMPLETE" in os.environ:
        from jumar.cli.grammar.completion import complete

        complete()
    # Imports make many objects and no garbage. This process is Jumar's own, so it may tune the collector.
    gc.set_threshold(50_000)
    code = run(sys.argv[1:])
    gc.freeze()  # or Python goes through all of them again on its way out
    sys.exit(code)


def run(argv: Sequence[str]) -> int:
    from jumar_schemas.wording import for_command_line

    try:
        with for_command_line():
            return _dispatch(argv)
    except KeyboardInterrupt:
        _print_error("interrupted", "Interrupted before anything was started.", "--json" in argv)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except UsageError as error:
        _print_error("invalid_argument", str(error), "--json" in argv)
    except Exception as error:  # noqa: BLE001 - users get a message, never a traceback
        from jumar_actors.kernel.failures import as_refusal

        refusal = as_refusal(error)
        _print_error(refusal.code, refusal.message + _fleet_hint(refusal.code, argv), "--json" in argv)
        if refusal.code == "interrupted":
            return INTERRUPTED
    return REFUSED


def _dispatch(argv: Sequence[str]) -> int:
    for argument in argv:
        if argument != argument.encode(errors="replace").decode():
            raise UsageError(f"The argument {argument!a} is not UTF-8 text.")
    parser = build_parser(argv)
    arguments = parser.parse_args(argv)
    if arguments.verb is None:
        parser.print_help()
        return 0
    verb = module_of(arguments.verb)
    if _is_for_fleet(arguments):
        from jumar.cli import fleet

        return fleet.run(verb.on_fleet, arguments)
    code: int = verb.main(arguments)
    return code


def _is_for_fleet(arguments: Namespace) -> bool:
    """Never by TEMPORAL_ADDRESS alone. That is often set for other work, and must not redirect a `cancel`."""
    given = vars(arguments)
    return "fleet" in given and (
        given["fleet"] or given.get("elsewhere") or any(given[name] is not None for name in SERVER)
    )


def _fleet_hint(code: str, argv: Sequence[str]) -> str:
    if code != "unknown_delivery" or not os.environ.get("TEMPORAL_ADDRESS"):
        return ""
    arguments = build_parser(argv).parse_args(argv)
    is_local = "fleet" in arguments and not _is_for_fleet(arguments)
    return "\nTo look for it on the fleet at TEMPORAL_ADDRESS, add --fleet." if is_local else ""


def _print_error(code: str, message: str, as_json: bool) -> None:
    from jumar.cli.text import output

    message = message.encode(errors="backslashreplace").decode()
    if as_json:
        output.print_json({"error": {"code": code, "message": message}})
    output.note(f"{output.paint('error:', 'red', sys.stderr)} {output.inert(message)}")
