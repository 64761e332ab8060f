"""The arguments that several verbs take."""

from argparse import ArgumentTypeError

from jumar.cli.grammar.command import Argument


def flag(*names: str, help: str, group: str | None = None) -> Argument:
    return Argument(*names, action="store_true", help=help, group=group)


def repeated(name: str, metavar: str, help: str, group: str | None = None) -> Argument:
    return Argument(name, action="append", default=[], metavar=metavar, help=help, group=group)


def server(group: str | None = None) -> tuple[Argument, ...]:
    return (
        Argument("--address", metavar="HOST:PORT", help="the Temporal server (else TEMPORAL_ADDRESS)", group=group),
        Argument(
            "--namespace", metavar="NAME", help="its namespace (else TEMPORAL_NAMESPACE, else default)", group=group
        ),
        Argument("--profile", metavar="NAME", help="a profile in temporal.toml (else TEMPORAL_PROFILE)", group=group),
    )


def _seconds(text: str) -> float:
    from jumar_actors.language import durations

    try:
        return 0 if text in ("0", "0s") else durations.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


ROLE_AGENT, ROLE_EFFORT = "[ROLE[.ROUTE]=]PROVIDER:MODEL", "[ROLE[.ROUTE]=]LEVEL"
JSON_HELP = "print exactly one JSON object on stdout"
ATTEMPT_HELP = "one attempt of that step, counted from 1 over the whole Delivery"
_MAX_PAUSE_HELP = "how long to wait out one outage or usage limit; 0 stops at once (default: 24h)"
_PACKAGE_HELP = "a workflow file, its folder, or a shipped workflow: fix, review, feature"
ON_FLEET = "for a Delivery on a fleet"

ID = Argument("id", metavar="ID", help="the Delivery, or a unique prefix of its id")
PACKAGE = Argument("package", metavar="PACKAGE", help=_PACKAGE_HELP)
INPUT = repeated("--input", "K=V", "an input; K=@FILE reads a file")
EFFORT = repeated("--effort", ROLE_EFFORT, "how hard the model thinks: low, medium, high or max (default: the Role's)")
ENGINE = Argument("--engine", choices=("langgraph", "native"), default="langgraph", help="default: langgraph")
MAX_PAUSE = Argument("--max-pause", type=_seconds, metavar="DURATION", help=_MAX_PAUSE_HELP)
SANDBOX = Argument("--sandbox", choices=("jumar", "agent", "off"), help="what limits agents (default on Linux: jumar)")
DETACH = flag("--detach", help="exit at once, and leave it to a process of its own")
DRAIN = Argument("--drain", type=_seconds, metavar="DURATION", help="on SIGTERM, how long running steps get to end")
STEP = Argument("--step", metavar="STEP", help="a step's id, or its place in a sub-workflow, such as build[2]/test")
QUEUE = Argument("--task-queue", metavar="NAME", help="the workers' queue (else TEMPORAL_TASK_QUEUE, else jumar)")
FLEET = (flag("--fleet", help="use the server that Temporal's own settings name", group=ON_FLEET), *server(ON_FLEET))
FILTERS = (
    repeated("--status", "STATUS", "may be repeated, or joined by commas"),
    Argument("--workflow", metavar="NAME", help="only those of this workflow"),
    Argument("--repo", metavar="DIR", help="only those of this repository"),
)
EXIT_CODES = """

exit codes of run, resume and fork:
  0 success   2 refused   4 intervention   6 cancelled   130 interrupted
  1 failure   3 waiting   5 incomplete     7 publication conflict"""
