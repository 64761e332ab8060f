"""From the options of list, logs, diff and prune to what they choose."""

import os
import re
from argparse import Namespace
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from jumar.cli.grammar.command import UsageError
from jumar_actors.language import durations
from jumar_schemas.history import Filter


def filter_of(arguments: Namespace, more_statuses: tuple[str, ...] = (), **times: Any) -> Filter:
    for option in ("workflow", "repo"):
        # An empty variable in a script must not widen a prune.
        if getattr(arguments, option) == "":
            raise UsageError(f"--{option} is empty. Give it a value, or leave it out.")
    statuses = tuple(status.strip() for given in arguments.status for status in given.split(","))
    repo = arguments.repo and repo_around(arguments.repo)
    return Filter(statuses=statuses + more_statuses, workflow=arguments.workflow, repo=repo, **times)


def repo_around(folder: str) -> str:
    """A repository that is gone is named by the path that it had, and a fleet's by its URL."""
    if re.match(r"[^/]+:", folder) and not os.path.lexists(folder):
        return folder
    path = Path(os.path.realpath(folder))
    above = (path, *path.parents) if os.path.isdir(path) else ()
    return str(next((each for each in above if os.path.lexists(each / ".git")), path))


def moment_of(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    with suppress(ValueError):
        age = 0 if re.fullmatch("0+[dhms]?", text) else durations.parse(text)
        return datetime.now(UTC) - timedelta(seconds=age)
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{option} takes an age such as 12h or 30d, or a date such as 2030-01-31, and not {text!r}."
        ) from None


def check_attempt(arguments: Namespace, delivery: str) -> None:
    if arguments.attempt is not None and (arguments.step is None or arguments.attempt < 1):
        raise UsageError(f"--attempt counts from 1, and needs --step. See them all with: jumar logs {delivery}")
