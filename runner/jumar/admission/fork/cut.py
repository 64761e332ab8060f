"""Where a Delivery's history is cut: just before a step's latest visit."""

import re
from collections.abc import Sequence

import msgspec

from jumar_actors.language.spelling import hint
from jumar_schemas import address
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import TERMINALS, Definition, Step
from jumar_schemas.wording import either


def before(source: Activation, commits: Sequence[Commit], step: str) -> list[Commit]:
    """A visit counts if it failed, was turned away by `max_visits`, or is the one that the Delivery stands at."""
    outermost = [commit for commit in commits if not commit.frame]
    fork = source.manifest.fork
    first = fork.step if fork else source.definition.workflows[0].steps[0].id
    position = outermost[-1].target if outermost else first
    visits = [*(commit.step for commit in outermost), *(() if position in TERMINALS else (position,))]
    if step not in visits:
        raise _no_visit(source, step, list(dict.fromkeys(visits)))
    number = len(visits) - visits[::-1].index(step)
    return [commit for commit in commits if address.outermost_number(commit.key) < number]


def inherited(commits: Sequence[Commit], was: Definition, now: Definition) -> tuple[Commit, ...]:
    """A sub-workflow's commits only show the path, so they are left out if its index has changed."""
    same = {
        index
        for index, (old, new) in enumerate(zip(was.workflows, now.workflows, strict=False))
        if old.name == new.name
    }
    return tuple(
        msgspec.structs.replace(
            commit, inherited=True, spent=None, savepoint=None if commit.frame else commit.savepoint
        )
        for commit in commits
        if not commit.frame or commit.workflow in same
    )


def enclosing(definition: Definition, name: str) -> list[str]:
    """The outermost steps that have this one as a branch, or somewhere in their sub-workflow."""
    steps = {step.id: step for step in definition.workflows[0].steps}
    parents = {branch: step.id for step in steps.values() for branch in step.branches}
    if name in steps:
        return [parents[name]] if name in parents else []
    found = (parents.get(step.id, step.id) for step in steps.values() if name in _steps_within(definition, step))
    return list(dict.fromkeys(found))


def _steps_within(definition: Definition, caller: Step) -> set[str]:
    reached = [] if caller.workflow is None else [caller.workflow]
    for each in reached:
        called = {step.workflow for step in definition.workflows[each].steps if step.workflow is not None}
        reached += called.difference(reached)
    return {step.id for each in reached for step in definition.workflows[each].steps}


def _no_visit(source: Activation, step: str, visited: list[str]) -> Refused:
    delivery, declared = source.delivery, [each.id for each in source.definition.workflows[0].steps]
    choices = f"It can be forked from: {', '.join(visited)}."
    # `logs` and the live view name an inner step by its path, as in build[2]/test.
    inner = step.rpartition("/")[2]
    if outer := enclosing(source.definition, inner):
        outer = [each for each in outer if each == re.split(r"[\[/]", step)[0]] or outer
        outer = [each for each in outer if each in visited] or outer
        part = "a branch of" if inner in declared else "a step inside"
        fork = either(f"jumar fork {delivery} --from {outer[-1]}", f"system.fork({delivery!r}, {outer[-1]!r})")
        advice = f"Use: {fork}" if outer[-1] in visited else choices
        return Refused("inner_step", f"{step!r} is {part} {outer[-1]!r}, which runs again only as a whole. {advice}")
    if step in declared:
        return Refused("step_not_reached", f"{delivery} has not reached the step {step!r}. {choices}")
    return Refused("unknown_step", f"{delivery} has no step {step!r}. {hint(step, visited)}")
