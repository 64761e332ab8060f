"""The parser, with the verbs that need no module of their own."""

import argparse
import os
from collections.abc import Callable
from typing import Any, NoReturn

from jumar.cli.grammar import fleet, history, work
from jumar.cli.grammar.guesses import advice_on_command, advice_on_fleet, advice_on_option


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def __init__(self, grow: Callable[[argparse.ArgumentParser], None] | None = None, **options: Any) -> None:
        """`grow` adds a large grammar when it is needed, so that the other verbs do not pay for it."""
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        self._grow = grow

    def grow(self) -> None:
        if grow := self._grow:
            self._grow = None
            grow(self)

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        """What is left over is refused by the innermost parser, which knows the options that were meant."""
        self.grow()
        parsed, left = super().parse_known_args(*arguments, **options)
        if left:
            if advice := advice_on_fleet(self.prog.removeprefix("jumar "), left):
                raise UsageError(advice)
            advice = advice_on_option(left[0], self._option_string_actions, is_root=isinstance(self, _Root))
            raise UsageError(f"unrecognized arguments: {' '.join(left)}. {advice}See: {self.prog} --help")
        return parsed, left

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See: {self.prog} --help")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            from jumar_actors.language.spelling import hint

            name = next(iter(action.option_strings), "shell" if action.dest == "shell" else "command")
            advice = advice_on_command(value) if action.dest == "verb" else None
            raise UsageError(f"There is no {name} {value!r}. {advice or hint(str(value), action.choices)}")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"jumar {version('jumar')}")
        parser.exit()


_GROUPS = {
    "run a workflow": ("run", "resume", "answer", "cancel", "fork"),
    "see what happened": ("list", "status", "logs", "diff", "graph", "serve"),
    "write a workflow": ("init", "validate", "test", "schema"),
    "many runs": ("work", "submit", "worker"),
    "look after this machine": ("doctor", "prune", "completion"),
}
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
_EXITS = """

exit codes of run, resume and fork:
  0 success   2 refused   4 intervention   6 cancelled   130 interrupted
  1 failure   3 waiting   5 incomplete     7 publication conflict"""
_SUBJECTS = {
    "id": "the Delivery, or a unique prefix of its id",
    "package": "a workflow file, its folder, or a shipped workflow: fix, review, feature",
}
_AGENT = "[ROLE[.ROUTE]=]PROVIDER:MODEL"
_EXAMPLES = {
    "run": (
        'fix --input task="Make the tests pass" --agent dsh:MODEL',
        "fix --input task=@bug.md --agent reviewer=claude:MODEL",
        "./my-workflow --agent script:my-workflow/replies.yaml",
    ),
    "resume": ("ID", "ID --recover restart", """ID --recover done --result '{"passed": false}'"""),
    "answer": ("""ID '{"approved": true}'""", 'ID "Use port 8080" --request R'),
    "fork": ("ID --from review", "ID --from implement --package ./mended --agent codex:MODEL"),
    "graph": ("fix", "ID --format dot | dot -Tsvg > run.svg"),
    "logs": ("ID --follow", "ID --step implement"),
    "diff": ("ID", "ID --step implement"),
    "list": ("", "--status waiting"),
    "status": ("ID", "ID --json"),
    "cancel": ("ID",),
    "prune": ("--older-than 30d --dry-run",),
    "serve": ("", "--port 8000"),
    "submit": ("fix --batch repos.yaml",),
    "worker": ("--address HOST:7233",),
    "init": ("", "workflows/release --agent codex:MODEL"),
    "validate": ("./my-workflow",),
    "test": ("./my-workflow",),
    "schema": ("> my-workflow/workflow.schema.json",),
    "work": ("show ID",),
    "doctor": ("",),
    "completion": (
        "bash >> ~/.bashrc",
        "zsh >> ~/.zshrc",
        "fish > ~/.config/fish/completions/jumar.fish",
    ),
}


class _Root(_Parser):
    def __init__(self) -> None:
        super().__init__(prog="jumar")
        self.summaries: dict[str, str] = {}

    def format_help(self) -> str:
        groups = (
            "\n".join([f"{title}:", *(f"  {name:11} {self.summaries[name]}" for name in names)])
            for title, names in _GROUPS.items()
        )
        return _OVERVIEW.format(groups="\n\n".join(groups), exits=_EXITS)

    def parse_args(self, *arguments: Any, **options: Any) -> Any:
        # The script of `jumar completion` runs us with this set.
        if "_ARGCOMPLETE" in os.environ:
            from jumar.cli.grammar.completion import complete

            complete(self)
        return super().parse_args(*arguments, **options)


def build_parser() -> argparse.ArgumentParser:
    parser = _Root()
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", prog="jumar", parser_class=_Parser)

    def verb(name: str, summary: str, subject: str | None = None, **more: Any) -> argparse.ArgumentParser:
        parser.summaries[name] = summary
        examples = "".join(f"\n  jumar {name} {example}".rstrip() for example in _EXAMPLES[name])
        exits = _EXITS if name in ("run", "resume", "fork") else ""
        command = verbs.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"examples:{examples}{exits}",
            **more,
        )
        if subject:
            command.add_argument(subject, metavar=subject.upper(), help=_SUBJECTS[subject])
        command.add_argument("--json", action="store_true", help="print exactly one JSON object on stdout")
        return command

    _driving_verbs(verb)
    _reading_verbs(verb)
    _writing_verbs(verb)
    verb("work", "track one goal across Deliveries and other runs", grow=work.add_actions)
    verb("submit", "send Deliveries to a fleet of workers", grow=fleet.submit)
    verb("worker", "run the Deliveries that are sent to a fleet", grow=fleet.worker)
    verb("doctor", "check git and each Provider, and say how to mend them")
    verb("prune", "delete settled Deliveries", grow=history.prune)
    completion = verb("completion", "print the script that makes a shell complete these commands")
    completion.add_argument("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish")
    for name in ("status", "list", "answer", "resume", "cancel"):
        fleet.connection(verbs.choices[name])
    return parser


def _driving_verbs(verb: Callable[..., argparse.ArgumentParser]) -> None:
    run = verb("run", "start a Delivery of a workflow", "package", usage="jumar run PACKAGE [OPTION]...")
    run.add_argument("--input", action="append", default=[], metavar="K=V", help="an input; K=@FILE reads a file")
    run.add_argument(
        "--agent",
        action="append",
        default=[],
        metavar=_AGENT,
        help="the agent for every Role, or for one; script:FILE plays scripted replies (default: from jumar.toml)",
    )
    run.add_argument("--id", metavar="NEW", help="name the Delivery; the same id and request again is a replay")
    run.add_argument("--engine", choices=("langgraph", "native"), default="langgraph", help="default: langgraph")
    run.add_argument("--work", metavar="WORK", help="record the Delivery as an Execution of this Work")
    add = run.add_argument_group("where it works").add_argument
    add("--repo", default=".", metavar="DIR", help="the repository (default: the current folder)")
    add("--base", metavar="REF", help="the commit to start from (default: HEAD)")
    add("--copy", action="append", default=[], metavar="GLOB", help="ignored files to bring, such as .env")
    add("--in-place", action="store_true", help="work in your own worktree, uncommitted changes included")
    add("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID")

    resume = verb("resume", "carry on after an answer, an interruption or a crash", "id")
    resume.add_argument("--recover", choices=("continue", "restart", "done"), help="rule on work whose end is unknown")
    resume.add_argument("--result", metavar="JSON", help="the step's result, for --recover done")

    answer = verb("answer", "answer a wait or a question; resume then carries on", "id")
    answer.add_argument("value", metavar="VALUE", help="JSON, or plain text for a question")
    answer.add_argument("--request", metavar="R", help="which request, when several are open")

    verb("cancel", "end a Delivery for good, and wait until it has stopped", "id")

    fork = verb("fork", "start a new Delivery just before a step of an earlier one", "id")
    fork.add_argument("--from", dest="step", required=True, metavar="STEP", help="the first step to run again")
    fork.add_argument("--id", dest="new_id", metavar="NEW", help="name the new Delivery")
    fork.add_argument("--package", metavar="PACKAGE", help="a mended package, in place of the frozen one")
    fork.add_argument("--agent", action="append", default=[], metavar=_AGENT, help="another agent, given as in run")

    for command in (run, resume, fork):
        fleet.max_pause_option(command)
    for command in (run, fork):
        command.add_argument(
            "--effort",
            action="append",
            default=[],
            metavar="[ROLE[.ROUTE]=]LEVEL",
            help="how hard the model thinks: low, medium, high or max (default: the Role's)",
        )


def _reading_verbs(verb: Callable[..., argparse.ArgumentParser]) -> None:
    verb("list", "list the Deliveries, newest first", grow=history.listing)
    verb("status", "show where a Delivery stands, and what to type next", "id")
    verb("logs", "read what each attempt was told, did and gave", "id", grow=history.logs)
    verb("diff", "show what a Delivery, a step or an attempt changed", "id", grow=history.diff)

    graph = verb("graph", "draw a workflow, or a Delivery with its path")
    graph.add_argument("subject", metavar="PACKAGE|ID", help="a package, or a Delivery")
    graph.add_argument("--format", choices=("mermaid", "dot"), default="mermaid", help="default: mermaid")

    serve = verb("serve", "watch and answer Deliveries in a browser")
    serve.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    serve.add_argument(
        "--port", type=int, default=5862, metavar="N", help="where to listen (default: 5862; 0 for any free port)"
    )


def _writing_verbs(verb: Callable[..., argparse.ArgumentParser]) -> None:
    init = verb("init", "write a first package, and a jumar.toml for your agents")
    init.add_argument(
        "folder", nargs="?", default="my-workflow", metavar="DIR", help="where the package goes (default: my-workflow)"
    )
    init.add_argument("--agent", metavar="PROVIDER:MODEL", help="the agent for jumar.toml (default: one that is ready)")
    verb("validate", "check a package, and list all that it freezes", "package")
    verb("test", "run a package's cases on scripted replies", "package")
    verb("schema", "print the JSON Schema of workflow.yaml, for editors")
