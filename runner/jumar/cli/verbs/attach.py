from argparse import Namespace

from jumar.cli.grammar import options

EXAMPLES = ("ID",)
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (options.ID,)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import attach

    return attach(arguments)
