"""What admission and the Host check of a Role's MCP servers, with a small ACP agent that plays a script."""

import json
import socket
import sys
from contextlib import suppress

import psutil
import pytest

from tests.providers.test_acp import AGENT, HELLO, RESULT, asks, ends
from tests.support.lab import once, refusal
from tests.support.repos import write

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once]

CANARY = "canary-0123456789"
BY_COMMAND = "{db: {command: [db], env: {DB_PASSWORD: '${PLAIN}'}}}"


def given(lab, servers, *prompt, top="", first=""):
    script = {"initialize": [{"result": HELLO}], "session/new": [{"result": {"sessionId": "s"}}]}
    script["session/prompt"] = [*prompt, RESULT, ends()]
    command = [sys.executable, "-S", "-c", AGENT, json.dumps(script), str(lab.folder / "log")]
    write(lab.home, {"jumar.toml": f'[sandbox]\nmode = "off"\n[providers.acp]\ncommand = {json.dumps(command)}\n'})
    steps = f"steps: {{{first} work: {{role: r, prompt: p, attempts: 1, next: success}}}}"
    return lab.given(f"{top}\nroles: {{r: {{prompt: p, mcp: {servers}}}}}\n{steps}")


def heard(lab):
    return [json.loads(line) for line in (lab.folder / "log").read_text().splitlines()]


@pytest.mark.parametrize(
    ("servers", "code", "why"),
    [
        ("{db: {url: 'http://127.0.0.1:9'}}", "provider_unsupported", "cannot reach an MCP server by `url`"),
        (BY_COMMAND, "credential_missing", "'db' needs the variable PLAIN"),
        ("{db: {command: [db, '${OPENAI_API_KEY}']}}", "credential_missing", "an agent's own key"),
    ],
)
async def test_a_server_that_cannot_work_is_refused_at_admission(lab, monkeypatch, servers, code, why):
    monkeypatch.setenv("OPENAI_API_KEY", CANARY)
    async with given(lab, servers).open() as system:
        refused = await refusal(lab.admit(system, agent="acp:default", repo=None))
    assert refused.code == code and why in refused.message


async def test_a_token_that_is_missing_later_costs_no_attempt_and_is_blanked_whatever_its_name(lab, monkeypatch):
    given(lab, BY_COMMAND, top="setup: ['true']", first="show: {run: 'echo $PLAIN', next: work},")
    report = await lab.run(agent="acp:default")
    assert (report.status, report.error.code) == ("interrupted", "credential_missing")
    monkeypatch.setenv("PLAIN", CANARY)
    assert (await lab.resume()).status == "success"
    [servers] = (each["params"]["mcpServers"] for each in heard(lab) if each.get("method") == "session/new")
    assert {"name": "DB_PASSWORD", "value": CANARY} in servers[1]["env"]
    assert (await lab.run(agent="acp:default", id="e")).results["show"]["output"].strip() == "[credential]"


async def test_permission_is_given_for_a_servers_tools_and_not_for_what_only_has_its_name(lab):
    titles = ("mcp__db__query", "query (db MCP Server)", "mcp__other__query")
    wishes = [asks(title, title=title, kind="other") for title in titles] + [asks("4", title="db_get", kind="fetch")]
    await given(lab, "{db: {command: [db]}}", *wishes).run(agent="acp:default", repo=None)
    rulings = [each["result"]["outcome"]["optionId"] for each in heard(lab) if each.get("id") == "p"]
    assert rulings == ["allow_once", "allow_once", "reject_once", "reject_once"]


async def test_the_port_of_the_hosts_tools_serves_only_this_agent_and_only_for_its_turn(lab):
    ran, ports = [], []

    def ask(port, token, tool):
        with socket.create_connection(("127.0.0.1", port)) as connection, suppress(ConnectionError):
            connection.sendall(f'{token}["{tool}", {{}}]\n'.encode())
            return connection.recv(100)
        return b""

    def first():
        [listing] = lab.home.rglob("jumar-tools.json")
        port, token = json.loads(listing.read_text())[-1]["relay"]
        ports.append(port)
        ran.extend(ask(port, *each) for each in (("0" * 32, "second"), (token, "unnamed"), (token, "second")))

    given(lab, "{}, tools: [first, second]", {"tool": {"name": "first"}})
    async with lab.open(tools={"first": first, "second": lambda: "ran", "unnamed": lambda: "ran"}) as system:
        await system.runner.execute(await lab.admit(system, agent="acp:default", repo=None))
        assert ran == [b"", b"", b'["ran",false]']
        assert ports[0] not in [
            each.laddr.port for each in psutil.Process().net_connections() if each.status == "LISTEN"
        ]
