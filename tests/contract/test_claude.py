"""What is particular to Claude Code: its vendor's errors, the files that it protects, and compaction."""

import socket
import time

import anyio
import pytest

from tests.contract.agents import CLAUDE
from tests.contract.stage import SUBMIT, on, one_step
from tests.contract.test_pauses import until_paused
from tests.support.model_server import TOKENS_PER_REPLY, Error, Stall

pytestmark = [pytest.mark.anyio, on(CLAUDE)]
LOW_CREDIT = "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing."


async def first_pause(stage, **options):
    async with stage.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await stage.admit(system, **options))
        pause = await until_paused(stage)
        tasks.cancel_scope.cancel()
    return pause


async def test_a_subscriptions_limit_pauses_until_its_reset(stage, server, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "login-canary-0123456789")
    stage.configure(api_key_env="CLAUDE_CODE_OAUTH_TOKEN")
    reset = int(time.time()) + 4 * 3600
    limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    error = Error(429, "This request would exceed your account's rate limit.", code="rate_limit_error", headers=headers)
    server.add(stage.create("src/b.py", "y = 1"), server.failing(error))
    pause = await first_pause(stage.given(one_step()))
    assert (pause.reason, pause.until.timestamp(), len(server.requests)) == ("usage_limit", reset, 2), pause
    assert (stage.worktree / "src/b.py").exists()


@pytest.mark.parametrize(
    ("error", "code", "said"),
    [
        (Error(429, "Too many tokens per minute.", 60, "rate_limit_error"), "usage_limit", "429"),
        (Error(529, "Overloaded", code="overloaded_error"), "provider_outage", "529"),
        (Error(503, "Service unavailable", code="api_error"), "provider_outage", "503"),
        (Error(401, "invalid x-api-key", code="authentication_error"), "provider_refused", "Check the API key"),
        (Error(400, LOW_CREDIT, code="invalid_request_error"), "provider_refused", "Add credit"),
    ],
    ids=["429", "529", "503", "key", "credit"],
)
async def test_the_vendors_errors_keep_the_work_and_the_model(stage, server, error, code, said):
    server.add(stage.create("src/b.py", "y = 1"), server.failing(error))
    report = await stage.given(one_step()).run(agent="claude:opus", max_pause=0)
    assert (report.status, report.error.code) == ("interrupted", code) and said in report.error.message, report
    assert len({request.body["model"] for request in server.requests}) == 1
    assert (stage.worktree / "src/b.py").exists() and stage.kept() == []


async def test_an_unknown_model_fails_and_no_other_is_asked(stage, server):
    server.fault = Error(404, "model: claude-opus-4-1", code="not_found_error")
    report = await stage.given(one_step(attempts=3)).run(agent="claude:claude-opus-4-1")
    assert (report.status, report.error.code, len(stage.agent_attempts())) == ("failure", "agent_failed", 1)
    assert {request.body["model"] for request in server.requests} == {"claude-opus-4-1"}


async def test_no_connection_is_an_outage(stage):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        stage.configure(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")
        pause = await first_pause(stage.given(one_step()))
    assert pause.reason == "outage"


async def test_a_stalled_stream_costs_no_work(stage, server):
    stage.configure(env={"CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS": "10000"})
    server.add(stage.create("src/b.py", "y = 1"), Stall(), *SUBMIT)
    report = await stage.given(one_step()).run()
    assert (report.status, stage.changed(), len(stage.agent_attempts())) == ("success", ["src/b.py"], 1), report


async def test_protected_files_can_be_written_but_nothing_outside_the_worktree(stage, agent, server):
    names = [".husky/pre-commit", ".npmrc", ".pre-commit-config.yaml", ".vscode/settings.json"]
    outside = stage.folder / "outside"
    stage.given("roles:\n  engineer: {prompt: Build., write: ['**']}\n" + one_step())
    server.add(*(stage.create(name, "{}") for name in names), agent.create(outside, "no"), stage.create(".git", "no"))
    server.add(agent.shell("mkdir .devcontainer && echo {} > .devcontainer/devcontainer.json"), *SUBMIT)
    report = await stage.run()
    assert (report.status, stage.changed()) == ("success", [".devcontainer/devcontainer.json", *names]), report
    assert not outside.exists() and "not allowed" in server.requests[5].latest


async def test_the_tokens_of_compaction_are_counted(stage, agent, server):
    too_long = Error(400, "prompt is too long: 200001 tokens > 200000 maximum", code="invalid_request_error")
    server.add(*(agent.shell(f"echo {n}") for n in range(3)), too_long, "<summary>It went well.</summary>", *SUBMIT)
    report = await stage.given(one_step()).run()
    assert report.status == "success" and "It went well." in server.requests[5].conversation, report
    assert (report.usage["tokens"], len(stage.sent())) == (6 * TOKENS_PER_REPLY, 1)
