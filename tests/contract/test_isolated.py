"""The real programs in isolated workspaces, inside the sandbox."""

import pytest

from tests.contract import agents
from tests.contract.stage import SUBMIT, on
from tests.support.sandbox import only_on_linux

WORKFLOW = """
outputs: {one: "{{ changes.one.files }}", two: "{{ changes.two.files }}"}
steps:
  tries: {parallel: [one, two], isolate: true, max_concurrency: 1, join: collect, next: take}
  one: {role: engineer, prompt: Do the task., attempts: 1}
  two: {role: engineer, prompt: Do the task., attempts: 1}
  take: {merge: tries, next: success}
"""


@only_on_linux
@on(agents.CODEX, agents.CLAUDE)
@pytest.mark.anyio
async def test_two_agents_write_apart_with_a_working_git_and_are_merged(stage, agent, server):
    seen = "git cat-file --batch-all-objects --batch | grep -ac 'made by [o]ne'"
    server.add(agent.shell("printf 'made by %s' one > src/one.py"), *SUBMIT)
    server.add(agent.shell(f'echo "seen-$({seen}) $(git log --format=%s)" > src/two.py'), *SUBMIT)
    report = await stage.given(WORKFLOW).run()
    assert report.outputs == {"one": ["src/one.py"], "two": ["src/two.py"]}, report
    assert (stage.file("src/one.py"), stage.file("src/two.py")) == ("made by one", "seen-0 Start")
