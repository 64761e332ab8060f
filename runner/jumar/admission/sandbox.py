"""Checks that a new Delivery can have the sandbox that it is to run in."""

from collections.abc import Iterable
from pathlib import Path

from jumar.config.sandbox import MEANINGS
from jumar_actors.providers import catalog
from jumar_actors.system.sandbox import landlock
from jumar_schemas.activation import Agent, Binding
from jumar_schemas.snapshot import CommandStep, Definition
from jumar_schemas.wording import either
from jumar_schemas.workspace import Sandbox


def ways_on(settings: Path) -> str:
    return either(
        "Run with --sandbox agent to rely on each agent's own, or with --sandbox off in a container or virtual "
        f"machine. To keep the choice, set mode under [sandbox] in {settings}",
        f'Under [sandbox] in {settings}, set mode to "agent" to rely on each agent\'s own, or to "off" in a container '
        "or virtual machine.",
    )


def check_sandbox(
    sandbox: Sandbox,
    definition: Definition,
    bindings: Iterable[Binding],
    stand_ins: Iterable[tuple[str, Agent]],
    settings: Path,
) -> list[str]:
    """The notice that says its mode, if anything of this Delivery runs in it. Raises `Refused`."""
    steps, skipped = (step for workflow in definition.workflows for step in workflow.steps), dict(stand_ins)
    has_commands = any(isinstance(step, CommandStep) and step.sandbox and step.id not in skipped for step in steps)
    if not has_commands and not any(binding.agent.provider in catalog.PROGRAMS for binding in bindings):
        return []
    if sandbox.mode == "jumar":
        landlock.require(ways_on(settings))
    return [f"Sandbox: {sandbox.mode} ({MEANINGS[sandbox.mode]})."]
