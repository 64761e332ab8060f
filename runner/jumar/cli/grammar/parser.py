"""Builds the parser from the table of verbs."""

import argparse
from collections.abc import Container

from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, CommandParser
from jumar.cli.verbs import VERBS, module_of

_OVERVIEW = """\
usage: jumar COMMAND [OPTION]...

Run workflows of coding agents, commands and approvals on a git repository.
One run is a Delivery. Its ID may be shortened to a unique prefix.

{groups}

to begin:
  jumar init
  jumar run fix --input task="Make the tests pass" --agent dsh:MODEL

jumar COMMAND --help has its options and examples, and jumar --version the
version. With --json after a command, stdout is exactly one JSON object.\
{exits}
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"jumar {version('jumar')}")
        parser.exit()


class _Root(CommandParser):
    def format_help(self) -> str:
        groups = (
            "\n".join([f"{title}:", *(f"  {name:11} {summary}" for name, summary in verbs.items())])
            for title, verbs in VERBS.items()
        )
        return _OVERVIEW.format(groups="\n\n".join(groups), exits=options.EXIT_CODES)


def build_parser(typed: Container[str] | None = None) -> CommandParser:
    """If the typed words are given, only the verbs among them are imported and get their arguments."""
    parser = _Root(prog="jumar")
    parser.add(Argument("--version", action=_Version, nargs=0, help="print the version"))
    add_verb = parser.add_commands("verb", "COMMAND", prog="jumar")
    for verbs in VERBS.values():
        for name, summary in verbs.items():
            command = add_verb(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if typed is None or name in typed:
                _add_arguments(command, name)
    return parser


def _add_arguments(command: CommandParser, name: str) -> None:
    verb = module_of(name)
    command.epilog = "examples:" + "".join(f"\n  jumar {name} {example}".rstrip() for example in verb.EXAMPLES)
    command.epilog += getattr(verb, "MORE_HELP", "")
    command.usage = getattr(verb, "USAGE", None)
    command.add(options.flag("--json", help=options.JSON_HELP), *getattr(verb, "ARGUMENTS", ()))
    if hasattr(verb, "add_commands"):
        verb.add_commands(command)
