"""Choices among what is declared: a route, a set of branches, the items to run, and what a barrier makes of them."""

from typing import Any

from jumar_actors.language import globs, templates, types
from jumar_actors.language.rules.decide import typed
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.lifecycle import handoff_problems
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import Routing
from jumar_schemas.snapshot import AgentStep, Join, ParallelStep, Step, Workflow, WorkflowStep
from jumar_schemas.workspace import Scope

MAX_ITEMS = 10_000


def route(frame: Frame, step: AgentStep, attempt: str, context: templates.Context) -> Routing:
    name, ground = step.routes[0], "the first route"
    if step.route == "escalate":
        visits = frame.visits[step.id]
        name, ground = step.routes[min(visits, len(step.routes) - 1)], f"escalation, at visit {visits + 1}"
    elif step.route and (chosen := current(frame, step.route, context)) is not None:
        if chosen not in step.routes:
            raise _bad_selection(f"{step.route} is {types.to_text(chosen)}; the routes are {', '.join(step.routes)}")
        name, ground = chosen, f"chosen by {step.route}"
    session = frame.sessions.get((step.role, name), frame.visit) if step.session == "keep" else attempt
    return Routing(step.id, step.role, name, ground, session)


def branches(frame: Frame, step: ParallelStep, context: templates.Context) -> list[str]:
    if step.select is None:
        return list(step.branches)
    chosen = current(frame, step.select, context)
    chosen = [chosen] if isinstance(chosen, str) else chosen
    if not chosen:
        raise _bad_selection(f"{step.select} selects no branch")
    if not isinstance(chosen, list) or any(branch not in step.branches for branch in chosen):
        raise _bad_selection(f"{step.select} is {types.to_text(chosen)}; the branches are {', '.join(step.branches)}")
    return [branch for branch in step.branches if branch in chosen]


def joined(join: Join, results: list[Any]) -> bool:
    if join.kind == "collect":
        return True
    wanted = types.from_text(join.wanted)
    matches = [all(types.same(result.get(name), value) for name, value in wanted.items()) for result in results]
    return any(matches) if join.kind == "any" else bool(matches) and all(matches)


def items(frame: Frame, each: str, context: templates.Context) -> list[Any]:
    found = current(frame, each, context)
    if not isinstance(found, list):
        raise _bad_selection(f"{each} holds no array")
    if len(found) > MAX_ITEMS:
        raise _bad_selection(f"{each} has more than the limit of {MAX_ITEMS:,} items")
    return found


def inputs_for(step: WorkflowStep, workflow: Workflow, context: templates.Context) -> dict[str, Any]:
    schema = types.from_text(workflow.inputs)
    inputs: dict[str, Any] = types.from_text(workflow.defaults)
    for name, text in step.inputs:
        with rendering(f"The input {name}"):
            value = typed(text, schema["properties"][name] if name in schema.get("required", ()) else None, context)
        if value is not None:
            inputs[name] = value
    if why := types.problem(workflow.inputs, inputs):
        raise AttemptFailed("failure", "invalid_input", f"the inputs of {workflow.name} are wrong: {why}")
    if refused := " ".join(handoff_problems(workflow, inputs)):
        raise AttemptFailed("failure", "handoff_refused", refused)
    return inputs


def scope(frame: Frame, step: Step) -> Scope:
    """An agent has what both its Role and its step allow."""
    if not (step.role or step.write):
        return ()
    lists = [frame.graph.roles[step.role].write] if step.role else []
    if step.write is not None:
        lists.append(step.write)
    if not all(lists):
        return ()
    resolved = tuple([_resolve_globs(patterns, frame) for patterns in lists])
    return resolved if all(resolved) else ()


def is_narrowed_later(step: Step) -> bool:
    """Whether its `write` depends on more than the inputs."""
    patterns = (pattern for pattern in step.write or () if "{" in pattern)
    return any(each.path[0] != "inputs" for pattern in patterns for each in templates.references(pattern))


def also_writes(frame: Frame, step: Step) -> bool:
    """Whether an agent needs to write even with no scope. Some agents settle that once, when a session starts."""
    if not isinstance(step, AgentStep):
        return False
    if step.produces or not frame.graph.keeping:
        return bool(step.produces)
    kept = (other for other in frame.graph.keeping if other.role == step.role)
    may_write = bool(frame.graph.roles[step.role].write)
    return any(other.produces or (may_write and other.write != ()) for other in kept)


def _resolve_globs(patterns: tuple[str, ...], frame: Frame) -> tuple[str, ...]:
    if "{" not in "".join(patterns):
        return patterns
    resolved: list[str] = []
    for pattern in patterns:
        resolved += [pattern] if templates.is_constant(pattern) else _globs_from(pattern, frame)
    return tuple(resolved) if globs.including(resolved) else ()


def _globs_from(pattern: str, frame: Frame) -> list[str]:
    """A lone `{{ x }}` may give a list."""
    references = [reference.path for reference in templates.references(pattern)]
    for name in (path[1] for path in references if path[0] == "steps" and path[1:]):
        if name in frame.outdated:
            raise _bad_selection(f"The write glob {pattern!r} is stale: the latest visit of {name} committed nothing")
        if name in frame.graph.steps and name not in frame.results and not templates.is_lone(pattern):
            raise _bad_selection(f"The write glob {pattern!r} needs the result of {name}, which has none")
    context = {"inputs": frame.inputs, "item": frame.item, "steps": frame.results, "state": frame.state}
    with rendering("A write glob"):
        value = templates.evaluate(pattern, context)
        values = value if isinstance(value, list) else [templates.render(pattern, context)]
    whose = "these inputs" if all(path[0] == "inputs" for path in references) else "what it was given"
    for glob in values:
        if why := globs.problem(glob) if isinstance(glob, str) else f"{types.to_text(glob)[:200]} is not a path":
            raise AttemptFailed("failure", "invalid_path", f"The write glob {pattern!r} is wrong with {whose}: {why}")
    return [each for glob in values for each in dict.fromkeys((glob, globs.as_name(glob)))]


def current(frame: Frame, expression: str, context: templates.Context) -> Any:
    text = templates.as_template(expression)
    for reference in templates.references(text):
        if reference.path[0] == "steps" and (stale := frame.outdated.intersection(reference.path[1:2])):
            raise _bad_selection(f"{expression} is stale: the latest visit of {stale.pop()} committed nothing")
    with rendering(f"The selection {expression!r}"):
        return templates.evaluate(text, context)


def _bad_selection(why: str) -> AttemptFailed:
    return AttemptFailed("failure", "invalid_selection", why)
