"""The grammar of the verbs that read and prune what is stored."""

from argparse import ArgumentParser

_STEP = "a step's id, or its place in a sub-workflow, such as build[2]/test"
_ATTEMPT = "one attempt of that step, counted from 1 over the whole Delivery"


def listing(command: ArgumentParser) -> None:
    _filters(command)
    command.add_argument("--needs-person", action="store_true", help="waiting, intervention and interrupted ones")
    command.add_argument("--since", metavar="WHEN", help="admitted since then: an age such as 2h, or a date")
    command.add_argument("--until", metavar="WHEN", help="admitted before then")
    command.add_argument(
        "--limit", type=int, default=100, metavar="N", help="at most so many (default: 100; 0 for all)"
    )


def logs(command: ArgumentParser) -> None:
    command.add_argument("--step", metavar="STEP", help=_STEP)
    command.add_argument("--attempt", type=int, metavar="N", help=_ATTEMPT)
    command.add_argument("-f", "--follow", action="store_true", help="go on for as long as a process drives it")


def diff(command: ArgumentParser) -> None:
    command.add_argument("--step", metavar="STEP", help=_STEP)
    command.add_argument("--attempt", type=int, metavar="N", help=f"{_ATTEMPT}, even one that was rolled back")
    command.add_argument("--stat", action="store_true", help="only the files, with their counts of lines")


def prune(command: ArgumentParser) -> None:
    command.add_argument("ids", nargs="*", metavar="ID", help="only these Deliveries, by their whole ids")
    command.add_argument("--older-than", metavar="WHEN", help="ended before then: an age such as 30d, or a date")
    _filters(command)
    command.add_argument("--all", action="store_true", help="every settled Delivery")
    command.add_argument("--works", action="store_true", help="closed Works too, with their Executions' folders")
    command.add_argument(
        "--force", action="store_true", help="even if an open Work refers to it, or its worktree was left in place"
    )
    command.add_argument("--dry-run", action="store_true", help="say what would go, and delete nothing")


def _filters(command: ArgumentParser) -> None:
    command.add_argument(
        "--status", action="append", default=[], metavar="STATUS", help="may be repeated, or joined by commas"
    )
    command.add_argument("--workflow", metavar="NAME", help="only those of this workflow")
    command.add_argument("--repo", metavar="DIR", help="only those of this repository")
