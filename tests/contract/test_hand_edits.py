"""No test passes on build output that a real agent wrote by hand, and what its builds make stays."""

import pytest

from tests.contract import agents
from tests.contract.acp_agents import GEMINI, OPENCODE
from tests.contract.stage import SUBMIT, on
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio
WORKFLOW = """
roles: {engineer: {prompt: You build., write: ["**"]}}
# Or it would be built anew, whatever the agent did to it.
keep: [dist/]
steps:
  build: {run: 'mkdir dist; echo broken > dist/a.js; echo old > dist/b.js', next: work}
  work: {role: engineer, prompt: Do the task., attempts: 2, next: test}
  test: {run: 'cd dist; grep . *', next: success}
"""


@pytest.fixture
def repo(repo):
    git(write(repo, {".gitignore": "dist/\n"}), "commit", "-qam", "Ignore")
    return repo


@on(*agents.ALL, GEMINI, OPENCODE)
async def test_invariant_16_only_what_a_build_made_is_left_in_its_output(stage, agent, server):
    stage.given(WORKFLOW)
    build = agent.shell("echo new > src/b.js && cp src/b.js dist/b.js && cp src/b.js dist/c.js && cat dist/b.js")
    edit = agent.shell("cd dist && sed -i 's/broken/fixed/' a.js")
    server.add(edit, stage.create("dist/d.js", "typed"), *SUBMIT, build, *SUBMIT)
    report = await stage.run()
    assert report.results["test"]["output"].split() == ["a.js:broken", "b.js:new", "c.js:new"]
    assert "put back: dist/a.js." in stage.sent()[-1]["text"]
    assert {file.name: file.read_text() for file in stage.home.glob("kept/*/edited-*/dist/*")} == {
        "a.js": "fixed\n",
        "d.js": "typed\n",
    }


@on(agents.CLAUDE)
async def test_an_edit_is_undone_though_its_agent_fails(stage, agent, server):
    stage.given(WORKFLOW)
    server.add(agent.shell("echo fixed > dist/a.js"), "No result.", "None.", "Still none.", *SUBMIT)
    assert (await stage.run()).results["test"]["output"].split() == ["a.js:broken", "b.js:old"]


@on(*agents.NATIVE)
async def test_a_line_for_debugging_that_the_next_build_removes_is_no_edit(stage, agent, server):
    stage.given(WORKFLOW)
    build = agent.shell("sleep 0.5; echo new > src/a.js && cp src/a.js dist/a.js")  # as long as a quick build takes
    server.add(agent.shell("echo 'console.log(1)' >> dist/a.js"), build, *SUBMIT)
    assert (await stage.run()).results["test"]["output"].split() == ["a.js:new", "b.js:old"]
    assert len(stage.attempts()) == 1


@on(agents.CLAUDE)
async def test_an_edit_counts_though_another_call_of_the_same_reply_follows_it(stage, agent, server):
    stage.given(WORKFLOW)
    server.add([agent.shell("sleep 0.5; echo fixed > dist/a.js"), agent.shell("true")], *SUBMIT, *SUBMIT)
    assert (await stage.run()).results["test"]["output"].split() == ["a.js:broken", "b.js:old"]
