"""A plan as a `StateGraph`: a node for each step, and an edge for each declared successor. Runs on asyncio."""

import sys
from typing import Any, TypeAlias, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

from jumar_actors.host.engines.base import Thread
from jumar_actors.host.engines.langgraph.checkpointer import Checkpointer, GraphCall, current_call
from jumar_actors.kernel.asyncio_bridge import BridgeCall
from jumar_actors.language.rules.signals import Suspended
from jumar_schemas.facts import Commit
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import TERMINALS

MAX_COMPILED = 64


class State(TypedDict):
    """Results live in the Host's log, so a checkpoint's size does not grow with them."""

    visit: str


Compiled: TypeAlias = CompiledStateGraph[State, None, State, State]
_compiled: dict[tuple[str, int, str], Compiled] = {}


async def invoke(thread: Thread, stored: bytes | None, bridge: BridgeCall) -> Suspended | None:
    current_call.set(current := GraphCall(thread, bridge, stored))
    key = (thread.snapshot, thread.frame.graph.index, thread.frame.start)
    if (graph := _compiled.get(key)) is None:
        if len(_compiled) >= MAX_COMPILED:
            _compiled.clear()
        graph = _compiled[key] = compile_graph(thread.frame.graph, thread.frame.start)
    # Only declared budgets end a loop.
    config: RunnableConfig = {"configurable": {"thread_id": thread.frame.short_name}, "recursion_limit": sys.maxsize}
    start = None if stored else State(visit="")
    # A host's LANGSMITH_TRACING must not send our runs anywhere.
    with langsmith.tracing_context(enabled=False):
        async for _ in graph.astream(start, config, stream_mode=[], durability="sync"):
            pass  # no mode, so nothing comes: `ainvoke` would copy out the state after each step
    return current.suspended


def compile_graph(graph: Graph, start: str | None = None) -> Compiled:
    builder = StateGraph(State)
    for step, targets in graph.edges.items():
        builder.add_node(_node(step), _visit, destinations=tuple(sorted(set(map(_node, targets)))))
    builder.add_edge(START, _node(start or graph.workflow.steps[0].id))
    return builder.compile(checkpointer=Checkpointer())


async def _visit(state: State) -> Command[Any]:
    current = current_call.get()

    async def visit() -> Commit | Suspended:
        try:
            return await current.thread.visit()
        except Suspended as suspended:
            return suspended

    outcome = await current.bridge.back(visit)
    if isinstance(outcome, Suspended):
        current.suspended = outcome
        interrupt([pending.request for pending in outcome.pending])
    assert isinstance(outcome, Commit)
    current.uncommitted = outcome
    return Command(update={"visit": outcome.key}, goto=_node(outcome.target))


def _node(target: str) -> str:
    return END if target in TERMINALS else f"step.{target}"
