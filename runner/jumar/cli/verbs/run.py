from argparse import Namespace
from pathlib import Path

import anyio

from jumar.admission.inputs import Written
from jumar.cli.arguments import UsageError
from jumar.cli.driving import drive
from jumar.package.loader import load_workflow
from jumar.package.text import read_text
from jumar.system import System
from jumar_schemas.activation import Activation


def main(arguments: Namespace) -> int:
    workflow = load_workflow(arguments.package)
    inputs, agents = _inputs(arguments.input), _agents(arguments.agent)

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
        )

    return anyio.run(drive, arguments.id, arguments.engine, arguments.json, admit)


def _inputs(given: list[str]) -> dict[str, Written]:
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


def _agents(given: list[str]) -> dict[str, str]:
    agents: dict[str, str] = {}
    for item in given:
        # A model's name or a script's path may hold a "=" too.
        selector, _, agent = item.partition("=") if "=" in item.partition(":")[0] else ("*", "", item)
        if agents.setdefault(selector, agent) != agent:
            raise UsageError(f"--agent binds {'every Role' if selector == '*' else selector} twice.")
    return agents
