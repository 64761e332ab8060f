"""What a text can see."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jumar_actors.language import templates
from jumar_actors.language.rules import artifacts, changes
from jumar_actors.language.rules.frame import Frame
from jumar_schemas.facts import Routing, Version
from jumar_schemas.snapshot import Choice, Step
from jumar_schemas.workspace import Changes


@dataclass(slots=True)
class Draft:
    """What an attempt proposes. A parallel step's has its branches' updates in it from the start."""

    result: Any
    routings: tuple[Routing, ...] = ()
    branches: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    artifacts: dict[str, Version] = field(default_factory=dict)
    skips_gates: bool = False
    """For a merge with conflicts, whose files cannot pass and are not committed."""
    changes: Changes = field(default_factory=dict)


def context_of(frame: Frame, delivery: dict[str, Any], draft: Draft | None = None) -> dict[str, Any]:
    results, state, versions = frame.results, frame.state, frame.artifacts
    context = {"inputs": frame.inputs, "item": frame.item, "previous": frame.previous, "delivery": delivery}
    if draft:
        if draft.branches:
            results = {step: result for step, result in (results | draft.branches).items() if result is not None}
        state, versions = state | draft.state, versions | draft.artifacts
        context["result"] = draft.result
    made = frame.changes | draft.changes if draft and draft.changes else frame.changes
    context["changes"] = changes.view(frame, made) if made else {}
    return context | {"steps": results, "state": state, "artifacts": artifacts.view(frame, versions)}


def reads(field: str, texts: Iterable[str]) -> bool:
    """`delivery.diff` and `delivery.files` each cost a run of git, so they are made only for a text that names them."""
    return any(
        reference.path[:2] in (("delivery",), ("delivery", field))
        for text in texts
        if "delivery" in text
        for reference in templates.references(text)
    )


def closing_texts(frame: Frame, step: Step) -> Iterator[str]:
    """The texts that are rendered once a step has its result."""
    for _, text in (*step.set, *step.produces):
        yield text
    if isinstance(step.next, Choice):
        yield templates.as_template(step.next.expression)
    yield from filter(None, (step.commit, step.reason))
    if "success" in frame.graph.edges.get(step.id, ()):
        for _, text in frame.graph.workflow.outputs:
            yield text
