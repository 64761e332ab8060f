from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import load_with_warnings, parse_agents, parse_inputs, parse_labels

if TYPE_CHECKING:
    from jumar.system.home import Home

EXAMPLES = (
    'fix --input task="Make the tests pass" --agent dsh:MODEL',
    "fix --input task=@bug.md --agent reviewer=claude:MODEL",
    "./my-workflow --agent script:my-workflow/replies.yaml",
)
USAGE = "jumar run PACKAGE [OPTION]..."
_AGENT_HELP = "the agent for every Role, or for one; script:FILE plays scripted replies (default: from jumar.toml)"
_WHERE = "where it works"
_IN_PLACE_HELP = "work in your own worktree, uncommitted changes included"
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (
    options.PACKAGE,
    options.INPUT,
    options.repeated("--agent", options.ROLE_AGENT, _AGENT_HELP),
    Argument("--id", metavar="NEW", help="name the Delivery; the same id and request again is a replay"),
    options.repeated("--label", "K=V", "a label, by which jumar list finds it"),
    options.ENGINE,
    Argument("--work", metavar="WORK", help="record the Delivery as an Execution of this Work"),
    Argument("--repo", default=".", metavar="DIR", help="the repository (default: the current folder)", group=_WHERE),
    Argument("--base", metavar="REF", help="the commit to start from (default: HEAD)", group=_WHERE),
    options.repeated("--copy", "GLOB", "ignored files to bring, such as .env", _WHERE),
    options.flag("--in-place", help=_IN_PLACE_HELP, group=_WHERE),
    Argument("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID", group=_WHERE),
    options.DETACH,
    options.MAX_PAUSE,
    options.EFFORT,
    options.SANDBOX,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.detaching import drive_or_detach

    workflow, inputs = load_with_warnings(arguments.package), parse_inputs(arguments.input)
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")
    as_typed = {name: getattr(arguments, name) for name in ("repo", "id", "base", "publish", "in_place", "copy")}
    as_typed["labels"] = parse_labels(arguments.label)
    execution = None

    async def admit(system: "Home") -> jumar.Activation:
        nonlocal execution
        if arguments.work is not None:
            from jumar.work.records import check_open

            check_open(await system.work.get(arguments.work))
        activation = await system.admit(
            workflow, inputs=inputs, agent=agents, effort=efforts, sandbox=arguments.sandbox, **as_typed
        )
        with suppress(jumar.Refused):  # the run does not need it, and the file may be gone by now
            await system.note_package(activation.delivery, arguments.package)
        if arguments.work is not None:
            execution = await system.work.attach(arguments.work, "delivery", {"id": activation.delivery})
        return activation

    return drive_or_detach(arguments, admit, lambda: execution.id if execution else None)
