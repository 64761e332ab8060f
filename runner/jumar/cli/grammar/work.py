"""The grammar of `jumar work`."""

import argparse
from typing import Any

from jumar.cli.grammar.fleet import server

_SUBJECTS = {"work": "the Work", "execution": "the Execution, as WORK.NUMBER"}
_GRAPH = "FILE.py:NAME or MODULE:NAME of a StateGraph, a compiled graph, or a function that gives one"
_CHECKPOINTS = "the SQLite file of its checkpointer (default: one in Jumar's home)"


def add_actions(work: argparse.ArgumentParser) -> None:
    actions = work.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str, example: str, subject: str | None = "work") -> argparse.ArgumentParser:
        command = _command(actions, name, summary, f"{name} {example}")
        if subject:
            command.add_argument(subject, metavar=subject.upper(), help=_SUBJECTS[subject])
        return command

    create = action("create", "make a Work", '"Make login work on Safari" --id login', None)
    create.add_argument("objective", metavar="OBJECTIVE", help="what is to be achieved")
    create.add_argument("--id", help="name the Work; the same id and objective again is a replay")
    listing = action("list", "list the Works, newest first", "--state open", None)
    listing.add_argument("--state", choices=("open", "completed", "abandoned"), help="only these")
    show = action("show", "tell the story of a Work, after observing its Executions", "login")
    show.add_argument("--stored", action="store_true", help="ask no provider")
    show.add_argument("--facts", action="store_true", help="print the ledger too")
    close = action("close", "say that a Work is over", 'login --reason "Shipped in 2.4"')
    close.add_argument(
        "--as", dest="state", choices=("completed", "abandoned"), default="completed", help="default: completed"
    )
    reopen = action("reopen", "open a closed Work again", 'login --reason "It broke again"')

    _add_starts(action("start", "start an Execution (for a Delivery: jumar run --work)", "login subprocess -- make"))
    _add_attaches(action("attach", "record an Execution that exists already", "login delivery fix-1a2b3c4d"))

    resume = action("resume", "go on in the same Execution", "login.2 approved", "execution")
    resume.add_argument("value", nargs="?", metavar="VALUE", help="Codex's next prompt, or an interrupt's JSON or text")
    action("observe", "ask an Execution's provider where it stands", "login.2", "execution")
    action("cancel", "stop a Delivery or a subprocess", "login.2", "execution")
    abandon = action("abandon", "give an Execution up for good; this stops nothing", "login.2", "execution")
    for command in (close, reopen, abandon):
        command.add_argument("--reason", metavar="TEXT", help="why")

    link = action("link", "attach a Ref to an Execution", "login.2 ArtifactRef github pull/12", "execution")
    link.add_argument("type", metavar="TYPE", help="SessionRef, WorkflowInstanceRef, RunRef, WorkspaceRef, ArtifactRef")
    link.add_argument("owner", metavar="PROVIDER", help="who owns the thing")
    link.add_argument("native_id", metavar="NATIVE_ID", help="its id there")
    link.add_argument("--uri", help="where it is")
    link.add_argument("--input", action="store_true", help="the Execution used it (default: it made it)")


def _add_starts(start: argparse.ArgumentParser) -> None:
    providers = start.add_subparsers(dest="provider", metavar="PROVIDER", required=True)
    process = _provider(providers, "start", "subprocess", "run a program", "--detach -- make test")
    process.add_argument("argv", nargs="+", metavar="ARG", help="the program and its arguments, after --")
    process.add_argument("--detach", action="store_true", help="return at once, and leave it running")
    codex = _provider(providers, "start", "codex", "start a Codex thread", '"Find the cause" --model MODEL')
    codex.add_argument("prompt", metavar="PROMPT", help="its first prompt")
    codex.add_argument("--model", required=True, help="the model")
    codex.add_argument("--write", action="store_true", help="let it edit the folder, with no rollback")
    for command in (process, codex):
        command.add_argument("--cwd", metavar="DIR", help="the folder to work in (default: the current one)")
    graph = _provider(providers, "start", "langgraph", "start a thread of your own graph", "review.py:graph")
    graph.add_argument("graph", metavar="GRAPH", help=_GRAPH)
    graph.add_argument("--input", metavar="JSON", help="the graph's input (default: {})")
    graph.add_argument("--thread", metavar="ID", help="name the new thread")
    graph.add_argument("--checkpoints", metavar="FILE", help=_CHECKPOINTS)


def _add_attaches(attach: argparse.ArgumentParser) -> None:
    providers = attach.add_subparsers(dest="provider", metavar="PROVIDER", required=True)
    delivery = _provider(providers, "attach", "delivery", "a Delivery in this home", "fix-1a2b3c4d")
    delivery.add_argument("id", metavar="ID", help="the Delivery")
    fleet = _provider(providers, "attach", "fleet", "a Delivery on a fleet", "fix-1a2b3c4d --address HOST:7233")
    fleet.add_argument("id", metavar="ID", help="the Delivery")
    server(fleet)
    process = _provider(providers, "attach", "subprocess", "a process that is running", "4711")
    process.add_argument("pid", type=int, metavar="PID", help="its pid")
    codex = _provider(providers, "attach", "codex", "a Codex thread", "THREAD --codex-home ~/.codex")
    codex.add_argument("thread", metavar="THREAD", help="its id")
    codex.add_argument("--codex-home", required=True, metavar="DIR", help="the CODEX_HOME that has it")
    codex.add_argument("--write", action="store_true", help="let it edit its folder when it is resumed")
    graph = _provider(providers, "attach", "langgraph", "a thread of your own graph", "review.py:graph THREAD")
    graph.add_argument("graph", metavar="GRAPH", help=_GRAPH)
    graph.add_argument("thread", metavar="THREAD", help="its thread_id")
    graph.add_argument("--checkpoints", metavar="FILE", help=_CHECKPOINTS)


def _provider(providers: Any, action: str, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    command = _command(providers, name, summary, f"{action} login {name} {example}")
    command.add_argument("--parent", metavar="EXECUTION", help="the Execution that it replaces, or was forked from")
    return command


def _command(group: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = group.add_parser(
        name, help=summary, description=summary, epilog=f"example:\n  jumar work {example}"
    )
    # With a default, an inner parser would undo a --json that an outer one had seen.
    command.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print exactly one JSON object on stdout"
    )
    return command
