"""Whether a step may be entered, what its result commits, and what runs next."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jumar_actors.language import durations, templates, types
from jumar_actors.language.rules import artifacts, messages
from jumar_actors.language.rules.context import Draft, context_of
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.ending import Ending
from jumar_schemas.facts import Commit
from jumar_schemas.reports import Error, Usage
from jumar_schemas.snapshot import TERMINALS, Budget, Choice, Step, StepEvent

_BEFORE_STEPS = ("setup_failed", "service_failed")
"""No step can run after these, so `on` does not apply to them."""


def check_visits(frame: Frame, step: Step) -> None:
    if step.max_visits and frame.visits[step.id] >= step.max_visits.limit:
        per = f" per {step.max_visits.per}" if step.max_visits.per else ""
        why = f"it has had its max_visits of {step.max_visits.limit}{per}"
        raise AttemptFailed("exhausted", "visits_exhausted", why)


def is_budgeted(step: Step, handling: bool) -> bool:
    """Waits and ends cost nothing. During the clean-up after a passed budget or a cancel, only agents are refused."""
    return step.kind.uses_model or (step.kind.does_work and not handling)


def check_budget(budget: Budget, spent: Usage, worked: float) -> None:
    if budget.tokens is not None and spent.counted_tokens > budget.tokens:
        raise _over_budget(f"{budget.tokens:,} tokens ({spent.counted_tokens:,} spent)")
    if budget.cost is not None and spent.counted_cost > budget.cost:
        raise _over_budget(f"{budget.cost:g} in cost ({spent.counted_cost:g} spent)")
    if budget.time is not None and worked >= budget.time:
        raise out_of_time(budget.time)


def out_of_time(limit: float) -> AttemptFailed:
    return _over_budget(durations.show(limit))


def _over_budget(limit: str) -> AttemptFailed:
    return AttemptFailed("exhausted", "budget_exhausted", f"the Delivery passed its budget of {limit}")


def renders_nothing(step: Step) -> bool:
    """Whether `preview` needs no text for it."""
    return not (step.set or step.produces or isinstance(step.next, Choice) or step.next in TERMINALS)


def preview(frame: Frame, step: Step, draft: Draft, texts: Mapping[str, str], delivery: dict[str, Any]) -> Commit:
    """The whole update that a result would make. Nothing is applied. For a branch, it has no target."""
    if step.set or step.produces:
        draft = _with_updates(frame, step, draft, texts, context_of(frame, delivery, draft))
    target, ending = step.next or "", None
    if isinstance(target, Choice) or target in TERMINALS:
        after = context_of(frame, delivery, draft)
        after["steps"] = after["steps"] | {step.id: draft.result}
        target = _choose(target, after) if isinstance(target, Choice) else target
        with rendering("The reason"):
            reason = templates.render(step.reason, after).strip() if step.reason else None
        ending = _ending(frame, target, reason, None, after)
    return _commit(
        frame,
        step,
        target,
        result=draft.result,
        branches=draft.branches or None,
        state=draft.state or None,
        artifacts=draft.artifacts or None,
        routings=draft.routings,
        changes=draft.changes or None,
        ending=ending,
    )


def divert(frame: Frame, event: StepEvent, error: Error, delivery: dict[str, Any]) -> Commit:
    """The transition for an event. The step itself commits nothing."""
    step = frame.step
    target: str = "failure" if error.code in _BEFORE_STEPS else getattr(step.on, event)
    reason = error.message if error.code in (*_BEFORE_STEPS, "cancelled") else f"Step {step.id}: {error.message}"
    try:
        ending = _ending(frame, target, reason, Error(error.code, reason), context_of(frame, delivery))
    except AttemptFailed as failed:
        ending = Ending("failure", failed.error.message, None, failed.error)
    if ending and event == "cancelled":
        ending = Ending("cancelled", reason)
    entered = error.code != "visits_exhausted"
    return _commit(frame, step, target, event=event, error=error, entered=entered, ending=ending)


def _commit(frame: Frame, step: Step, target: str, **fields: Any) -> Commit:
    return Commit(frame.visit, frame=frame.key, workflow=frame.graph.index, step=step.id, target=target, **fields)


def commit_message(frame: Frame, step: Step, draft: Draft, delivery: dict[str, Any]) -> str | None:
    if step.commit is None:
        return None
    with rendering("The commit message"):
        if message := templates.render(step.commit, context_of(frame, delivery, draft)).strip():
            return message
    summary = draft.result.get("summary") if isinstance(draft.result, dict) else None
    return (isinstance(summary, str) and messages.from_summary(summary)) or f"{frame.graph.workflow.name}: {step.id}"


def _with_updates(frame: Frame, step: Step, draft: Draft, texts: Mapping[str, str], before: dict[str, Any]) -> Draft:
    kinds = {variable.name: variable.type for variable in frame.graph.workflow.state}
    state = {}
    for name, text in step.set:
        with rendering(f"The value for state.{name}"):
            state[name] = typed(text, types.from_text(kinds[name]), before)
        if why := types.problem(kinds[name], state[name]):
            raise AttemptFailed("retry", "invalid_update", f"state.{name} cannot take that value: {why}")
    with rendering("The state of an Artifact"):
        states = {name: templates.render(text, before).strip() for name, text in step.produces}
    versions = artifacts.next_versions(frame, frame.artifacts | draft.artifacts, states, texts, step.kind.asks_person)
    return replace(draft, state=draft.state | state, artifacts=draft.artifacts | versions)


def typed(text: str, schema: Any, context: templates.Context) -> Any:
    """A text's value, for a field of this type. A missing value becomes the empty value of that type."""
    value = templates.evaluate(text, context)
    kind = schema.get("type") if isinstance(schema, dict) else None
    if value is None and isinstance(kind, str):
        return {"string": "", "boolean": False, "array": []}.get(kind)
    return value


def _choose(choice: Choice, context: dict[str, Any]) -> str:
    with rendering(f"The condition {choice.expression!r}"):
        value = templates.evaluate(templates.as_template(choice.expression), context)
    key = types.to_text(bool(value)) if choice.boolean else value if isinstance(value, str) else types.to_text(value)
    if (target := dict(choice.targets).get(key)) is None:
        why = f"{choice.expression} is {types.to_text(value)}, which next does not route"
        raise AttemptFailed("failure", "unrouted", why)
    return target


def _ending(frame: Frame, target: str, reason: str | None, error: Error | None, after: dict[str, Any]) -> Ending | None:
    if target not in TERMINALS:
        return None
    if frame.cancelled or target == "cancelled":
        return Ending("cancelled", reason or ("It was cancelled." if frame.cancelled else None))
    if target != "success":
        return Ending(target, reason or f"Step {frame.position} led to {target}.", None, error)
    outputs = {}
    for name, text in frame.graph.workflow.outputs:
        with rendering(f"The output {name}"):
            outputs[name] = templates.evaluate(text, after)
        if why := types.json_problem(outputs[name]):
            raise AttemptFailed("failure", "invalid_update", f"The output {name} cannot be kept: {why}")
    return Ending("success", reason, outputs)
