"""Gives each tenant its own variables. The secret among them is blanked in the result."""

import os

import anyio

import jumar

KEYS = {"acme": "acme-4711-0815", "blue": "blue-1234-9876"}
WORKFLOW = """
format: 1
name: deploy
steps:
  ship: {run: 'echo "$REGION $DEPLOY_TOKEN"', next: success}
"""


async def environment(labels: dict[str, str]) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "REGION": "north", "DEPLOY_TOKEN": KEYS[labels["tenant"]]}


async def main() -> None:
    async with jumar.open(environment=environment) as system:
        activation = await system.admit(jumar.parse_workflow(WORKFLOW), repo=None, labels={"tenant": "acme"})
        report = await system.runner.execute(activation)
        assert report.results["ship"]["output"] == "north [credential]\n"
        assert await system.list(labels={"tenant": "blue"}) == []


anyio.run(main)
