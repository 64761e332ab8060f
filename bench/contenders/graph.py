"""LangGraph as its docs advise: one compiled graph, one `AsyncSqliteSaver`, and a thread for each run."""

import operator
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from bench.contenders import STEPS, work


class State(TypedDict):
    results: Annotated[list, operator.add]


def _builder():
    def node(number):
        async def step(state):
            return {"results": [await work(number)]}

        return step

    builder = StateGraph(State).add_sequence([(f"s{number}", node(number)) for number in range(STEPS)])
    return builder.add_edge(START, "s0")


@asynccontextmanager
async def durable(folder):
    async with AsyncSqliteSaver.from_conn_string(str(folder / "graph.db")) as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous=FULL")
        graph = _builder().compile(checkpointer=saver)

        async def run(name):
            return (await graph.ainvoke({"results": []}, {"configurable": {"thread_id": name}}, durability="sync"))[
                "results"
            ]

        yield run


@asynccontextmanager
async def unsaved(folder):
    graph = _builder().compile()

    async def run(name):
        return (await graph.ainvoke({"results": []}))["results"]

    yield run
