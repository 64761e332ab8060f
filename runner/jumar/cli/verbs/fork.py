from argparse import Namespace
from typing import TYPE_CHECKING

import jumar
from jumar.cli.grammar import options
from jumar.cli.grammar.command import Argument
from jumar.cli.shared import load_with_warnings, parse_agents

if TYPE_CHECKING:
    from jumar.system.home import Home

EXAMPLES = ("ID --from review", "ID --from implement --package ./fixed --agent codex:MODEL")
MORE_HELP = options.EXIT_CODES
ARGUMENTS = (
    options.ID,
    Argument("--from", dest="step", required=True, metavar="STEP", help="the first step to run again"),
    Argument("--id", dest="new_id", metavar="NEW", help="name the new Delivery"),
    Argument("--package", metavar="PACKAGE", help="a fixed package, in place of the frozen one"),
    options.repeated("--agent", options.ROLE_AGENT, "another agent, given as in run"),
    options.MAX_PAUSE,
    options.EFFORT,
)


def main(arguments: Namespace) -> int:
    from jumar.cli.driving import drive

    workflow = None if arguments.package is None else load_with_warnings(arguments.package)
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")

    async def begin(home: "Home") -> "jumar.Activation":
        source = _find_source(home, arguments.id, arguments.new_id)
        return await home.fork(
            source, arguments.step, id=arguments.new_id, workflow=workflow, agent=agents, effort=efforts
        )

    return drive(arguments, begin)


def _find_source(home: "Home", prefix: str, new_id: str | None) -> str:
    """In a replay the prefix may fit the fork too, and the source may be gone."""
    known = home.history.find(new_id) if new_id else None
    fork = known.manifest.fork if known else None
    if fork and prefix and fork.source.startswith(prefix) and not home.history.find(prefix):
        return fork.source
    return home.history.resolve(prefix)
