"""docs/reference/local-model.md, on a scripted server that answers as llama-server does."""

import shlex

import pytest

from tests.contract.acp_agents import OPENCODE
from tests.contract.agents import DSH
from tests.contract.stage import on, one_step
from tests.support import model_wires
from tests.support.docs import blocks
from tests.support.model_server import Call, Error
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio
PAGE = "docs/reference/local-model.md"


def begin_blocks_with(monkeypatch, change):
    stream = model_wires.Messages.stream

    def changed(*arguments, **content):
        for name, data in stream(*arguments, **content):
            yield name, data | {"content_block": change(data["content_block"])} if "content_block" in data else data

    monkeypatch.setattr(model_wires.Messages, "stream", changed)


@on(DSH, OPENCODE)
def test_the_recipe_needs_no_key(stage, agent, server, monkeypatch):
    begin_blocks_with(monkeypatch, lambda block: {name: block[name] for name in block.keys() - {"input"}})
    monkeypatch.delenv(agent.settings("")["api_key_env"])
    [settings], [workflow], [command] = (blocks(PAGE, language) for language in ("toml", "yaml", "sh"))
    (stage.home / "jumar.toml").write_text(settings.replace("http://127.0.0.1:8080", server.url))
    write(stage.repo, {"hello/workflow.yaml": workflow, "README.md": "It is written in Rust."})
    git(stage.repo, "commit", "-qam", "Say what it is written in")
    server.add(agent.read("README.md"), Call("submit_result", language="rust"), "Done.")
    command = command if agent is DSH else command.replace("dsh:local", "acp:llama/local")
    assert stage.json(*shlex.split(command)[1:])["results"] == {"look": {"language": "rust"}}
    assert "It is written in Rust." in server.requests[1].latest


@on(DSH)
async def test_a_reply_that_cannot_be_read_is_a_failure_and_no_pause(stage, server, monkeypatch):
    begin_blocks_with(monkeypatch, lambda block: block | {"input": "no object"})
    stage.given(one_step())
    server.fault = Call("submit_result", summary="ok")
    report = await stage.run(max_pause=0)
    assert report.status == "failure" and "expected a JSON object" in report.error.message, report.error


@on(DSH)
async def test_a_context_that_is_too_small_is_named(stage, server):
    stage.given(one_step())
    message = "request (1485 tokens) exceeds the available context size (512 tokens), try increasing it"
    server.fault = Error(400, body={"error": {"code": 400, "message": message, "type": "exceed_context_size_error"}})
    report = await stage.run()
    assert report.status == "failure" and "token limit" in report.error.message, report.error
