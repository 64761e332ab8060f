import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from jumar.cli.driving import drive
from jumar.cli.grammar.parser import UsageError
from jumar.cli.text.output import inert, note, paint
from jumar.factory.wiring import open_home
from jumar.package.check.warnings import warnings
from jumar.package.given import Written
from jumar.package.loader import load_workflow
from jumar.system.public import System
from jumar_actors.system.text import read_text
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused


def main(arguments: Namespace) -> int:
    workflow = load_workflow(arguments.package)
    for warning in warnings(workflow.definition):
        note(f"{paint('warning:', 'yellow', sys.stderr)} {inert(warning)}")
    inputs, agents = parse_inputs(arguments.input), parse_agents(arguments.agent)
    efforts = parse_agents(arguments.effort, "--effort")

    async def admit(system: System) -> Activation:
        return await system.admit(
            workflow,
            inputs=inputs,
            repo=arguments.repo,
            agent=agents,
            id=arguments.id,
            base=arguments.base,
            publish=arguments.publish,
            in_place=arguments.in_place,
            copy=arguments.copy,
            effort=efforts,
        )

    if arguments.work is None:
        return anyio.run(drive, arguments, admit)
    return anyio.run(_drive_for_work, arguments, admit)


async def _drive_for_work(arguments: Namespace, admit: Callable[[System], Awaitable[Activation]]) -> int:
    from jumar.work.records import check_open

    execution = ""

    async def admit_and_attach(system: System) -> Activation:
        nonlocal execution
        check_open(await system.work.get(arguments.work))
        activation = await admit(system)
        execution = (await system.work.attach(arguments.work, "delivery", {"id": activation.delivery})).id
        return activation

    code = await drive(arguments, admit_and_attach)
    # The report is out, and the exit code is the Delivery's. What cannot be recorded now, the next look records.
    with suppress(Refused):
        async with open_home() as home:
            await home.work.observe(execution)
    return code


def parse_inputs(given: list[str]) -> dict[str, Written]:
    inputs = {}
    for item in given:
        name, equals, text = item.partition("=")
        if not equals:
            raise UsageError(f"--input {item} has no value. Write --input NAME=VALUE, or NAME=@FILE")
        if name in inputs:
            raise UsageError(f"--input {name} is given twice.")
        if text.startswith("@"):
            text = text[1:] if text.startswith("@@") else read_text(Path(text[1:]).expanduser())
        inputs[name] = Written(text)
    return inputs


def parse_agents(given: list[str], option: str = "--agent") -> dict[str, str]:
    agents: dict[str, str] = {}
    for item in given:
        # A model's name or a script's path may hold a "=" too.
        selector, _, agent = item.partition("=") if "=" in item.partition(":")[0] else ("*", "", item)
        if agents.setdefault(selector, agent) != agent:
            raise UsageError(f"{option} binds {'every Role' if selector == '*' else selector} twice.")
    return agents
