"""From the options of list, logs, diff and prune to what they choose."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jumar.cli.grammar.command import UsageError
from jumar_actors.language import durations
from jumar_actors.language.spelling import hint
from jumar_schemas import address
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter, Timeline, Visit
from jumar_schemas.snapshot import Definition

_ITEM = re.compile(r"\[\d+]")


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


def check_step(arguments: Namespace, delivery: str, definition: Definition) -> None:
    step, attempt = arguments.step, arguments.attempt
    if attempt is not None and (step is None or attempt < 1):
        raise UsageError(f"--attempt counts from 1, and needs --step. See them all with: jumar logs {delivery}")
    known = dict.fromkeys(each.id for workflow in definition.workflows for each in workflow.steps)
    if any(workflow.setup for workflow in definition.workflows):
        known["setup"] = None
    for part in () if step is None else _ITEM.sub("", step).split("/"):
        if part not in known:
            raise Refused("unknown_step", f"{delivery} has no step {part!r}. {hint(part, known)}")


def named(timeline: Timeline, step: str) -> list[Visit]:
    """By id, by name, or by the whole path that the live view shows. `build[2]` is the steps of that item."""
    found = []
    around: dict[str | None, tuple[Visit, str]] = {}
    for visit in timeline.visits:
        parent, above = around.get(visit.parent, (None, ""))
        frames, path = [], visit.step
        if parent and parent.kind == "workflow":
            frame = visit.name.rpartition("/")[0]
            above += frame.removeprefix(parent.name)
            frames = [frame, above, parent.step + frame.removeprefix(parent.name)] if frame != parent.name else []
        if parent:
            path = f"{above}/{visit.step}"
        around.update((attempt.key, (visit, path)) for attempt in visit.attempts)
        if step in (visit.step, visit.name, path, _ITEM.sub("", visit.name), _ITEM.sub("", path), *frames):
            found.append(visit)
    return found


def narrowed(timeline: Timeline, step: str | None, attempt: int | None) -> Iterator[Visit]:
    """The visits of that step, with only that attempt, and all that is part of them."""
    inside: set[str | None] = set()
    chosen = set() if step is None else {visit.key for visit in named(timeline, step)}
    for visit in timeline.visits:
        if step is not None and visit.parent not in inside:
            attempts = tuple(each for each in visit.attempts if attempt in (None, each.number))
            if visit.key not in chosen or (attempt and not attempts):
                continue
            visit = replace(visit, attempts=attempts)
        inside.update(each.key for each in visit.attempts)
        yield visit


def committed(visits: Iterable[Visit]) -> Iterator[str]:
    """The keys of those that changed files. One inside another is left out, since the outer one's changes hold it."""
    outer = None
    for visit in visits:
        if visit.changed_files and not visit.undone and not (outer and address.is_within(visit.key, outer)):
            yield (outer := visit.key)


def no_attempt(timeline: Timeline, step: str, attempt: int) -> Refused:
    numbers = [str(each.number) for visit in named(timeline, step) for each in visit.attempts]
    has = f"It has: {', '.join(numbers if len(numbers) < 12 else [numbers[0], '...', numbers[-1]]) or 'none'}."
    return Refused("unknown_attempt", f"The step {step} of {timeline.delivery} has no attempt {attempt}. {has}")


def check_attempt(arguments: Namespace, delivery: str) -> None:
    if arguments.attempt is not None and (arguments.step is None or arguments.attempt < 1):
        raise UsageError(f"--attempt counts from 1, and needs --step. See them all with: jumar logs {delivery}")
