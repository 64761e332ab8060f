"""How Custody knows a program that may build, and which of them can run again."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from jumar_actors.host.steps import programs, sandboxing, services
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language.rules import command_kinds, databases
from jumar_actors.language.rules.frame import Frame
from jumar_schemas.channels.host_custody import Builder, Recipe
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import CallStep, Command, CommandStep

MAX_RECIPE = 20_000
"""Characters. It is stored again with each change of the output."""


def of_setup(visit: StepContext, number: int, attempt: str, program: programs.Program) -> Builder:
    graph = visit.frame.graph
    command, name = graph.workflow.setup[number - 1], _setup_place(graph, number)
    if command_kinds.makes_what_stays(command, graph.workflow):
        return Builder("setup", name, attempt, is_kept=True)
    builder = Builder(
        "setup",
        name,
        attempt,
        line=_line(visit, program),
        is_build=command_kinds.setup_builds(command),
        is_unseen=command_kinds.builds_unseen(command),
        migrates=databases.migrates(command.line),
    )
    return _repeatable(visit, builder, name, has_network=True)


def of_command(visit: StepContext, frame: Frame, step: CommandStep, program: programs.Program, attempt: str) -> Builder:
    name = _name(program.argv, program.env, program.stdin)
    migrates = databases.migrates(f"{step.id} {program.line}")
    only_prepares = command_kinds.only_builds(step) or command_kinds.only_migrates(step)
    if not only_prepares and command_kinds.only_tests(step):
        return Builder("check", name, attempt, migrates=migrates)
    if not only_prepares and command_kinds.makes_what_stays(step.command, frame.graph.workflow, step.id):
        return Builder("command", name, attempt, is_kept=True)
    builder = Builder(
        "command", name, attempt, line=_line(visit, program), is_build=command_kinds.builds(step), migrates=migrates
    )
    recipe = Recipe(tuple(program.argv), program.stdin, tuple(program.env.items()))
    is_real = step.id not in dict(visit.run.plan.manifest.stand_ins)
    if not (is_real and (only_prepares or command_kinds.may_run_again(step)) and _can_be_stored(visit, recipe)):
        return builder
    has_network = command_kinds.may_have_network(step)
    builder = replace(
        builder,
        kind="setup" if only_prepares and has_network else "command",
        recipe=recipe,
        only_follows=not (only_prepares or command_kinds.prepares(step)),
        is_unseen=command_kinds.builds_unseen(step.command),
    )
    return _repeatable(visit, builder, _step_place(frame, step), has_network=has_network)


def _repeatable(visit: StepContext, builder: Builder, place: str, *, has_network: bool) -> Builder:
    may_be_offline = not has_network or (builder.migrates and not services.declared_databases(visit))
    if may_be_offline and not sandboxing.can_go_offline(visit.run):
        return builder
    return replace(builder, place=place, is_offline=not has_network)


def _line(visit: StepContext, program: programs.Program) -> str:
    line: str = visit.run.environment.redact(program.line)
    return line[: programs.MAX_LINE]


def of_step(attempt: AttemptContext, *, is_check: bool, commands: tuple[Command, ...] = ()) -> Builder:
    frame, step = attempt.visit.frame, attempt.visit.step
    return Builder(
        "check" if is_check else "command",
        _name(frame.graph.index, step.id, frame.item),
        attempt.key,
        is_build=isinstance(step, CallStep) and command_kinds.builds(step),
        migrates=databases.migrates(lines_of(commands)),
    )


def inherited(visit: StepContext) -> tuple[Builder, ...]:
    """A fork takes over the results of its source's steps, but not their ignored files."""
    workspace, root, found = visit.run.plan.manifest.workspace, visit.run.root, []
    for step in root.graph.workflow.steps if workspace and workspace.start and not workspace.isolation else ():
        if step.id == root.position:
            break
        if isinstance(step, CommandStep) and _stands_alone(step) and root.results.get(step.id, {}).get("passed"):
            program = programs.Program(_argv(step.command), step.command.line)
            found.append(of_command(visit, root, step, program, ""))
    return tuple(each for each in found if each.place and (each.is_build or each.kind == "setup"))


def lines_of(commands: Iterable[Command]) -> str:
    return "; ".join(each.line for each in commands)


def name_of(command: Command) -> str:
    """That of a step which has no `env` or `stdin`, if the command has no value to fill in."""
    return _name(_argv(command), {}, "")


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
    return f"{frame.graph.index if _stands_alone(step) else frame.key} {step.id}"


def _stands_alone(step: CommandStep) -> bool:
    return not (step.env or step.stdin) and command_kinds.stands_alone(step.command)


def _argv(command: Command) -> list[str]:
    return list(command.argv) or ["/bin/sh", "-c", command.shell or ""]


def _can_be_stored(visit: StepContext, recipe: Recipe) -> bool:
    text = "\n".join([*recipe.argv, recipe.stdin, *(value for _, value in recipe.env)])
    return len(text) <= MAX_RECIPE and visit.run.environment.redact(text) == text


def _name(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
