"""Proves that cycles are bounded, steps reachable, branches independent, and results there when they are used.

A branch has no edges of its own: it has the position of its parallel step. Every step can reach an end, because each
has a successor and every cycle is bounded.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping

from jumar.package.read.outline import Outline
from jumar.package.read.successors import Edge
from jumar.package.read.texts import StepReference
from jumar.package.read.workflow import LoadedWorkflow
from jumar.package.yaml.nodes import entries_of
from jumar_schemas.snapshot import TERMINALS


def check_workflow(loaded: LoadedWorkflow) -> None:
    _check_artifact_sources(loaded)
    for outline in loaded.outlines.values():
        _check_independent(outline, loaded)
    graph, is_complete = _Graph(loaded), loaded.edges.complete
    graph.check_cycles()
    graph.check_clean_up()
    if is_complete and loaded.outlines:
        graph.check_reachable()
    for reference in loaded.references:
        graph.check_reference(reference, in_order=is_complete)


def _check_artifact_sources(loaded: LoadedWorkflow) -> None:
    sources = {artifact.name: artifact.sources for artifact in loaded.workflow.artifacts}
    for name, node in loaded.artifact_nodes.items():
        if cycle := _cycle_through(name, sources):
            node.entries()["from"].complain(f"an Artifact cannot derive from itself: {' -> '.join(cycle)}")
            del sources[name]


def _check_independent(parallel: Outline, loaded: LoadedWorkflow) -> None:
    in_git = {artifact.name for artifact in loaded.workflow.artifacts if artifact.path is not None}
    owners: dict[tuple[str, str], str] = {}
    for branch in parallel.branches:
        for key, verb in (("set", "set the state"), ("produces", "produce the Artifact")):
            for name, entry in entries_of(loaded.outlines[branch].fields.get(key)).items():
                if (other := owners.setdefault((key, name), branch)) != branch:
                    entry.complain_about_key(
                        f"the branches {other!r} and {branch!r} both {verb} {name!r}. Only one may"
                    )
                if key == "produces" and name in in_git:
                    why = "an isolated branch's files stay its own" if parallel.isolate else "a branch is read-only"
                    entry.complain_about_key(f"{why}, so it cannot produce {name!r}, which has a 'path'")


def _reached(starts: Iterable[str], links: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """Everything that one or more links lead to, each with its predecessor on a shortest path."""
    found: dict[str, str] = {}
    queue = list(starts)
    for source in queue:
        for target in links.get(source, ()):
            if target not in found:
                found[target] = source
                queue.append(target)
    return found


def _cycle_through(start: str, links: Mapping[str, Iterable[str]]) -> list[str] | None:
    before = _reached([start], links)
    if start not in before:
        return None
    cycle = [start, before[start]]
    while cycle[-1] != start:
        cycle.append(before[cycle[-1]])
    return cycle[::-1]


def _links(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    links = defaultdict(list)
    for source, target in pairs:
        links[source].append(target)
    return links


def _components(edges: list[Edge]) -> list[list[Edge]]:
    """The edges within each strongly connected component."""
    links = _links((edge.source, edge.target) for edge in edges)
    component_of: dict[str, str] = {}
    # Later steps first: they reach little, and once placed they are not searched again.
    for start in reversed(list(links)):
        if start not in component_of:
            onward = _reached([start], links)
            back = _links((target, source) for source in {start, *onward} for target in links.get(source, ()))
            for member in {start, *_reached([start], back)}:
                component_of[member] = start
                links.pop(member, None)
    components = defaultdict(list)
    for edge in edges:
        if component_of[edge.source] == component_of.get(edge.target):
            components[component_of[edge.source]].append(edge)
    return list(components.values())


class _Graph:
    def __init__(self, loaded: LoadedWorkflow) -> None:
        self._outlines, self._edges = loaded.outlines, loaded.edges.found
        self._steps = {step.id: step for step in loaded.workflow.steps}
        links = _links((edge.source, edge.target) for edge in self._edges)
        self._after = functools.cache(lambda step: _reached([step], links))

    def check_reachable(self) -> None:
        start = self._position(next(iter(self._outlines)))
        reachable = {start, *self._after(start)}
        for name, outline in self._outlines.items():
            if not outline.parent and name not in reachable:
                outline.node.complain(
                    f"the step {name!r} is unreachable from the first step, {start!r}. Lead to it, or remove it"
                )

    def check_cycles(self) -> None:
        pending = _components(self._edges)
        while pending:
            component = pending.pop()
            members = {edge.source for edge in component}
            # Once a bounded step has used up its visits, only its `exhausted` edge can go on with a cycle.
            unbounded = [
                edge for edge in component if edge.event == "exhausted" or not self._is_bounded(edge.source, members)
            ]
            if len(unbounded) < len(component):
                pending += _components(unbounded)
            else:
                self._complain_about_cycle(component)

    def check_clean_up(self) -> None:
        for edge in self._edges:
            if edge.event != "cancelled":
                continue
            reachable = {edge.target, *self._after(edge.target)}
            if wrong := [terminal for terminal in TERMINALS if terminal in reachable and terminal != "cancelled"]:
                edge.node.complain(
                    f"clean-up must end in cancelled on every path, but {edge.target!r} can end in {wrong[0]}"
                )

    def check_reference(self, reference: StepReference, in_order: bool) -> None:
        seen, owner, place, root = reference
        users = [owner.name] if owner.kind == "step" else []
        if owner.kind == "role":
            users = [name for name, step in self._steps.items() if step.role == owner.name]
        for name in users:
            parent = self._outlines[name].parent
            if parent and seen != name and (seen is None or self._outlines[seen].parent == parent):
                what = (
                    f"all of {root!r}, where the other branches are" if seen is None else f"its sibling {root}.{seen}"
                )
                place.complain(f"the branch {name!r} cannot see {what}: branches are independent")
                return
        if seen is None or not in_order:
            return
        later = self._after(self._position(seen))
        if owner.kind == "outputs":
            if "success" not in later:
                place.complain(f"{root}.{seen} is always empty here: no path leads from {seen!r} to success")
        elif users and not any(self._position(name) in later for name in users):
            own = seen == owner.name and owner.moment in ("leaving", "deciding" if root == "changes" else "")
            own &= not (root == "changes" and self._outlines[seen].parent)
            joined = self._outlines[seen].parent == owner.name and owner.moment != "entry"
            if not own and not joined:
                is_result = root == "steps" and seen == owner.name and owner.moment == "deciding"
                hint = ". Its own result is 'result'" if is_result else ""
                place.complain(f"{root}.{seen} is always empty here: it cannot come earlier than {users[0]!r}{hint}")

    def _position(self, step: str) -> str:
        return self._outlines[step].parent or step

    def _is_bounded(self, step: str, members: set[str]) -> bool:
        visits = self._steps[step].max_visits
        return visits is not None and (visits.per is None or self._position(visits.per) not in members)

    def _complain_about_cycle(self, component: list[Edge]) -> None:
        start = component[0].source
        cycle = _cycle_through(start, _links((edge.source, edge.target) for edge in component)) or []
        hint = "Give one of its steps max_visits"
        if any(self._steps[step].max_visits for step in cycle):
            hint = "It needs a step whose max_visits it does not reset, and which it does not leave by 'exhausted'"
        closing = next(edge for edge in component if [edge.source, edge.target] == cycle[-2:])
        closing.node.complain(f"the cycle {' -> '.join(cycle)} is unbounded. {hint}")
