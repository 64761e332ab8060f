"""A function as an agent's tool. To let Claude Code call it: `await triage("Where is order 7?", "claude:default")`."""

import jumar

ORDERS = {"acme": {7: "lost in the post"}}


async def find_order(number: int, call: jumar.Call) -> dict[str, str]:
    """Tells what became of an order."""
    return {"state": ORDERS[call.labels["tenant"]].get(number, "unknown")}


async def triage(complaint: str, agent: str, **providers: jumar.HostAgent) -> jumar.Report:
    async with jumar.open(tools={"find_order": find_order}, providers=providers) as system:
        workflow = jumar.load_workflow("triage.yaml")
        inputs, labels = {"complaint": complaint}, {"tenant": "acme"}
        activation = await system.admit(workflow, inputs=inputs, agent=agent, labels=labels, repo=None)
        return await system.runner.execute(activation)
