"""What there is to draw. Every text in it is plain, and is the renderer's to escape."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias, get_args

import msgspec
from msgspec.structs import replace

from jumar.history.drawing.trail import State, Trail
from jumar_actors.language import durations
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import (
    DEFAULT_SUCCESSORS,
    TERMINALS,
    CallStep,
    Choice,
    CommandStep,
    Definition,
    KindName,
    MergeStep,
    ParallelStep,
    SleepStep,
    Step,
    StepEvent,
    WorkflowStep,
)

EdgeKind: TypeAlias = Literal["next", "event", "branch", "call"]

MAX_DETAIL = 40
MAX_LABEL = 60


class DrawnNode(msgspec.Struct, frozen=True):
    id: str
    """`name` in the outermost workflow, and `GROUP/name` in any other."""
    name: str
    """The step's id, or the terminal."""
    group: int
    kind: Literal[KindName, "terminal"]
    detail: str = ""
    """One short line: the Role, the command, the join, the sub-workflow or the reason."""
    role: str | None = None
    branch_of: str | None = None
    """The node of its parallel step."""
    max_visits: int | None = None
    visits: int = 0
    """Those that have ended, over the whole Delivery."""
    state: State = "idle"
    """`failed`: its last visit raised an event, or it is a terminal other than success and was reached."""
    is_meant_to_fail: bool = False


class DrawnEdge(msgspec.Struct, frozen=True):
    source: str
    target: str
    kind: EdgeKind
    """`branch` leads from a parallel step to a branch, and `call` to the first step of a sub-workflow."""
    label: str = ""
    taken: int = 0


class Group(msgspec.Struct, frozen=True):
    """A workflow. One that several steps call is drawn once."""

    name: str
    start: str


class Drawing(msgspec.Struct, frozen=True):
    groups: tuple[Group, ...]
    """The outermost workflow is first."""
    nodes: tuple[DrawnNode, ...]
    edges: tuple[DrawnEdge, ...]


def draw(
    definition: Definition, commits: Iterable[Commit] = (), status: str | None = None, start: str | None = None
) -> Drawing:
    """`commits` and `status` are a Delivery's, and `start` is a fork's first step.

    Until it has settled, the steps where it stands are `current`.
    An event's default edge, and a terminal that only such edges lead to, are drawn only if the Delivery took them.
    """
    trail = Trail(commits)
    if status is not None and status not in TERMINALS:
        trail.mark_current(definition, start)
    groups, nodes, edges = list[Group](), list[DrawnNode](), list[DrawnEdge]()
    for index, workflow in enumerate(definition.workflows):
        groups.append(Group(workflow.name, _id(index, workflow.steps[0].id)))
        parents = {branch: _id(index, step.id) for step in workflow.steps for branch in step.branches}
        own = [edge for step in workflow.steps for edge in _edges(definition, index, step, trail)]
        targets = {edge.target for edge in own}
        found = [_node(definition, index, step, parents.get(step.id)) for step in workflow.steps]
        found += (
            DrawnNode(_id(index, name), name, index, "terminal") for name in TERMINALS if _id(index, name) in targets
        )
        failing = {step.id for step in workflow.steps if isinstance(step, CommandStep) and step.meant_to_fail}
        for node in found:
            place = (index, node.name)
            state = trail.states.get(place, "idle")
            nodes.append(replace(node, visits=trail.visits[place], state=state, is_meant_to_fail=node.name in failing))
        edges += own
    return Drawing(tuple(groups), tuple(nodes), tuple(edges))


def _id(group: int, name: str) -> str:
    return f"{group}/{name}" if group else name


def _node(definition: Definition, group: int, step: Step, parent: str | None) -> DrawnNode:
    return DrawnNode(
        _id(group, step.id),
        step.id,
        group,
        step.kind.name,
        _line(_detail(definition, step), MAX_DETAIL),
        role=step.role,
        branch_of=parent,
        max_visits=step.max_visits.limit if step.max_visits else None,
    )


def _detail(definition: Definition, step: Step) -> str:
    match step:
        case CommandStep():
            return step.command.shell or " ".join(step.command.argv)
        case CallStep():
            return f"{step.function}()"
        case MergeStep():
            return f"merges {step.taken}"
        case SleepStep():
            return "sleeps" if step.text else f"sleeps {durations.show(step.seconds)}"
        case ParallelStep():
            return f"{'isolated, ' if step.isolate else ''}join: {step.join.kind}"
        case WorkflowStep():
            name = definition.workflows[step.workflow].name
            return f"{'isolated: ' if step.isolate else ''}{name}, for each item" if step.each else name
    return "asks a person" if step.kind.asks_person else step.role or step.reason or ""


def _edges(definition: Definition, group: int, step: Step, trail: Trail) -> Iterator[DrawnEdge]:
    source, moves = _id(group, step.id), trail.moves.get((group, step.id), Counter())
    for branch in step.branches:
        yield DrawnEdge(source, _id(group, branch), "branch", taken=trail.visits[group, branch])
    if step.workflow is not None:
        first = definition.workflows[step.workflow].steps[0].id
        is_entered = (group, step.id) in trail.states and (step.workflow, first) in trail.states
        is_open = is_entered and trail.states[group, step.id] == "current"
        yield DrawnEdge(
            source, _id(step.workflow, first), "call", taken=is_entered * trail.visits[group, step.id] + is_open
        )
    if step.next is None:
        return
    for target, label in _successors(step.next).items():
        yield DrawnEdge(source, _id(group, target), "next", _line(label, MAX_LABEL), moves[None, target])
    events: dict[str, list[StepEvent]] = defaultdict(list)
    for event in get_args(StepEvent):
        declared, default = getattr(step.on, event), getattr(DEFAULT_SUCCESSORS, event)
        # A failed setup goes to `failure`, whatever the step declares.
        for target in dict.fromkeys((declared, default)):
            if target != default or moves[event, target]:
                events[target].append(event)
    for target, names in events.items():
        taken = sum(moves[event, target] for event in names)
        yield DrawnEdge(source, _id(group, target), "event", f"on {', '.join(names)}", taken)


def _successors(successor: str | Choice) -> dict[str, str]:
    """Each target with its label. Values that lead to one target share an edge."""
    if isinstance(successor, str):
        return {successor: ""}
    values = defaultdict(list)
    for value, target in successor.targets:
        values[target].append(value)
    subject = _line(successor.expression.removeprefix("result."), MAX_DETAIL)
    return {target: f"{subject}: {', '.join(names)}" for target, names in values.items()}


def _line(text: str, width: int) -> str:
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: width * 20]).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."
