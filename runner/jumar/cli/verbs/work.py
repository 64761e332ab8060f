from __future__ import annotations

import os
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

from jumar.cli.grammar.command import Argument, CommandParser, UsageError
from jumar.cli.grammar.options import JSON_HELP, flag, server
from jumar.cli.shared import parse_json
from jumar.cli.text.output import inert, note, print_json, show

if TYPE_CHECKING:
    from jumar.work import Execution, WorkCore

EXAMPLES = ("show ID",)
INTERRUPTED = 130
_NOT_OF_THE_REQUEST = ("verb", "action", "json", "work", "provider", "parent")
_WORK = Argument("work", metavar="WORK", help="the Work")
_EXECUTION = Argument("execution", metavar="EXECUTION", help="the Execution, as WORK.NUMBER")
_REASON = Argument("--reason", metavar="TEXT", help="why")
_GRAPH_HELP = "FILE.py:NAME or MODULE:NAME of a StateGraph, a compiled graph, or a function that gives one"
_GRAPH = Argument("graph", metavar="GRAPH", help=_GRAPH_HELP)
_CHECKPOINTS_HELP = "the SQLite file of its checkpointer (default: one in Jumar's home)"
_CHECKPOINTS = Argument("--checkpoints", metavar="FILE", help=_CHECKPOINTS_HELP)


def add_commands(work: CommandParser) -> None:
    add = work.add_commands("action", "ACTION", required=True)

    def action(name: str, summary: str, example: str, *arguments: Argument) -> CommandParser:
        return _command(add, name, summary, f"{name} {example}", *arguments)

    action("create", "make a Work", '"Make login work on Safari" --id login').add(
        Argument("objective", metavar="OBJECTIVE", help="what is to be achieved"),
        Argument("--id", help="name the Work; the same id and objective again is a replay"),
    )
    state = Argument("--state", choices=("open", "completed", "abandoned"), help="only these")
    action("list", "list the Works, newest first", "--state open", state)
    action("show", "tell the story of a Work, after observing its Executions", "login", _WORK).add(
        flag("--stored", help="ask no provider"), flag("--facts", help="print the ledger too")
    )
    how = Argument(
        "--as", dest="state", choices=("completed", "abandoned"), default="completed", help="default: completed"
    )
    action("close", "say that a Work is over", 'login --reason "Shipped in 2.4"', _WORK, how, _REASON)
    action("reopen", "open a closed Work again", 'login --reason "It broke again"', _WORK, _REASON)
    start = action("start", "start an Execution (for a Delivery: jumar run --work)", "login subprocess -- make", _WORK)
    _add_starts(_providers_of(start, "start"))
    attach = action("attach", "record an Execution that exists already", "login delivery fix-1a2b3c4d", _WORK)
    _add_attaches(_providers_of(attach, "attach"))
    value = Argument("value", nargs="?", metavar="VALUE", help="Codex's next prompt, or an interrupt's JSON or text")
    action("resume", "go on in the same Execution", "login.2 approved", _EXECUTION, value)
    action("observe", "ask an Execution's provider where it stands", "login.2", _EXECUTION)
    action("cancel", "stop a Delivery or a subprocess", "login.2", _EXECUTION)
    action("abandon", "give an Execution up for good; this stops nothing", "login.2", _EXECUTION, _REASON)
    action("link", "attach a Ref to an Execution", "login.2 ArtifactRef github pull/12", _EXECUTION).add(
        Argument("type", metavar="TYPE", help="SessionRef, WorkflowInstanceRef, RunRef, WorkspaceRef, ArtifactRef"),
        Argument("owner", metavar="PROVIDER", help="who owns the thing"),
        Argument("native_id", metavar="NATIVE_ID", help="its id there"),
        Argument("--uri", help="where it is"),
        flag("--input", help="the Execution used it (default: it made it)"),
    )


def _add_starts(provider: Callable[..., CommandParser]) -> None:
    cwd = Argument("--cwd", metavar="DIR", help="the folder to work in (default: the current one)")
    argv = Argument("argv", nargs="+", metavar="ARG", help="the program and its arguments, after --")
    detach = flag("--detach", help="return at once, and leave it running")
    provider("subprocess", "run a program", "--detach -- make test").add(argv, detach, cwd)
    provider("codex", "start a Codex thread", '"Find the cause" --model MODEL').add(
        Argument("prompt", metavar="PROMPT", help="its first prompt"),
        Argument("--model", required=True, help="the model"),
        flag("--write", help="let it edit the folder, with no rollback"),
        cwd,
    )
    input = Argument("--input", metavar="JSON", help="the graph's input (default: {})")
    thread = Argument("--thread", metavar="ID", help="name the new thread")
    provider("langgraph", "start a thread of your own graph", "review.py:graph").add(
        _GRAPH, input, thread, _CHECKPOINTS
    )


def _add_attaches(provider: Callable[..., CommandParser]) -> None:
    id = Argument("id", metavar="ID", help="the Delivery")
    provider("delivery", "a Delivery in this home", "fix-1a2b3c4d").add(id)
    provider("fleet", "a Delivery on a fleet", "fix-1a2b3c4d --address HOST:7233").add(id, *server())
    pid = Argument("pid", type=int, metavar="PID", help="its pid")
    provider("subprocess", "a process that is running", "4711").add(pid)
    provider("codex", "a Codex thread", "THREAD --codex-home ~/.codex").add(
        Argument("thread", metavar="THREAD", help="its id"),
        Argument("--codex-home", required=True, metavar="DIR", help="the CODEX_HOME that has it"),
        flag("--write", help="let it edit its folder when it is resumed"),
    )
    thread = Argument("thread", metavar="THREAD", help="its thread_id")
    provider("langgraph", "a thread of your own graph", "review.py:graph THREAD").add(_GRAPH, thread, _CHECKPOINTS)


def _providers_of(command: CommandParser, action: str) -> Callable[..., CommandParser]:
    """Gives the function that adds a provider to that action."""
    add = command.add_commands("provider", "PROVIDER", required=True)
    parent = Argument("--parent", metavar="EXECUTION", help="the Execution that it replaces, or was forked from")
    return lambda name, summary, example: _command(add, name, summary, f"{action} login {name} {example}", parent)


def _command(
    add: Callable[..., CommandParser], name: str, summary: str, example: str, *arguments: Argument
) -> CommandParser:
    command = add(name, help=summary, description=summary, epilog=f"example:\n  jumar work {example}")
    # With a default, an inner parser would undo a --json that an outer one had seen.
    command.add(Argument("--json", action="store_true", default=SUPPRESS, help=JSON_HELP), *arguments)
    return command


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import Signals, opened, run_with_signals, unless_signalled

    async def run(signals: Signals) -> dict[str, Any] | None:
        async with opened() as home:
            return await unless_signalled(signals, lambda: _act(home.work, arguments))

    with _stdout_to_stderr():
        result = run_with_signals(run)
    if result is None:
        work = getattr(arguments, "work", None) or getattr(arguments, "execution", "").partition(".")[0]
        message = f"Interrupted. See where it stands: jumar work {f'show {work}' if work else 'list'}"
        if arguments.json:
            print_json({"error": {"code": "interrupted", "message": message}})
        note(message)
        return INTERRUPTED
    print_json(result) if arguments.json else show(_text(result, arguments))
    return 0


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """A user's graph runs in this process, and what it or its children print must not land in the JSON."""
    kept = os.dup(1)
    try:
        with suppress(OSError):
            os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


async def _act(core: WorkCore, arguments: Namespace) -> dict[str, Any]:
    """Gives what --json prints."""
    match arguments.action:
        case "create":
            return {"work": await core.create(arguments.objective, id=arguments.id)}
        case "list":
            return {"works": await core.list(arguments.state)}
        case "show":
            executions = await core.executions(id := arguments.work, observe=not arguments.stored)
            return {"work": await core.get(id), "executions": executions, "facts": await core.facts(id)}
        case "close":
            work = await core.close(arguments.work, arguments.state, reason=arguments.reason)
            if active := [each.id for each in await core.executions(work.id) if each.projection.phase == "active"]:
                note(f"note: closing stops nothing. Active when last seen: {', '.join(active)}")
            return {"work": work}
        case "reopen":
            return {"work": await core.reopen(arguments.work, reason=arguments.reason)}
    return {"execution": await _act_on_execution(core, arguments)}


async def _act_on_execution(core: WorkCore, arguments: Namespace) -> Execution:
    from jumar.work import Ref

    match arguments.action:
        case "start":
            request = _request(arguments)
            if "input" in request:
                request["input"] = parse_json("--input", request["input"])
            return await core.start(
                arguments.work, arguments.provider, request, parent=arguments.parent, on_output=_relay
            )
        case "attach":
            return await core.attach(arguments.work, arguments.provider, _request(arguments), parent=arguments.parent)
        case "resume":
            return await core.resume(arguments.execution, await _resume_request(core, arguments), on_output=_relay)
        case "observe":
            return await core.observe(arguments.execution)
        case "cancel":
            return await core.cancel(arguments.execution)
        case "abandon":
            return await core.abandon(arguments.execution, reason=arguments.reason)
    refs = [Ref(arguments.type, arguments.owner, arguments.native_id, arguments.uri)]
    return await core.link(arguments.execution, **{"inputs" if arguments.input else "outputs": refs})


async def _resume_request(core: WorkCore, arguments: Namespace) -> dict[str, Any]:
    if (await core.execution(arguments.execution)).provider == "codex":
        if arguments.value is None:
            raise UsageError(f'A Codex thread goes on with a prompt: jumar work resume {arguments.execution} "PROMPT"')
        return {"prompt": arguments.value}
    try:
        return {} if arguments.value is None else {"value": parse_json("VALUE", arguments.value)}
    except UsageError:
        return {"value": arguments.value}


def _request(arguments: Namespace) -> dict[str, Any]:
    """A provider's options are spelled as its request's keys."""
    return {
        name: value for name, value in vars(arguments).items() if name not in _NOT_OF_THE_REQUEST and value is not None
    }


def _relay(text: str) -> None:
    note(inert(text), end="")


def _text(result: dict[str, Any], arguments: Namespace) -> str:
    from jumar.cli.text import work_story

    match result:
        case {"execution": execution}:
            return work_story.standing(execution)
        case {"works": []} if arguments.state:
            return f"No Work is {arguments.state}."
        case {"works": works}:
            return work_story.table(works) if works else 'No Works yet. Make one: jumar work create "GOAL"'
        case {"facts": facts}:
            story = work_story.story(**result)
            return f"{story}\n\n{work_story.ledger(facts)}" if arguments.facts else story
    return work_story.heading(result["work"])
