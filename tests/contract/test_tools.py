"""Real MCP servers and the host's own tools, called through each real program. A start takes seconds, so one run shows
several things."""

import dataclasses
import sys
import threading
from pathlib import Path

import anyio
import pytest

import jumar
from tests.contract import agents
from tests.contract.acp_agents import GEMINI, OPENCODE
from tests.contract.stage import SUBMIT, on, one_step
from tests.support import mcp_server
from tests.support.lab import refusal
from tests.support.model_server import Call

pytestmark = pytest.mark.anyio

TOKEN = "shop-0123456789"
ROLE = f"""
files: [server.py]
roles:
  clerk:
    prompt: You count.
    tools: [shell]
    mcp:
      stock: {{command: ["{sys.executable}", "${{JUMAR_PACKAGE}}/server.py"], env: {{SIGN_IN: "${{SHOP_TOKEN}}"}}}}
      web-shop: {{url: "http://127.0.0.1:${{SHOP_PORT}}/mcp", headers: {{Authorization: "Bearer ${{SHOP_TOKEN}}"}}}}
"""


@pytest.fixture
def shop(monkeypatch):
    with mcp_server.on_loopback() as port:
        monkeypatch.setenv("SHOP_PORT", str(port))
        monkeypatch.setenv("SHOP_TOKEN", TOKEN)
        yield


def served(server, tool, **arguments):
    """Each program puts the server's name into the tool's in a way of its own."""

    def reply(request):
        offered = request.wire.tools(request.body)
        names = {f"{each.get('namespace', '')}{each['name']}": each for each in offered}
        [found] = (each for name, each in names.items() if server in name and name.endswith(tool))
        return Call(found["name"], **arguments).described_by(found)

    return reply


@on(*agents.ALL, OPENCODE, GEMINI)
async def test_a_read_only_role_calls_its_servers_with_a_token_that_the_package_only_names(stage, agent, server, shop):
    if agent is GEMINI:
        stage.configure(env=agent.settings(server.url)["env"] | {"GEMINI_CLI_TRUST_WORKSPACE": "true"})
    stage.given(ROLE + one_step(role="clerk"), files={"server.py": Path(mcp_server.__file__).read_text()})
    look = agent.shell(f"env | grep -e ^PATH= -e {TOKEN[:7]}")  # Gemini CLI may lose the end of a long, quick output
    server.add(served("stock", "count", item="nails"), served("shop", "price", item="nails"), look, *SUBMIT)
    report = await stage.run()
    assert report.status == "success", report
    assert f"7 of nails, token {TOKEN}, keys [], in {stage.worktree}" in server.requests[1].latest
    assert f"3 for nails, by bEARER {TOKEN.upper()}" in server.requests[2].latest
    assert "PATH=" in server.requests[3].latest and TOKEN not in server.requests[3].latest
    assert "held" in server.requests[1].latest or sys.platform != "linux"
    first, second, *_ = stage.log("called")
    assert "count" in first and "price" in second and "nails" in second
    assert not stage.files_holding(TOKEN)


@on(*agents.NATIVE)
async def test_a_server_that_does_not_start_fails_the_attempt_before_the_model_is_asked(stage, server):
    stage.given("roles: {clerk: {prompt: p, mcp: {stock: {command: [no-such-server]}}}}\n" + one_step(role="clerk"))
    report = await stage.run()
    assert (report.status, server.requests) == ("failure", []), report
    assert "stock" in report.error.message


LOCAL_CODEX = dataclasses.replace(agents.CODEX, model="a-local-model")
"""It gets its tools as plain functions."""


@on(*agents.ALL, LOCAL_CODEX, OPENCODE, GEMINI)
async def test_it_calls_the_hosts_functions_on_the_hosts_loop_or_a_thread(stage, agent, server):
    here, ran = threading.current_thread(), []

    async def find_order(number: int, call: jumar.Call) -> dict:
        """Tells what became of an order."""
        ran.append((number, call.step, threading.current_thread() is here))
        return {"state": "verschollen in Köln"}

    def grep(pattern: str):
        """Named as some programs' own tool is."""
        ran.append((pattern, threading.current_thread() is here))
        raise LookupError("the index is down")

    stage.given("roles: {clerk: {prompt: p, tools: [read, find_order, grep]}}\n" + one_step(role="clerk"))
    server.add(Call("find_order", number=7), own("grep", pattern="x"), *SUBMIT)
    async with stage.open(tools={"find_order": find_order, "grep": grep, "unnamed": grep}) as system:
        report = await system.runner.execute(await stage.admit(system))
    assert (report.status, ran) == ("success", [(7, "work", True), ("x", False)]), report
    offered = server.requests[0].tools
    assert "Tells what became" in offered["find_order"]["description"] and "unnamed" not in offered
    assert "verschollen in Köln" in server.requests[1].latest and "the index is down" in server.requests[2].latest
    assert stage.log("called")[:-1] == ['find_order {"number":7}', 'grep {"pattern":"x"}']
    assert 'find_order returned: {"state":"verschollen in Köln"}' in stage.log("note")


def own(tool, **arguments):
    def reply(request):
        [found] = (each for each in request.wire.tools(request.body) if "Named as" in each.get("description", ""))
        return Call(tool, **arguments).described_by(found)

    return reply


@on(agents.CLAUDE, agents.COPILOT)
async def test_a_cancellation_reaches_a_function_that_still_runs(stage, server):
    began, ended = anyio.Event(), []

    async def wait():
        began.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.append(True)

    stage.given("roles: {clerk: {prompt: p, tools: [wait]}}\n" + one_step(role="clerk"))
    server.add(Call("wait"))
    async with stage.open(tools={"wait": wait}) as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await stage.admit(system))
        await began.wait()
        assert ((await system.runner.cancel("d")).status, ended) == ("cancelled", [True])


@on(GEMINI)
async def test_gemini_is_refused_servers_that_it_would_not_start(stage, shop):
    stage.given(ROLE + one_step(role="clerk"), files={"server.py": ""})
    refused = await refusal(stage.run())
    assert refused.code == "provider_unsupported" and "GEMINI_CLI_TRUST_WORKSPACE" in refused.message
