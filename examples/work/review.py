"""A LangGraph graph that waits for a verdict: `jumar work start WORK langgraph review.py:graph`."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict):
    verdict: str


def approve(state: State) -> State:
    return {"verdict": interrupt("Ship it?")}


graph = StateGraph(State).add_node(approve).add_edge(START, "approve")
