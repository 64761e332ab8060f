"""A plan as a `StateGraph`: a node for each step, and an edge for each declared successor. Runs on asyncio."""

import sys
from collections.abc import Hashable
from typing import Any, TypeAlias, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import interrupt

from jumar_actors.host.core.signals import Suspended
from jumar_actors.host.engines import Thread
from jumar_actors.host.engines.langgraph.checkpointer import Checkpointer, Lane, lane
from jumar_actors.kernel.guest import Visit
from jumar_schemas.facts import Commit
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import TERMINALS

MAX_COMPILED = 64


class State(TypedDict):
    """Only the position. Results live in the Host's log, so a checkpoint's size does not grow with them."""

    visit: str
    target: str


Compiled: TypeAlias = CompiledStateGraph[State, None, State, State]
_compiled: dict[tuple[str, int], Compiled] = {}


async def invoke(thread: Thread, stored: bytes | None, guest: Visit) -> Suspended | None:
    lane.set(current := Lane(thread, guest, stored))
    key = (thread.snapshot, thread.frame.graph.index)
    if (graph := _compiled.get(key)) is None:
        if len(_compiled) >= MAX_COMPILED:
            _compiled.clear()
        graph = _compiled[key] = compile_graph(thread.frame.graph)
    # Only declared budgets end a loop.
    config: RunnableConfig = {"configurable": {"thread_id": thread.frame.short_name}, "recursion_limit": sys.maxsize}
    start = None if stored else State(visit="", target=thread.frame.position)
    # A host's LANGSMITH_TRACING must not send our runs anywhere.
    with langsmith.tracing_context(enabled=False):
        await graph.ainvoke(start, config, durability="sync")
    return current.suspended


def compile_graph(graph: Graph) -> Compiled:
    builder = StateGraph(State)
    for step, targets in graph.edges.items():
        builder.add_node(_node(step), _visit)
        builder.add_conditional_edges(_node(step), _target, _paths(targets))
    builder.add_conditional_edges(START, _target, _paths(frozenset([graph.workflow.steps[0].id])))
    return builder.compile(checkpointer=Checkpointer())


async def _visit(state: State) -> dict[str, Any]:
    current = lane.get()

    async def visit() -> Commit | Suspended:
        try:
            return await current.thread.visit()
        except Suspended as suspended:
            return suspended

    outcome = await current.guest.back(visit)
    if isinstance(outcome, Suspended):
        current.suspended = outcome
        interrupt([pending.request for pending in outcome.pending])
    assert isinstance(outcome, Commit)
    current.uncommitted = outcome
    return {"visit": outcome.key, "target": outcome.target}


async def _target(state: State) -> str:
    return state["target"]


def _paths(targets: frozenset[str]) -> dict[Hashable, str]:
    return {target: END if target in TERMINALS else _node(target) for target in sorted(targets)}


def _node(step: str) -> str:
    return f"step.{step}"
