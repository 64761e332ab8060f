"""Answers a shell's Tab. It must be quick and change nothing, so it opens no home."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import argcomplete
from argcomplete.completers import ChoicesCompleter, DirectoriesCompleter, FilesCompleter

from jumar.cli.grammar.command import CommandParser
from jumar.cli.grammar.parser import build_parser
from jumar.config.providers import PROVIDERS
from jumar.system.unopened import deliveries_like, steps_of

Offers: TypeAlias = dict[str, str]
"""Each with the words that zsh and fish show beside it."""


def complete() -> None:
    """Prints the offers, and ends the process."""
    _add_completers(parser := build_parser(os.environ.get("COMP_LINE", "").split()))
    nothing = ChoicesCompleter({})
    argcomplete.autocomplete(parser, always_complete_options=False, exit_method=sys.exit, default_completer=nothing)


def _add_completers(command: CommandParser) -> None:
    """What is offered for an argument follows from the word that stands for it in the help."""
    for inner in command.commands.values():
        _add_completers(inner)
    for action in command.arguments:
        if action.metavar in _COMPLETERS and (action.metavar != "ID" or action.dest in ("id", "ids")):
            vars(action)["completer"] = _COMPLETERS[str(action.metavar)]


def _packages(prefix: str, **_: Any) -> Offers:
    from jumar.package.locate import SHIPPED

    shipped = {file.parent.name: "shipped workflow" for file in sorted(SHIPPED.glob("*/workflow.yaml"))}
    return shipped | dict.fromkeys(FilesCompleter(("yaml", "yml"))(prefix), "")


def _agents(prefix: str, **_: Any) -> list[str]:
    before, script, path = prefix.partition("script:")
    if script:
        return [f"{before}{script}{each}" for each in FilesCompleter(("yaml", "yml"))(path)]
    role = prefix[: prefix.rfind("=") + 1]
    return [f"{role}{provider}:" for provider in PROVIDERS]


_COMPLETERS: dict[str, Callable[..., object]] = {
    "ID": lambda prefix, **_: deliveries_like(prefix),
    "STEP": lambda parsed_args, **_: steps_of(getattr(parsed_args, "id", None)),
    "PACKAGE": _packages,
    "PACKAGE|ID": lambda prefix, **_: deliveries_like(prefix) | _packages(prefix),
    "PROVIDER:MODEL": _agents,
    "[ROLE[.ROUTE]=]PROVIDER:MODEL": _agents,
    "DIR": DirectoriesCompleter(),
    "FILE": FilesCompleter(),
}
