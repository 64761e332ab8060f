"""A LangGraph agent in your process, for any chat model. It needs asyncio, and a result that is an object.

await triage("Where is order 7?", "graph", graph=graph_agent(model))
"""

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import StructuredTool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

import jumar


def graph_agent(model: BaseChatModel) -> jumar.HostAgent:
    async def agent(turn: jumar.HostTurn) -> object:
        tools = [
            StructuredTool(name=tool.name, description=tool.description, args_schema=tool.schema, coroutine=tool.call)
            for tool in turn.tools
        ]
        submit = {"name": "submit", "description": "Give your result.", "parameters": turn.schema}

        async def think(state: MessagesState) -> dict[str, object]:
            reply = await model.bind_tools([*tools, submit], tool_choice="any").ainvoke(state["messages"])
            if usage := reply.usage_metadata:
                await turn.spent(usage["input_tokens"], usage["output_tokens"])
            return {"messages": [reply]}

        def after(state: MessagesState) -> str:
            return END if state["messages"][-1].tool_calls[0]["name"] == "submit" else "tools"

        graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(tools))
        graph.add_edge(START, "think").add_conditional_edges("think", after).add_edge("tools", "think")
        state = await graph.compile().ainvoke({"messages": [("system", turn.instructions), ("user", turn.prompt)]})
        return state["messages"][-1].tool_calls[0]["args"]

    return agent
