"""A Pydantic AI agent in your process. It needs asyncio, and a result that is an object. The binding names its model:

await triage("Where is order 7?", "mine:openai:gpt-5", mine=pydantic_agent)
"""

from pydantic_ai import Agent, StructuredDict, Tool

import jumar


async def pydantic_agent(turn: jumar.HostTurn) -> object:
    tools = [Tool.from_schema(tool.call, tool.name, tool.description, tool.schema) for tool in turn.tools]
    agent = Agent(turn.model, instructions=turn.instructions, tools=tools, output_type=StructuredDict(turn.schema))
    async with agent.iter(turn.prompt) as run:
        async for node in run:
            if Agent.is_call_tools_node(node):
                usage = node.model_response.usage
                await turn.spent(usage.input_tokens, usage.output_tokens)
    return run.result.output
