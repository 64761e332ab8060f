"""The grammar of the verbs that read and prune what is stored."""

from argparse import ArgumentParser


def listing(command: ArgumentParser) -> None:
    command.add_argument(
        "--limit", type=int, default=100, metavar="N", help="at most so many (default: 100; 0 for all)"
    )


def logs(command: ArgumentParser) -> None: ...


def diff(command: ArgumentParser) -> None: ...


def prune(command: ArgumentParser) -> None: ...
