"""The proofs over a workflow's edges.

A branch has no edges: it stands where its parallel step does. That every step can end needs no proof of its own, as
each has a successor and every cycle is bounded.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from jumar.package.read.outline import Outline
from jumar.package.read.successors import Edge, Edges
from jumar.package.read.texts import Sighting
from jumar_schemas.snapshot import TERMINALS, AgentStep, Step


def prove(outlines: dict[str, Outline], steps: dict[str, Step], edges: Edges, sightings: list[Sighting]) -> None:
    graph = _Graph(outlines, steps, edges.found)
    graph.check_cycles()
    graph.check_clean_up()
    if edges.complete:
        graph.check_reachable()
    for sighting in sightings:
        graph.check_sighting(sighting, in_order=edges.complete)


def reached(starts: Iterable[str], links: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """All that one or more links lead to, each with the one before it on a shortest way there."""
    found: dict[str, str] = {}
    queue = list(starts)
    for source in queue:
        for target in links.get(source, ()):
            if target not in found:
                found[target] = source
                queue.append(target)
    return found


def cycle_through(start: str, links: Mapping[str, Iterable[str]]) -> list[str] | None:
    before = reached([start], links)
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
    home: dict[str, str] = {}
    # Later steps first: they reach little, and once placed they are not searched again.
    for start in reversed(list(links)):
        if start not in home:
            onward = reached([start], links)
            back = _links((target, source) for source in {start, *onward} for target in links.get(source, ()))
            for member in {start, *reached([start], back)}:
                home[member] = start
                links.pop(member, None)
    components = defaultdict(list)
    for edge in edges:
        if home[edge.source] == home.get(edge.target):
            components[home[edge.source]].append(edge)
    return list(components.values())


class _Graph:
    def __init__(self, outlines: dict[str, Outline], steps: dict[str, Step], edges: list[Edge]) -> None:
        self._outlines = outlines
        self._steps = steps
        self._edges = edges
        self._links = _links((edge.source, edge.target) for edge in edges)
        self._later: dict[str, Collection[str]] = {}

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
            # A step that is bounded here is left only by `exhausted` in the end.
            lasting = [
                edge for edge in component if edge.event == "exhausted" or not self._is_bounded(edge.source, members)
            ]
            if len(lasting) < len(component):
                pending += _components(lasting)
            else:
                self._complain_of_cycle(component)

    def check_clean_up(self) -> None:
        for edge in self._edges:
            if edge.event != "cancelled":
                continue
            reachable = {edge.target, *self._after(edge.target)}
            if wrong := [terminal for terminal in TERMINALS if terminal in reachable and terminal != "cancelled"]:
                edge.node.complain(
                    f"clean-up must end in cancelled on every path, but {edge.target!r} can end in {wrong[0]}"
                )

    def check_sighting(self, sighting: Sighting, in_order: bool) -> None:
        seen, viewer, place = sighting
        if viewer.kind == "role":
            viewers = [
                name for name, step in self._steps.items() if isinstance(step, AgentStep) and step.role == viewer.name
            ]
        else:
            viewers = [viewer.name] if viewer.kind == "step" else []
        for name in viewers:
            parent = self._outlines[name].parent
            if parent and seen != name and (seen is None or self._outlines[seen].parent == parent):
                what = "all of 'steps', where the other branches are" if seen is None else f"its sibling steps.{seen}"
                place.complain(f"the branch {name!r} cannot see {what}: branches are independent")
                return
        if seen is None or not in_order:
            return
        later = self._after(self._position(seen))
        if viewer.kind == "outputs":
            if "success" not in later:
                place.complain(f"steps.{seen} is always empty here: no path leads from {seen!r} to success")
        elif viewers and not any(self._position(name) in later for name in viewers):
            own = seen == viewer.name and viewer.moment == "leaving"
            joined = self._outlines[seen].parent == viewer.name and viewer.moment != "entry"
            if not own and not joined:
                hint = ". Its own result is 'result'" if seen == viewer.name and viewer.moment == "ruling" else ""
                place.complain(f"steps.{seen} is always empty here: it cannot come earlier than {viewers[0]!r}{hint}")

    def _position(self, step: str) -> str:
        return self._outlines[step].parent or step

    def _after(self, step: str) -> Collection[str]:
        if step not in self._later:
            self._later[step] = reached([step], self._links)
        return self._later[step]

    def _is_bounded(self, step: str, members: set[str]) -> bool:
        visits = self._steps[step].max_visits
        return visits is not None and (visits.per is None or self._position(visits.per) not in members)

    def _complain_of_cycle(self, component: list[Edge]) -> None:
        start = component[0].source
        cycle = cycle_through(start, _links((edge.source, edge.target) for edge in component)) or []
        hint = "Give one of its steps max_visits"
        if any(self._steps[step].max_visits for step in cycle):
            hint = "It needs a step whose max_visits it does not reset, and which it does not leave by 'exhausted'"
        closing = next(edge for edge in component if [edge.source, edge.target] == cycle[-2:])
        closing.node.complain(f"the cycle {' -> '.join(cycle)} is unbounded. {hint}")
