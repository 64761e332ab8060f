"""The command line's grammar. It imports nothing heavy, so that `--help` is immediate."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from jumar.cli import fleet_arguments, history_arguments, work_arguments


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def __init__(self, grow: Callable[[argparse.ArgumentParser], None] | None = None, **options: Any) -> None:
        """`grow` adds a large grammar when it is needed, so that the other verbs do not pay for it."""
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self._grow = grow

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        if grow := self._grow:
            self._grow = None
            grow(self)
        return super().parse_known_args(*arguments, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See: {self.prog} --help")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            from jumar_actors.language.spelling import hint

            name = action.option_strings[0] if action.option_strings else "command"
            raise UsageError(f"There is no {name} {value!r}. {hint(str(value), action.choices)}")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"jumar {version('jumar')}")
        parser.exit()


_EXITS = """\
exit codes of run and resume:
  0 success   2 refused   4 intervention   6 cancelled              130 interrupted
  1 failure   3 waiting   5 incomplete     7 publication conflict"""
_PACKAGE = "a workflow file, its folder, or a shipped workflow: fix, review, feature"


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="jumar",
        description="Run workflows of coding agents, commands and approvals on a git repository.",
        epilog='example:\n  jumar run fix --input task="Make the tests pass" --agent dsh:MODEL\n\n' + _EXITS,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND")

    def verb(name: str, summary: str, example: str, subject: str | None = "id", **more: Any) -> argparse.ArgumentParser:
        command = verbs.add_parser(
            name, help=summary, description=summary, epilog=f"example:\n  jumar {name} {example}", **more
        )
        if subject:
            command.add_argument(subject, metavar=subject.upper(), help="the Delivery" if subject == "id" else _PACKAGE)
        command.add_argument("--json", action="store_true", help="print exactly one JSON object on stdout")
        return command

    run = verb("run", "start a Delivery of a workflow", "fix --input task=@bug.md --agent dsh:MODEL", "package")
    run.add_argument("--repo", default=".", metavar="DIR", help="the repository (default: the current folder)")
    run.add_argument("--input", action="append", default=[], metavar="K=V", help="an input; K=@FILE reads a file")
    run.add_argument(
        "--agent",
        action="append",
        default=[],
        metavar="[ROLE[.ROUTE]=]PROVIDER:MODEL",
        help="the agent for every Role, or for one; script:FILE plays scripted replies",
    )
    run.add_argument("--id", help="name the Delivery; the same id and request again is a replay")
    run.add_argument("--engine", choices=("langgraph", "native"), default="langgraph", help="default: langgraph")
    run.add_argument("--base", metavar="REF", help="the commit to start from (default: HEAD)")
    run.add_argument("--copy", action="append", default=[], metavar="GLOB", help="ignored files to bring, such as .env")
    run.add_argument("--in-place", action="store_true", help="work in your own worktree, uncommitted changes included")
    run.add_argument("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID")
    run.add_argument("--work", metavar="ID", help="record the Delivery as an Execution of this Work")

    resume = verb("resume", "carry on after an answer, an interruption or a crash", "ID --recover restart")
    resume.add_argument("--recover", choices=("continue", "restart", "done"), help="rule on work whose end is unknown")
    resume.add_argument("--result", metavar="JSON", help="the step's result, for --recover done")

    answer = verb("answer", "answer a wait or a question; resume then carries on", """ID '{"approved": true}'""")
    answer.add_argument("value", metavar="VALUE", help="JSON, or plain text for a question")
    answer.add_argument("--request", metavar="R", help="which request, when several are open")

    fork = verb("fork", "start a new Delivery just before a step of an earlier one", "ID --from review")
    fork.add_argument("--from", dest="step", required=True, metavar="STEP", help="the first step to run again")
    fork.add_argument("--id", dest="new_id", metavar="NEW", help="name the new Delivery")
    fork.add_argument("--package", metavar="PACKAGE", help="a mended package, in place of the frozen one")
    fork.add_argument("--agent", action="append", default=[], metavar="[ROLE[.ROUTE]=]PROVIDER:MODEL", help="as in run")

    graph = verb("graph", "draw a workflow, or a Delivery with its path", "fix --format dot", None)
    graph.add_argument("subject", metavar="PACKAGE|ID", help="a package, or a Delivery")
    graph.add_argument("--format", choices=("mermaid", "dot"), default="mermaid", help="default: mermaid")

    verb("logs", "read what each attempt was told, did and gave", "ID --step implement", grow=history_arguments.logs)
    verb(
        "diff", "show what a Delivery, a step or an attempt changed", "ID --step implement", grow=history_arguments.diff
    )
    verb("prune", "delete settled Deliveries", "--older-than 30d --dry-run", None, grow=history_arguments.prune)
    serve = verb("serve", "watch and answer Deliveries in a browser", "--port 8000", None)
    serve.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, metavar="N", help="where to listen; 0 for any free port")
    verb("submit", "send Deliveries to a fleet of workers", "fix --batch repos.yaml", None, grow=fleet_arguments.submit)
    verb(
        "worker",
        "run the Deliveries that are sent to a fleet",
        "--address HOST:7233",
        None,
        grow=fleet_arguments.worker,
    )

    verb("status", "show where a Delivery stands", "ID --json")
    verb("cancel", "end a Delivery for good, and wait until it has stopped", "ID")
    verb("list", "list the Deliveries, newest first", "--status waiting", None, grow=history_arguments.listing)
    verb("validate", "check a package, and list all that it freezes", "./my-workflow", "package")
    verb("test", "run a package's cases on scripted replies", "./my-workflow", "package")
    verb("work", "track one goal across Deliveries and other runs", "show ID", None, grow=work_arguments.add_actions)
    verb("doctor", "check git and each Provider, and say how to mend what is missing", "--json", None)
    for name in ("status", "list", "answer", "resume", "cancel"):
        fleet_arguments.connection(verbs.choices[name])
    return parser
