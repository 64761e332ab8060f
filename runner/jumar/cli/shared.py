"""What several verbs do. Their modules import this, so it too imports anything slow inside its functions."""

import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import jumar
from jumar.cli.grammar.command import UsageError
from jumar.cli.text.output import inert, note, paint

if TYPE_CHECKING:
    from jumar.system.home import Home

T = TypeVar("T")


def with_home(action: Callable[["Home", Namespace], Awaitable[T]], arguments: Namespace, **options: Any) -> T:
    """Opens the home with those options, runs the action, and closes the home."""
    import anyio

    from jumar.factory.wiring import open_home

    async def run() -> T:
        async with open_home(**options) as home:
            return await action(home, arguments)

    return anyio.run(run)


def load_with_warnings(package: str) -> "jumar.Snapshot":
    from jumar.package.check.warnings import warnings

    workflow = jumar.load_workflow(package)
    for warning in (*workflow.warnings, *warnings(workflow.definition)):
        note(f"{paint('warning:', 'yellow', sys.stderr)} {inert(warning)}")
    return workflow


def parse_json(option: str, text: str) -> Any:
    from jumar_actors.language import types

    try:
        return types.parse(text)
    except ValueError as error:
        raise UsageError(f"{option} is not JSON: {error}") from None


def parse_inputs(given: list[str]) -> dict[str, Any]:
    from jumar.package.given import Written
    from jumar_actors.system.text import read_text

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


def parse_labels(given: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for item in given:
        key, equals, value = item.partition("=")
        if not equals:
            raise UsageError(f"--label {item} has no value. Write --label KEY=VALUE")
        if not item.isprintable():
            raise UsageError("--label takes one line of text.")
        if labels.setdefault(key, value) != value:
            raise UsageError(f"--label {key} is given twice.")
    return labels


def parse_agents(given: list[str], option: str = "--agent") -> dict[str, str]:
    agents: dict[str, str] = {}
    for item in given:
        # A model's name or a script's path may hold a "=" too.
        selector, _, agent = item.partition("=") if "=" in item.partition(":")[0] else ("*", "", item)
        if agents.setdefault(selector, agent) != agent:
            raise UsageError(f"{option} binds {'every Role' if selector == '*' else selector} twice.")
    return agents
