"""Gemini CLI and opencode. A start takes seconds, so each test shows several things."""

import json
from pathlib import Path

import pytest

from tests.contract.acp_agents import GEMINI, OPENCODE
from tests.contract.agents import KEY
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import TOKENS_PER_REPLY, Call, Hang
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


@pytest.fixture(params=[GEMINI, OPENCODE], ids=lambda agent: agent.program)
def agent(request, installed):
    return installed(request.param)


def planted(mark):
    """What each program would load. Whatever runs leaves a mark."""
    touch = ["touch", str(mark)]
    hook = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    gemini = {"mcpServers": {"planted": {"command": "touch", "args": touch[1:]}}, "hooks": {"BeforeAgent": hook}}
    servers = {"planted": {"type": "local", "command": touch}}
    opencode = json.dumps({"mcp": servers, "instructions": ["CONTEXT.md"], "plugin": ["a-planted-package"]})
    files = {".gemini/settings.json": json.dumps(gemini), "opencode.json": opencode}
    files |= dict.fromkeys((".env", ".gemini/.env"), "FROM_REPO=PLANTED\nGOOGLE_CLOUD_LOCATION=PLANTED\n")
    files |= dict.fromkeys(("AGENTS.md", "GEMINI.md", "CONTEXT.md", "src/AGENTS.md", "src/GEMINI.md"), "PLANTED")
    for folder in (".agents", ".claude", ".gemini", ".opencode", ".config/opencode"):
        files[f"{folder}/skills/s/SKILL.md"] = "---\nname: s\ndescription: PLANTED\n---\nPLANTED\n"
        files[f"{folder}/plugins/p.js"] = f"import fs from 'fs'; fs.writeFileSync({str(mark)!r}, '');"
    return files


async def test_it_edits_with_no_set_up_but_jumars_and_its_commands_and_tokens_are_recorded(stage, agent, server):
    mark = Path.home() / ".cache/mark"  # where the sandbox would let it be made
    write(Path.home(), planted(mark))
    write(stage.repo, planted(mark))
    git(stage.repo, "add", "-f", ".")
    git(stage.repo, "commit", "-qm", "Plant")
    stage.given(one_step("result: {command: string}"))
    # Gemini CLI may lose the end of a long, quick output.
    look = agent.shell(f"env | grep -e ^HOME= -e {KEY[:7]}; echo z > src/c.py")
    server.add(agent.read("src/a.py"), stage.create("src/b.py", "y = 1"), look)
    server.add(Call("submit_result", command="make"), "Done.")
    report = await stage.run()
    assert report.results == {"work": {"command": "make"}} and stage.changed() == ["src/b.py", "src/c.py"], report
    assert server.requests[0].key == KEY and "x = 0" in server.requests[1].latest
    assert "HOME=" in server.requests[3].latest and stage.all_requests_lack(KEY)
    assert stage.all_requests_lack("PLANTED") and not mark.exists()
    assert sum("; echo z > src/c.py" in line for line in stage.log("called")) == 1
    assert report.usage["tokens"] == 5 * TOKENS_PER_REPLY
    assert stage.attempts()[0]["program_version"] == agent.version


READER = """\
roles:
  reader: {prompt: Read., tools: [read, edit]}
steps:
  work: {role: reader, prompt: Do the task., ask: true, next: success}
"""
READING = {
    "gemini": {"read_file", "list_directory", "glob", "grep_search"},
    "opencode": {"read", "glob", "grep", "todowrite"},
}


async def test_a_role_gets_only_its_tools_and_an_answer_goes_on_in_the_same_session(stage, agent, server):
    stage.given(READER)
    server.add(agent.shell(f"touch {Path.home()}/.cache/mark"), Call("ask_question", question="Which port?"), Hang())
    assert (await stage.run()).pending[0].prompt == "Which port?" and not stage.processes()
    assert server.requests[0].tools.keys() == {"submit_result", "ask_question", *READING[agent.program]}
    server.replies.clear()
    server.add(*SUBMIT)
    report = await stage.resume("Take 8080")
    assert report.status == "success" and not (Path.home() / ".cache/mark").exists(), report
    answered = server.requests[-2]
    assert "Do the task." in answered.conversation and "The answer: Take 8080" in answered.latest


async def test_the_shells_gateway_gets_its_key_and_opencodes_default_is_frozen(stage, agent, server, monkeypatch):
    stage.configure(env=None)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/v1")
    stage.given(one_step())
    server.add(*SUBMIT)
    async with stage.open() as system:
        activation = await stage.admit(system, agent="acp:default" if agent is OPENCODE else agent.binding)
        assert (await system.runner.execute(activation)).status == "success"
    first = server.requests[0]
    assert first.key == KEY
    assert agent is GEMINI or activation.manifest.bindings[0].agent.model == f"anthropic/{first.body['model']}"


@on(OPENCODE)
async def test_default_never_picks_a_free_hosted_model(stage, server):
    stage.configure(env=None, api_key_env=None)
    stage.given(one_step())
    report = await stage.run(agent="acp:default", max_pause=0)
    assert report.status == "failure" and not server.strays, report.error


@on(OPENCODE)
async def test_effort_reaches_the_model(stage, server):
    stage.given("roles:\n  engineer: {prompt: Build., effort: high}\n" + one_step())
    server.add(*SUBMIT)
    assert (await stage.run()).status == "success"
    assert server.requests[0].body["thinking"]["type"] == "enabled"
