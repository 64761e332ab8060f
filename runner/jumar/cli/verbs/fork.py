import sys
from argparse import Namespace

import anyio

from jumar.cli.driving import drive
from jumar.cli.text.output import inert, note, paint
from jumar.cli.verbs.run import parse_agents
from jumar.config import Config
from jumar.factory import assemble
from jumar.package.loader import load_workflow
from jumar.package.warnings import warnings
from jumar.system import System
from jumar_schemas.activation import Activation


def main(arguments: Namespace) -> int:
    workflow = None if arguments.package is None else load_workflow(arguments.package)
    for warning in warnings(workflow.definition) if workflow else ():
        note(f"{paint('warning:', 'yellow', sys.stderr)} {inert(warning)}")
    agents, efforts = parse_agents(arguments.agent), parse_agents(arguments.effort, "--effort")
    source, like = anyio.run(_find_source, arguments.id, arguments.new_id)

    async def begin(system: System) -> Activation:
        return await system.fork(
            source, arguments.step, id=arguments.new_id, workflow=workflow, agent=agents, effort=efforts
        )

    return anyio.run(drive, like, arguments, begin)


async def _find_source(prefix: str, new_id: str | None) -> tuple[str, str]:
    """Also a Delivery with the engine to open. In a replay the prefix may fit the fork too, and the source be gone."""
    async with assemble(Config(), {}) as assembly:
        records = assembly.admission.records
        known = records.find(new_id) if new_id else None
        fork = known.manifest.fork if known else None
        if known and fork and prefix and fork.source.startswith(prefix) and not records.find(prefix):
            return fork.source, known.delivery
        source = assembly.operator.resolve(prefix)
        return source, known.delivery if known else source
