from argparse import Namespace
from typing import TYPE_CHECKING

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument, UsageError
from jumar.cli.shared import load_with_warnings, parse_agents, parse_inputs

if TYPE_CHECKING:
    from jumar.system.home import Home

EXAMPLES = (
    "ID --from review",
    'ID --tell "Handle time zones too"',
    "ID --from implement --package ./fixed --agent codex:MODEL",
)
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (
    options.ID,
    Argument("--from", dest="step", metavar="STEP", help="the first step to run again"),
    Argument("--tell", metavar="TEXT", help="a message for its first agent; it goes on from the source's result"),
    options.repeated("--input", "K=V", "a new value for an input; it goes on from the source's result"),
    Argument("--work", metavar="WORK", help="the Work that it belongs to (default: its source's)"),
    Argument("--id", dest="new_id", metavar="NEW", help="name the new Delivery"),
    Argument("--package", metavar="PACKAGE", help="a fixed package, in place of the frozen one"),
    options.repeated("--agent", options.ROLE_AGENT, "another agent, given as in run"),
    options.DETACH,
    options.MAX_PAUSE,
    options.EFFORT,
    options.SANDBOX,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.detaching import drive_or_detach

    if arguments.step is None and arguments.tell is None and not arguments.input:
        raise UsageError("Give --from STEP to run a step again, or --tell or --input to go on from the result.")
    inputs, reference = parse_inputs(arguments.input), None
    workflow = None if arguments.package is None else load_with_warnings(arguments.package)
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")

    async def begin(home: "Home") -> "jumar.Activation":
        nonlocal reference
        source = _find_source(home, arguments.id, arguments.new_id)
        activation = await home.fork(
            source,
            arguments.step,
            tell=arguments.tell,
            inputs=inputs,
            work=arguments.work,
            id=arguments.new_id,
            workflow=workflow,
            agent=agents,
            effort=efforts,
            sandbox=arguments.sandbox,
        )
        reference = (await home.works.references()).get(activation.delivery)
        return activation

    return drive_or_detach(arguments, begin, lambda: reference.execution if reference else None)


def _find_source(home: "Home", prefix: str, new_id: str | None) -> str:
    """In a replay the prefix may fit the fork too, and the source may be gone."""
    known = home.history.find(new_id) if new_id else None
    fork = known.manifest.fork if known else None
    if fork and prefix and fork.source.startswith(prefix) and not home.history.find(prefix):
        return fork.source
    return home.history.resolve(prefix)
