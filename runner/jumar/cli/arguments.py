"""The command line's grammar. It imports nothing heavy, so that `--help` is immediate."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from jumar.cli import work_arguments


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

    verb("status", "show where a Delivery stands", "ID --json")
    verb("cancel", "end a Delivery for good, and wait until it has stopped", "ID")
    listing = verb("list", "list the Deliveries, newest first", "--json", None)
    listing.add_argument(
        "--limit", type=int, default=100, metavar="N", help="at most so many (default: 100; 0 for all)"
    )
    verb("validate", "check a package, and list all that it freezes", "./my-workflow", "package")
    verb("test", "run a package's cases on scripted replies", "./my-workflow", "package")
    verb("work", "track one goal across Deliveries and other runs", "show ID", None, grow=work_arguments.add_actions)
    verb("doctor", "check git and each Provider, and say how to mend what is missing", "--json", None)
    return parser
