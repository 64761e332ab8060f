"""Answers a shell's Tab. It must be quick and change nothing, so it opens no home."""

import argparse
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from jumar.config.providers import PROVIDERS
from jumar.package.locate import SHIPPED
from jumar.system.unopened import deliveries_like, steps_of

Offers: TypeAlias = dict[str, str]
"""Each with the words that zsh and fish show beside it."""


def complete(parser: argparse.ArgumentParser) -> None:
    """Prints the offers, and ends the process."""
    _equip(parser)
    argcomplete.autocomplete(parser, always_complete_options=False, exit_method=sys.exit, default_completer=_Nothing())


class _Nothing(argcomplete.completers.BaseCompleter):
    def __call__(self, **_: Any) -> list[str]:
        return []


def _equip(parser: argparse.ArgumentParser) -> None:
    """What is offered for an argument follows from the word that stands for it in the help."""
    if grow := getattr(parser, "grow", None):
        grow()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                _equip(inner)
        elif action.metavar in _COMPLETERS and (action.metavar != "ID" or action.dest in ("id", "ids")):
            vars(action)["completer"] = _COMPLETERS[str(action.metavar)]


def _packages(prefix: str, **_: Any) -> Offers:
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
