"""Which isolated changes a `merge` step takes, and what an agent is told of the conflicts that are open."""

import os
from collections.abc import Sequence
from typing import Any

from jumar_actors.language import globs, templates, types
from jumar_actors.language.rules import selection
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.prompt import as_data
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.channels.host_custody import MergeSource
from jumar_schemas.snapshot import MergeStep, ParallelStep, Step
from jumar_schemas.workspace import Change, Scope

MAX_LISTED = 100


def sources(frame: Frame, step: MergeStep, context: templates.Context, path: Sequence[str]) -> list[MergeSource]:
    """In the order in which they are declared. `path` has the frame's steps so far."""
    owners = {name: each for each in frame.graph.workflow.steps if each.isolate for name in (each.id, *each.branches)}
    chosen: Any = list(step.sources)
    if step.select:
        chosen = selection.current(frame, step.select, context)
        if not (chosen := [chosen] if isinstance(chosen, str | dict) else chosen) or not isinstance(chosen, list):
            raise _refused(f"{step.select} selects no branch")
    wanted: set[str] = set()
    for choice in chosen:
        name, item = _item(frame, choice) if isinstance(choice, dict) else (choice, None)
        if not isinstance(name, str) or name not in owners:
            shown = types.to_text(choice)[:200]
            raise _refused(f"{step.select} gives {shown}; the isolated steps and branches are {', '.join(owners)}")
        _check_current(frame, step, owners[name], path)
        parts = _parts(frame, owners[name])
        whole = name == owners[name].id and item is None
        names = [each for each in parts if parts[each]] if whole else [item or name]
        if parts and not (names and parts[names[0]]):
            why = "none of its branches or items succeeded" if whole else "it failed, or was not selected to run"
            raise _refused(f"{name} has nothing to merge: {why}")
        wanted.update(names)
    every = (part for each in dict.fromkeys(owners.values()) for part in _parts(frame, each).items())
    return [MergeSource(name, each.commit, each.base, each.brought) for name, each in every if each and name in wanted]


def _parts(frame: Frame, isolated: Step) -> dict[str, Change | None]:
    """By name. A command that exited non-zero has failed, though its barrier takes that as a result."""
    if isinstance(items := frame.changes.get(isolated.id), list):
        return {f"{isolated.id}/item{number}": change for number, change in enumerate(items, 1)}
    parts: dict[str, Change | None] = {}
    for branch in isolated.branches:
        change, is_command = frame.changes.get(branch), frame.graph.steps[branch].kind.name == "command"
        parts[branch] = change if isinstance(change, Change) and (not is_command or _passed(frame, branch)) else None
    return parts


def _passed(frame: Frame, branch: str) -> bool:
    return bool(frame.results[branch]["passed"])


def _item(frame: Frame, seen: dict[str, Any]) -> tuple[str | None, str | None]:
    """The step and the name of what a text saw as one of `changes`."""
    for step in frame.graph.workflow.steps:
        for name, change in _parts(frame, step).items() if step.isolate else ():
            if change and change.commit == seen.get("commit"):
                return step.id, name
    return None, None


def _check_current(frame: Frame, step: MergeStep, isolated: Step, path: Sequence[str]) -> None:
    if isolated.id in frame.outdated:
        raise _refused(f"the changes of {isolated.id} are stale: its latest visit committed nothing")
    if isolated.id not in frame.results:
        raise _refused(f"{isolated.id} has nothing to merge: it has not run")
    # A step that first ran after the branches, and did not pick them, is judging their work.
    order, latest = list(frame.results), {name: place for place, name in enumerate(path)}
    pickers = _steps_read(isolated.select if isinstance(isolated, ParallelStep) else None)
    for judge in _steps_read(step.select).intersection(order[order.index(isolated.id) + 1 :]) - pickers:
        if judge not in isolated.branches and latest.get(judge, -1) < latest.get(isolated.id, -1):
            raise _refused(f"{step.select} is stale: {isolated.id} has run again since {judge} did")


def _steps_read(expression: str | None) -> set[str]:
    references = templates.references(templates.as_template(expression)) if expression else ()
    return {name for each in references if each.path[0] == "steps" for name in each.path[1:2]}


def _refused(why: str) -> AttemptFailed:
    return AttemptFailed("failure", "invalid_selection", why)


def briefing(conflicts: Sequence[bytes], scope: Scope, in_place: bool) -> str:
    """The part of an agent's prompt that tells of the open conflicts."""
    own, others = _split(conflicts, scope)
    parts = ["# Content: a merge is open, with conflicts"]
    if own:
        parts += [f"Resolve these: {as_data(_listed(own))}", how_to_resolve(in_place), "Do not abort the merge."]
    if others:
        parts.append(f"These are outside your scope, so leave them as they are: {as_data(_listed(others))}")
    return "\n\n".join(parts)


def how_to_resolve(in_place: bool) -> str:
    keep = "touch PATH" if in_place else "git add PATH"
    return (
        "In a text file, keep what both sides meant, and remove every marker line. A file with no markers, such as a "
        f"binary or one that the other side deleted, holds one side's version: change it, delete it, or run `{keep}` "
        "to keep it as it is."
    )


def left_open(conflicts: Sequence[bytes], scope: Scope, in_place: bool) -> str | None:
    """Why an attempt that had to resolve the conflicts in its scope is rejected."""
    own, _ = _split(conflicts, scope)
    return f"These files still have conflicts: {_listed(own)}. {how_to_resolve(in_place)}" if own else None


def _split(conflicts: Sequence[bytes], scope: Scope) -> tuple[list[str], list[str]]:
    """The printable paths within the scope, and those outside it."""
    found: tuple[list[str], list[str]] = ([], [])
    for path in conflicts:
        found[not globs.allows(scope, os.fsdecode(path))].append(path.decode(errors="backslashreplace"))
    return found


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:MAX_LISTED]) + (f" and {len(paths) - MAX_LISTED} more" if paths[MAX_LISTED:] else "")
