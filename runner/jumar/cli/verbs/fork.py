import sys
from argparse import Namespace

import anyio

from jumar.cli.driving import drive
from jumar.cli.text.output import inert, note, paint
from jumar.cli.verbs.run import parse_agents
from jumar.package.check.warnings import warnings
from jumar.package.loader import load_workflow
from jumar.system.home import Home
from jumar_schemas.activation import Activation


def main(arguments: Namespace) -> int:
    workflow = None if arguments.package is None else load_workflow(arguments.package)
    for warning in warnings(workflow.definition) if workflow else ():
        note(f"{paint('warning:', 'yellow', sys.stderr)} {inert(warning)}")
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")

    async def begin(home: Home) -> Activation:
        source = _find_source(home, arguments.id, arguments.new_id)
        return await home.fork(
            source, arguments.step, id=arguments.new_id, workflow=workflow, agent=agents, effort=efforts
        )

    return anyio.run(drive, arguments, begin)


def _find_source(home: Home, prefix: str, new_id: str | None) -> str:
    """In a replay the prefix may fit the fork too, and the source may be gone."""
    known = home.history.find(new_id) if new_id else None
    fork = known.manifest.fork if known else None
    if fork and prefix and fork.source.startswith(prefix) and not home.history.find(prefix):
        return fork.source
    return home.history.resolve(prefix)
