"""The visit that decided how a Delivery ended. What follows it only reports or cleans up."""

from collections.abc import Sequence

from jumar_actors.language.compiler import compile_definition
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import Definition


def turning_point(definition: Definition, commits: Sequence[Commit]) -> Commit | None:
    """The visit that a cancel stopped, else the last from which a way still led to `success`."""
    graph = compile_definition(definition).graphs[0]
    hopeful = {"success"}
    while more := {step for step, targets in graph.edges.items() if targets & hopeful} - hopeful:
        hopeful |= more
    visits = [each for each in commits if not each.frame and graph.steps[each.step].kind.name != "end"]
    own = [each for each in visits if not each.inherited]
    candidates = (
        *(each for each in own if each.event == "cancelled"),
        *(each for each in reversed(own) if each.step in hopeful),
        # In a workflow that cannot succeed, or a fork that began past hope.
        *(each for each in own if each.event),
        *reversed(visits),
    )
    return next(iter(candidates), None)
