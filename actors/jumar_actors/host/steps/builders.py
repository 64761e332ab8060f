"""How Custody knows a program that may build, and which of them can run again."""

import hashlib
from collections.abc import Iterator

from jumar_actors.host.steps import programs, sandboxing
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language.rules import command_kinds
from jumar_actors.language.rules.frame import Frame
from jumar_schemas.channels.host_custody import Builder, Recipe
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import Command, CommandStep

MAX_RECIPE = 20_000
"""Characters. It is stored again with each change of the output."""


def of_setup(frame: Frame, number: int, attempt: str, program: programs.Program) -> Builder:
    command, name = frame.graph.workflow.setup[number - 1], _setup_place(frame.graph, number)
    if command_kinds.makes_what_stays(command):
        return Builder("setup", name, attempt, is_kept=True)
    is_unseen, migrates = command_kinds.builds_unseen(command), command_kinds.migrates(program.line)
    return Builder("setup", name, attempt, name, is_unseen=is_unseen, migrates=migrates)


def of_command(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Builder:
    run, key = attempt.visit.run, attempt.key
    name, migrates = _name(program.argv, program.env, program.stdin), command_kinds.migrates(program.line)
    recipe = Recipe(tuple(program.argv), program.line, program.stdin, tuple(program.env.items()))
    place = _step_place(attempt.visit.frame, step)
    if step.id in dict(run.plan.manifest.stand_ins) or not _can_be_stored(attempt, recipe):
        place = ""
    is_unseen = command_kinds.builds_unseen(step.command)
    if place and (command_kinds.only_builds(step) or command_kinds.only_migrates(step)):
        return Builder("setup", name, key, place, recipe, is_unseen, migrates=migrates)
    if command_kinds.only_tests(step):
        return Builder("check", name, key, migrates=migrates)
    if command_kinds.makes_what_stays(step.command, step.id):
        return Builder("command", name, key, is_kept=True)
    if place and command_kinds.seems_to_build(step) and sandboxing.can_go_offline(run):
        return Builder("command", name, key, place, recipe, is_unseen, migrates=migrates)
    return Builder("command", name, key, migrates=migrates)


def of_step(attempt: AttemptContext, *, is_check: bool, commands: tuple[Command, ...] = ()) -> Builder:
    frame = attempt.visit.frame
    name = _name(frame.graph.index, attempt.visit.step.id, frame.item)
    migrates = command_kinds.migrates("; ".join(each.shell or " ".join(each.argv) for each in commands))
    return Builder("check" if is_check else "command", name, attempt.key, migrates=migrates)


def name_of(command: Command) -> str:
    """That of a step which has no `env` or `stdin`, if the command has no value to fill in."""
    return _name(list(command.argv) or ["/bin/sh", "-c", command.shell], {}, "")


def places(visit: StepContext) -> dict[str, tuple[Frame, Command]]:
    """In order, the commands that are declared before this step. One further down will run by itself."""
    found = {}
    for frame in (level.frame for level in visit.run.surroundings.levels(visit.frame)):
        for number, command in enumerate(frame.graph.workflow.setup, 1):
            found[_setup_place(frame.graph, number)] = frame, command
        for step in frame.graph.workflow.steps:
            if step.id == frame.position:
                break
            if isinstance(step, CommandStep):
                found[_step_place(frame, step)] = frame, step.command
            elif step.workflow is not None:
                found |= {place: (frame, command) for place, command in _of_ended(visit, step.workflow)}
    return found


def _of_ended(visit: StepContext, index: int) -> Iterator[tuple[str, Command]]:
    """The commands of a sub-workflow that can run without it."""
    if (graph := visit.run.plan.graphs[index]).workflow.env:
        return
    for number, command in enumerate(graph.workflow.setup, 1):
        if command_kinds.stands_alone(command):
            yield _setup_place(graph, number), command
    for step in graph.workflow.steps:
        if isinstance(step, CommandStep):
            yield f"{graph.index} {step.id}", step.command
        elif step.workflow is not None:
            yield from _of_ended(visit, step.workflow)


def _setup_place(graph: Graph, number: int) -> str:
    return f"setup {graph.index}.{number}"


def _step_place(frame: Frame, step: CommandStep) -> str:
    stands_alone = not (step.env or step.stdin) and command_kinds.stands_alone(step.command)
    return f"{frame.graph.index if stands_alone else frame.key} {step.id}"


def _can_be_stored(attempt: AttemptContext, recipe: Recipe) -> bool:
    text = "\n".join([*recipe.argv, recipe.stdin, *(value for _, value in recipe.env)])
    return len(text) <= MAX_RECIPE and attempt.visit.run.environment.redact(text) == text


def _name(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
