"""Answers a shell's Tab. It must be quick and change nothing, so it reads admission's store without opening a home."""

import argparse
import json
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from jumar.package.locate import SHIPPED

MAX_IDS = 100
PROVIDERS = ("dsh", "codex", "copilot", "claude", "acp", "script")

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


def _deliveries(prefix: str, **_: Any) -> Offers:
    query = """SELECT delivery, workflow FROM manifests WHERE substr(delivery, 1, ?) = ?
        AND delivery NOT IN (SELECT delivery FROM condemned) ORDER BY position DESC LIMIT ?"""
    return dict(_read(query, len(prefix), prefix, MAX_IDS))


def _steps(parsed_args: argparse.Namespace, **_: Any) -> Offers:
    query = """SELECT content FROM manifests JOIN resources
        ON digest = json_extract(CAST(manifest AS TEXT), '$.snapshot')
        WHERE substr(delivery, 1, length(?1)) = ?1 ORDER BY delivery LIMIT 1"""
    found = _read(query, getattr(parsed_args, "id", None))
    return {step["id"]: step["kind"] for (text,) in found for step in json.loads(text)["workflows"][0]["steps"]}


def _packages(prefix: str, **_: Any) -> Offers:
    shipped = {file.parent.name: "shipped workflow" for file in sorted(SHIPPED.glob("*/workflow.yaml"))}
    return shipped | dict.fromkeys(FilesCompleter(("yaml", "yml"))(prefix), "")


def _agents(prefix: str, **_: Any) -> list[str]:
    before, script, path = prefix.partition("script:")
    if script:
        return [f"{before}{script}{each}" for each in FilesCompleter(("yaml", "yml"))(path)]
    role = prefix[: prefix.rfind("=") + 1]
    return [f"{role}{provider}:" for provider in PROVIDERS]


def _read(query: str, *parameters: object) -> list[Any]:
    if not (home := os.environ.get("JUMAR_HOME")):
        import platformdirs

        home = platformdirs.user_state_dir("jumar")
    address = f"{Path(os.path.expanduser(home), 'admission.db').absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=0.2)) as db:
            return db.execute(query, parameters).fetchall()
    except sqlite3.Error:
        return []


_COMPLETERS: dict[str, Callable[..., object]] = {
    "ID": _deliveries,
    "STEP": _steps,
    "PACKAGE": _packages,
    "PACKAGE|ID": lambda prefix, **_: _deliveries(prefix) | _packages(prefix),
    "PROVIDER:MODEL": _agents,
    "[ROLE[.ROUTE]=]PROVIDER:MODEL": _agents,
    "DIR": DirectoriesCompleter(),
    "FILE": FilesCompleter(),
}
