"""The grammar of the fleet's verbs, and of the flags that send another verb to a fleet."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup

VERBS = ("status", "list", "answer", "resume", "cancel")
SERVER = ("address", "namespace", "profile")


def connection(command: ArgumentParser) -> None:
    group = command.add_argument_group("for a Delivery on a fleet")
    group.add_argument("--fleet", action="store_true", help="use the server that Temporal's own settings name")
    server(group)
    if command.prog.endswith("resume"):
        group.add_argument("--elsewhere", action="store_true", help="bar its worker, and begin anew on another")


def is_for_fleet(arguments: Namespace) -> bool:
    """Never by TEMPORAL_ADDRESS alone. That is often set for other work, and must not redirect a `cancel`."""
    return arguments.verb in VERBS and (
        arguments.fleet
        or getattr(arguments, "elsewhere", False)
        or any(getattr(arguments, name) is not None for name in SERVER)
    )


def submit(command: ArgumentParser) -> None:
    add = command.add_argument
    add("package", metavar="PACKAGE", help="a workflow file, its folder, or a shipped workflow")
    add("--repo", metavar="URL", help="the repository, as the workers reach it")
    add("--base", default="HEAD", metavar="REF", help="a commit's full id, or a branch or tag there (default: HEAD)")
    add("--input", action="append", default=[], metavar="K=V", help="an input; K=@FILE reads a file")
    add("--agent", action="append", default=[], metavar="[ROLE[.ROUTE]=]PROVIDER:MODEL", help="as in run")
    add("--effort", action="append", default=[], metavar="[ROLE[.ROUTE]=]LEVEL", help="as in run")
    add("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID")
    add("--work", metavar="WORK", help="record each Delivery as an Execution of this Work")
    one_or_many = command.add_mutually_exclusive_group()
    one_or_many.add_argument("--id", help="name the Delivery; the same id and request again is a replay")
    one_or_many.add_argument("--batch", metavar="FILE", help="a list of {id, repo, base, publish, inputs}")
    _queue(command)


def worker(command: ArgumentParser) -> None:
    command.add_argument("--slots", type=int, default=4, metavar="N", help="Deliveries that run at once (default: 4)")
    command.add_argument("--engine", choices=("langgraph", "native"), default="langgraph", help="default: langgraph")
    max_pause_option(command)
    _queue(command)


def max_pause_option(command: ArgumentParser) -> None:
    command.add_argument(
        "--max-pause",
        type=_seconds,
        metavar="DURATION",
        help="how long to wait out one outage or usage limit; 0 stops at once (default: 24h)",
    )


def _seconds(text: str) -> float:
    from jumar_actors.language import durations

    try:
        return 0 if text in ("0", "0s") else durations.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def server(command: ArgumentParser | _ArgumentGroup) -> None:
    command.add_argument("--address", metavar="HOST:PORT", help="the Temporal server (else TEMPORAL_ADDRESS)")
    command.add_argument("--namespace", metavar="NAME", help="its namespace (else TEMPORAL_NAMESPACE, else default)")
    command.add_argument("--profile", metavar="NAME", help="a profile in temporal.toml (else TEMPORAL_PROFILE)")


def _queue(command: ArgumentParser) -> None:
    server(command)
    command.add_argument(
        "--task-queue",
        type=lambda name: name or "jumar",
        default=os.environ.get("TEMPORAL_TASK_QUEUE", ""),
        metavar="NAME",
        help="the workers' queue (else TEMPORAL_TASK_QUEUE, else jumar)",
    )
