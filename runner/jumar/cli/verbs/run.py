from argparse import Namespace
from contextlib import suppress

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Command
from jumar.cli.shared import load_with_warnings, parse_agents, parse_inputs, with_home

EXAMPLES = (
    'fix --input task="Make the tests pass" --agent dsh:MODEL',
    "fix --input task=@bug.md --agent reviewer=claude:MODEL",
    "./my-workflow --agent script:my-workflow/replies.yaml",
)


def add_arguments(command: Command) -> None:
    command.usage = "jumar run PACKAGE [OPTION]..."
    options.add_package(command)
    options.add_input(command)
    agent = "the agent for every Role, or for one; script:FILE plays scripted replies (default: from jumar.toml)"
    options.add_list(command, "--agent", options.AGENT, agent)
    command.add("--id", metavar="NEW", help="name the Delivery; the same id and request again is a replay")
    options.add_engine(command)
    command.add("--work", metavar="WORK", help="record the Delivery as an Execution of this Work")
    where = command.add_argument_group("where it works")
    command.add("--repo", default=".", metavar="DIR", help="the repository (default: the current folder)", group=where)
    command.add("--base", metavar="REF", help="the commit to start from (default: HEAD)", group=where)
    options.add_list(command, "--copy", "GLOB", "ignored files to bring, such as .env", where)
    in_place = "work in your own worktree, uncommitted changes included"
    command.add("--in-place", action="store_true", help=in_place, group=where)
    command.add("--publish", metavar="BRANCH", help="advance this branch, in place of making jumar/ID", group=where)
    options.add_driving(command)
    options.add_effort(command)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import drive

    workflow, inputs = load_with_warnings(arguments.package), parse_inputs(arguments.input)
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")
    as_typed = {name: getattr(arguments, name) for name in ("repo", "id", "base", "publish", "in_place", "copy")}
    execution = None

    async def admit(system: jumar.System) -> jumar.Activation:
        nonlocal execution
        if arguments.work is not None:
            from jumar.work.records import check_open

            check_open(await system.work.get(arguments.work))
        activation = await system.admit(workflow, inputs=inputs, agent=agents, effort=efforts, **as_typed)
        if arguments.work is not None:
            execution = await system.work.attach(arguments.work, "delivery", {"id": activation.delivery})
        return activation

    code = drive(arguments, admit)
    if attached := execution:
        # The report is out, and the exit code is the Delivery's. If this fails, `work show` records the end later.
        with suppress(jumar.Refused):
            with_home(lambda home, _: home.work.observe(attached.id), arguments)
    return code
