"""Each failure in the form in which OpenAI or GitHub sends it, and what becomes of the Delivery."""

import socket
import time
from datetime import UTC, datetime

import anyio
import pytest

from jumar_actors.providers import conversation, silence
from tests.contract.accounts import ChatGpt, GitHub
from tests.contract.agents import CODEX, COPILOT
from tests.contract.stage import PATIENCE, SUBMIT, on, one_step
from tests.support.model_server import Call, Error, Stall

pytestmark = pytest.mark.anyio
HOUR = 3600


@pytest.fixture(autouse=True)
def no_resends(monkeypatch):
    monkeypatch.setattr(conversation, "MAX_RESENDS", 0)


async def outcome(stage, **options):
    """The first pause's reason or else the error's code, its words, and the hours until the next try."""
    reports = []

    async def run():
        reports.append(await stage.run(**options))

    stage.given(one_step(attempts=3))
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run)
            while not (reports or (pauses := [each.paused for each in stage.events if each.paused])):
                await anyio.sleep(0.05)
            tasks.cancel_scope.cancel()
    assert len(stage.agent_attempts()) == 1
    if reports:
        assert reports[0].error, reports[0]
        return f"{reports[0].status}: {reports[0].error.code}", reports[0].error.message, None
    hours = round((pauses[0].until.timestamp() - time.time()) / HOUR)
    return f"paused: {pauses[0].reason}", stage.attempts()[0]["hold"]["why"], hours


def refusal(status, message, headers=None, **error):
    return Error(status, headers=headers or {}, body={"error": {"message": message, **error}})


def chatgpt_limit(has_headers):
    def reply(_):
        soon, late = int(time.time()) + HOUR, int(time.time()) + 20 * HOUR
        windows = {"primary-used-percent": 40, "primary-window-minutes": 300, "primary-reset-at": soon}
        windows |= {"secondary-used-percent": 100, "secondary-window-minutes": 10080, "secondary-reset-at": late}
        headers = {f"x-codex-{name}": value for name, value in windows.items() if has_headers}
        why = "The usage limit has been reached"
        return refusal(429, why, headers, type="usage_limit_reached", plan_type="plus", resets_at=late)

    return reply


LIMIT, OUTAGE = "paused: usage_limit", "paused: outage"
PERSON, FAILURE = "interrupted: provider_refused", "failure: agent_failed"
NO_QUOTA = "You exceeded your current quota, please check your plan and billing details."
NOT_ON_PLAN = "The 'gpt-6.1-sol' model is not supported when using Codex with a ChatGPT account."
OPENAI = {
    "weekly-limit": (chatgpt_limit(True), LIMIT, "usage limit", 20),
    "limit-with-no-headers": (chatgpt_limit(False), LIMIT, "usage limit", 20),
    "rate": (
        refusal(429, "Rate limit", {"retry-after": 2 * HOUR}, code="rate_limit_exceeded"),
        LIMIT,
        "429",
        2,
    ),
    "500": (refusal(500, "The server had an error", type="server_error"), OUTAGE, "high demand", 0),
    "overloaded": (refusal(503, "Overloaded", code="server_is_overloaded"), OUTAGE, "503", 0),
    "key": (refusal(401, "Incorrect API key provided", code="invalid_api_key"), PERSON, "Check the API key", None),
    "quota": (refusal(429, NO_QUOTA, type="insufficient_quota", code="insufficient_quota"), PERSON, "cannot pay", None),
    "plan": (refusal(429, "Not included", type="usage_not_included"), PERSON, "cannot pay", None),
    "model": (Error(400, body={"detail": NOT_ON_PLAN}), FAILURE, "not supported", None),
}


@on(CODEX)
@pytest.mark.parametrize(("fault", "end", "words", "hours"), OPENAI.values(), ids=OPENAI)
async def test_openai(stage, server, fault, end, words, hours):
    server.fault = fault
    seen, why, wait = await outcome(stage)
    assert (seen, wait) == (end, hours) and words in why and '{"' not in why, why
    assert {request.body["model"] for request in server.requests} == {CODEX.model}


def github_limit(code):
    return refusal(429, "Sorry, you have been rate-limited.", {"retry-after": 4 * HOUR}, code=code)


def github_quota(_):
    reset = datetime.fromtimestamp(time.time() + 20 * HOUR, UTC).strftime("%Y-%m-%dT%H%%3A%M%%3A%SZ")
    headers = {"x-quota-snapshot-premium_interactions": f"ent=300&ov=0.0&ovPerm=false&rem=0.0&rst={reset}"}
    return refusal(402, "You have no quota", headers, code="quota_exceeded")


GITHUB = {
    "weekly-limit": (github_limit("user_weekly_rate_limited"), LIMIT, "limit", 4),
    "model-limit": (github_limit("user_model_rate_limited"), LIMIT, "limit", 4),
    "rate": (Error(429, "Too many requests", retry_after=2 * HOUR), LIMIT, "limit", 2),
    "monthly-quota": (github_quota, LIMIT, "quota", 20),
    "billing": (refusal(402, "Set up billing", code="billing_not_configured"), PERSON, "billing", None),
    "503": (refusal(503, "Overloaded", code="model_overloaded"), OUTAGE, "503", 0),
    "token": (refusal(401, "unauthorized: token expired"), PERSON, "401", None),
    "model": (
        refusal(400, "The model is not supported.", code="model_not_supported"),
        FAILURE,
        "model",
        None,
    ),
}


@on(COPILOT)
@pytest.mark.parametrize(("fault", "end", "words", "hours"), GITHUB.values(), ids=GITHUB)
async def test_github(stage, server, fault, end, words, hours):
    GitHub(stage)
    server.fault = fault
    seen, why, wait = await outcome(stage)
    assert (seen, wait) == (end, hours) and words in why and '{"' not in why, why
    assert {request.body["model"] for request in server.requests} == {COPILOT.model}


@on(COPILOT)
@pytest.mark.parametrize(("status", "end"), [(401, PERSON), (503, OUTAGE)])
async def test_github_does_not_accept_the_token_or_cannot_check_it(stage, server, status, end):
    GitHub(stage).status = status
    seen, why, _ = await outcome(stage)
    assert (seen, server.requests) == (end, []), why


@on(COPILOT)
async def test_no_other_model_stands_in_for_one_that_github_does_not_offer(stage, server):
    GitHub(stage)
    server.add(*SUBMIT)
    seen, why, _ = await outcome(stage, agent="copilot:gone")
    assert (seen, server.requests) == (FAILURE, []) and "gone" in why, why


@on(COPILOT)
async def test_no_other_model_stands_in_for_one_that_is_withdrawn_during_a_session(stage, server):
    github = GitHub(stage)
    stage.given(one_step("ask: true"))
    server.add(Call("ask_question", question="Which?"), *SUBMIT)
    assert (await stage.run()).status == "waiting"
    github.models.remove(COPILOT.model)
    report = await stage.resume("This", max_pause=0)
    assert (report.status, [request.body["model"] for request in server.requests]) == ("failure", [COPILOT.model])


@on(COPILOT)
async def test_copilot_does_not_pass_on_a_gateways_retry_after_so_the_pause_backs_off(stage, server):
    server.fault = Error(429, retry_after=2 * HOUR)
    seen, why, wait = await outcome(stage)
    assert (seen, wait) == (LIMIT, 0), why


@on(CODEX, COPILOT)
async def test_no_connection(stage):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        stage.configure(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        seen, why, _ = await outcome(stage)
    assert seen == OUTAGE, why


@on(CODEX, COPILOT)
async def test_a_stalled_stream(stage, server, monkeypatch):
    monkeypatch.setattr(silence, "LOCAL_PATIENCE", 3)
    server.fault = Stall()
    seen, why, _ = await outcome(stage)
    assert seen == OUTAGE, why


@on(CODEX)
@pytest.mark.parametrize("cause", ["ended", "unreachable"])
async def test_a_chatgpt_login_that_cannot_be_renewed(stage, server, cause):
    chatgpt = ChatGpt(stage, life=100 * HOUR)
    chatgpt.serial, chatgpt.is_down = 5, cause == "unreachable"
    server.fault = refusal(401, "Your authentication token has expired.", code="token_expired")
    seen, why, _ = await outcome(stage)
    assert seen == (PERSON if cause == "ended" else OUTAGE), why


@on(CODEX, COPILOT)
async def test_a_silent_command_is_no_stall(stage, agent, server, monkeypatch):
    heard, tools = silence.Silence.heard, []

    def impatient(self, *, runs_tool=False):
        tools.append(runs_tool)
        self.patience = 1 if runs_tool else PATIENCE
        heard(self, runs_tool=runs_tool)

    monkeypatch.setattr(silence.Silence, "heard", impatient)
    stage.given(one_step())
    server.add(agent.shell("sleep 2"), *SUBMIT)
    assert (await stage.run(max_pause=0)).status == "success" and any(tools)


@on(CODEX)
async def test_codex_is_stopped_when_openai_answers_with_another_model(stage, server):
    class Rerouting(server.RequestHandlerClass):
        def end_headers(self):
            self.send_header("openai-model", "gpt-5.2")
            super().end_headers()

    server.RequestHandlerClass = Rerouting
    server.add(*SUBMIT)
    seen, why, _ = await outcome(stage)
    assert seen == PERSON and "gpt-5.2 in place of" in why, why
