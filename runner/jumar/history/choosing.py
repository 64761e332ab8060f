"""Which visits and attempts a step's name, an attempt's number or a key stands for. Pure."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from jumar_actors.language.spelling import hint
from jumar_schemas import address
from jumar_schemas.errors import Refused
from jumar_schemas.history import Timeline, Visit
from jumar_schemas.snapshot import Definition

_ITEM = re.compile(r"\[\d+]")


def check(delivery: str, definition: Definition, step: str | None, attempt: int | None, key: str | None) -> None:
    if attempt is not None and (step is None or not isinstance(attempt, int) or attempt < 1):
        raise Refused("invalid_argument", "`attempt` counts from 1, and needs `step`.")
    if key is not None and step is not None:
        raise Refused("invalid_argument", "Give `step` or `key`, and not both.")
    known = dict.fromkeys(each.id for workflow in definition.workflows for each in workflow.steps)
    if any(workflow.setup for workflow in definition.workflows):
        known["setup"] = None
    for part in () if step is None else _ITEM.sub("", str(step)).split("/"):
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
