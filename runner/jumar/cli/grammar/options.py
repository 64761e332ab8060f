"""The arguments that several verbs take."""

import os
from argparse import ArgumentTypeError
from typing import Any

from jumar.cli.grammar.command import Command

AGENT = "[ROLE[.ROUTE]=]PROVIDER:MODEL"
EFFORT = "how hard the model thinks: low, medium, high or max (default: the Role's)"
ATTEMPT = "one attempt of that step, counted from 1 over the whole Delivery"
EXIT_CODES = """

exit codes of run, resume and fork:
  0 success   2 refused   4 intervention   6 cancelled   130 interrupted
  1 failure   3 waiting   5 incomplete     7 publication conflict"""


def add_json(command: Command, default: object = False) -> None:
    command.add("--json", action="store_true", default=default, help="print exactly one JSON object on stdout")


def add_id(command: Command) -> None:
    command.add("id", metavar="ID", help="the Delivery, or a unique prefix of its id")


def add_package(command: Command) -> None:
    command.add(
        "package", metavar="PACKAGE", help="a workflow file, its folder, or a shipped workflow: fix, review, feature"
    )


def add_list(command: Command, name: str, metavar: str, help: str, group: Any = None) -> None:
    """An option that may be repeated."""
    command.add(name, action="append", default=[], metavar=metavar, help=help, group=group)


def add_input(command: Command) -> None:
    add_list(command, "--input", "K=V", "an input; K=@FILE reads a file")


def add_effort(command: Command, help: str = EFFORT) -> None:
    add_list(command, "--effort", "[ROLE[.ROUTE]=]LEVEL", help)


def add_engine(command: Command) -> None:
    command.add("--engine", choices=("langgraph", "native"), default="langgraph", help="default: langgraph")


def add_max_pause(command: Command) -> None:
    help = "how long to wait out one outage or usage limit; 0 stops at once (default: 24h)"
    command.add("--max-pause", type=_seconds, metavar="DURATION", help=help)


def add_driving(command: Command) -> None:
    """For a verb that drives a Delivery, and exits with its code."""
    command.epilog = f"{command.epilog}{EXIT_CODES}"
    add_max_pause(command)


def add_step(command: Command, attempt_help: str = ATTEMPT) -> None:
    command.add("--step", metavar="STEP", help="a step's id, or its place in a sub-workflow, such as build[2]/test")
    command.add("--attempt", type=int, metavar="N", help=attempt_help)


def add_filters(command: Command) -> None:
    add_list(command, "--status", "STATUS", "may be repeated, or joined by commas")
    command.add("--workflow", metavar="NAME", help="only those of this workflow")
    command.add("--repo", metavar="DIR", help="only those of this repository")


def add_fleet(command: Command) -> Any:
    """Gives the group of these flags."""
    group = command.add_argument_group("for a Delivery on a fleet")
    command.add("--fleet", action="store_true", help="use the server that Temporal's own settings name", group=group)
    add_server(command, group)
    return group


def add_server(command: Command, group: Any = None) -> None:
    command.add("--address", metavar="HOST:PORT", help="the Temporal server (else TEMPORAL_ADDRESS)", group=group)
    command.add(
        "--namespace", metavar="NAME", help="its namespace (else TEMPORAL_NAMESPACE, else default)", group=group
    )
    command.add("--profile", metavar="NAME", help="a profile in temporal.toml (else TEMPORAL_PROFILE)", group=group)


def add_queue(command: Command) -> None:
    add_server(command)
    default, help = (
        os.environ.get("TEMPORAL_TASK_QUEUE", ""),
        "the workers' queue (else TEMPORAL_TASK_QUEUE, else jumar)",
    )
    command.add("--task-queue", type=lambda name: name or "jumar", default=default, metavar="NAME", help=help)


def _seconds(text: str) -> float:
    from jumar_actors.language import durations

    try:
        return 0 if text in ("0", "0s") else durations.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
