"""Choices among what is declared: a route, a set of branches, the items to run, and what a barrier makes of them."""

from collections.abc import Mapping
from typing import Any

from jumar_actors.language import globs, templates, types
from jumar_actors.language.rules.decide import typed
from jumar_actors.language.rules.frame import Frame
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
    elif step.route and (chosen := _current(frame, step.route, context)) is not None:
        if chosen not in step.routes:
            raise _bad_selection(f"{step.route} is {types.to_text(chosen)}; the routes are {', '.join(step.routes)}")
        name, ground = chosen, f"chosen by {step.route}"
    session = frame.sessions.get((step.role, name), frame.visit) if step.session == "keep" else attempt
    return Routing(step.id, step.role, name, ground, session)


def branches(frame: Frame, step: ParallelStep, context: templates.Context) -> list[str]:
    if step.select is None:
        return list(step.branches)
    chosen = _current(frame, step.select, context)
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
    found = _current(frame, each, context)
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
    return inputs


def scope(frame: Frame, step: Step) -> Scope:
    """An agent has what both its Role and its step allow."""
    lists = [frame.graph.roles[step.role].write] if step.role else []
    if step.write is not None:
        lists.append(step.write)
    return tuple([resolve_globs(patterns, frame.inputs) for patterns in lists]) if all(lists) else ()


def also_writes(frame: Frame, step: Step) -> bool:
    """Whether an agent needs to write even with no scope. Some agents settle that once, when a session starts."""
    if not isinstance(step, AgentStep):
        return False
    kept = (other for other in frame.graph.keeping if other.role == step.role)
    return bool(step.produces) or any(other.produces or scope(frame, other) for other in kept)


def resolve_globs(patterns: tuple[str, ...], inputs: Mapping[str, Any]) -> tuple[str, ...]:
    if "{" not in "".join(patterns):
        return patterns
    with rendering("A write glob"):
        resolved = tuple(templates.render(pattern, {"inputs": inputs}) for pattern in patterns)
    for pattern, glob in zip(patterns, resolved, strict=True):
        if glob != pattern and (why := globs.problem(glob)):
            message = f"The write glob {pattern!r} is wrong with these inputs: {why}"
            raise AttemptFailed("failure", "invalid_path", message)
    return resolved


def _current(frame: Frame, expression: str, context: templates.Context) -> Any:
    text = templates.as_template(expression)
    for reference in templates.references(text):
        if reference.path[0] == "steps" and (stale := frame.outdated.intersection(reference.path[1:2])):
            raise _bad_selection(f"{expression} is stale: the latest visit of {stale.pop()} committed nothing")
    with rendering(f"The selection {expression!r}"):
        return templates.evaluate(text, context)


def _bad_selection(why: str) -> AttemptFailed:
    return AttemptFailed("failure", "invalid_selection", why)
