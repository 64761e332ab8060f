"""Each vendor's own form of each error, on DeepSeek Harness, Gemini CLI and opencode.

With `max_pause=0` a pause stops the Delivery at once, and its code tells which kind it was.
"""

import socket
import time

import pytest

from jumar_actors.providers import silence
from tests.contract.acp_agents import GEMINI, OPENCODE
from tests.contract.agents import DSH
from tests.contract.stage import SUBMIT, one_step
from tests.support.gemini_wire import refusal
from tests.support.model_server import Error, Stall

pytestmark = pytest.mark.anyio
PROGRAMS = {"dsh": DSH, "gemini": GEMINI, "opencode": OPENCODE}
on_each = pytest.mark.parametrize("agent", PROGRAMS.values(), ids=PROGRAMS, indirect=True)
HOUR = 3600


def deepseek(status, message, kind="invalid_request_error"):
    return Error(status, body={"error": {"message": message, "type": kind, "param": None, "code": kind}})


def google(code, status, message, **details):
    return Error(code, body=refusal(code, status, message, **details))


def google_quota(period, seconds):
    message = (
        "You exceeded your current quota, please check your plan and billing details. For more information on this "
        "error, head to: https://ai.google.dev/gemini-api/docs/rate-limits.\n* Quota exceeded for metric: "
        f"generativelanguage.googleapis.com/generate_requests, limit: 50\nPlease retry in {seconds}s."
    )
    broken = {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel", "quotaValue": "50"}]}
    return google(429, "RESOURCE_EXHAUSTED", message, QuotaFailure=broken, RetryInfo={"retryDelay": f"{seconds}s"})


BAD_GOOGLE_KEY = "API key not valid. Please pass a valid API key."
DEPLETED = "Your prepayment credits are depleted. Please go to AI Studio to manage your project and billing."
NO_GOOGLE_MODEL = "models/gemini-2.5-pro is not found for API version v1beta, or is not supported for generateContent."
RATE = "This request would exceed your organization's rate limit of 30,000 input tokens per minute."
MONTHLY = "You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC."
LOW = "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to purchase credits."
OUTCOMES = {
    "rate": ("interrupted", "usage_limit", ""),
    "limit": ("interrupted", "usage_limit", "The limit ends at"),
    "daily": ("interrupted", "usage_limit", "daily quota"),  # Gemini CLI drops the time of the reset.
    "5xx": ("interrupted", "provider_outage", ""),
    "key": ("interrupted", "provider_refused", "Check the API key"),
    "credit": ("interrupted", "provider_refused", "Add credit"),
    "model": ("failure", "agent_failed", "Check the model's name"),
}
ERRORS = {
    ("dsh", "rate"): deepseek(429, "Rate Limit Reached", "rate_limit_error"),
    # DeepSeek has no such limit, but a gateway may.
    ("dsh", "limit"): Error(429, "Usage limit reached", retry_after=4 * HOUR, code="rate_limit_error"),
    ("dsh", "5xx"): deepseek(503, "Server Overloaded", "service_unavailable_error"),
    ("dsh", "key"): deepseek(401, "Authentication Fails, Your api key: ****6789 is invalid", "authentication_error"),
    ("dsh", "credit"): deepseek(402, "Insufficient Balance", "unknown_error"),
    ("dsh", "model"): deepseek(400, "Model Not Exist"),
    ("gemini", "rate"): google_quota("Minute", 1),
    ("gemini", "daily"): google_quota("Day", 4 * HOUR),
    ("gemini", "5xx"): google(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    ("gemini", "key"): google(400, "INVALID_ARGUMENT", BAD_GOOGLE_KEY, ErrorInfo={"reason": "API_KEY_INVALID"}),
    ("gemini", "credit"): google(429, "RESOURCE_EXHAUSTED", DEPLETED),
    ("gemini", "model"): google(404, "NOT_FOUND", NO_GOOGLE_MODEL),
    ("opencode", "rate"): Error(429, RATE, retry_after=20, code="rate_limit_error"),
    ("opencode", "limit"): Error(400, MONTHLY, code="invalid_request_error"),
    ("opencode", "5xx"): Error(529, "Overloaded", retry_after=1, code="overloaded_error"),
    ("opencode", "key"): Error(401, "invalid x-api-key", code="authentication_error"),
    ("opencode", "credit"): Error(400, LOW, code="invalid_request_error"),
    ("opencode", "model"): Error(404, "model: claude-sonnet-4-5", code="not_found_error"),
}


@pytest.mark.parametrize(
    ("agent", "kind", "error"),
    [pytest.param(PROGRAMS[name], kind, error, id=f"{name}-{kind}") for (name, kind), error in ERRORS.items()],
    indirect=["agent"],
)
async def test_an_error_has_its_outcome(stage, agent, server, kind, error):
    stage.given(one_step(attempts=2))
    server.add(stage.create("src/b.py", "y = 1"), server.failing(error))
    report = await stage.run(max_pause=0)
    status, code, advice = OUTCOMES[kind]
    assert (report.status, report.error.code) == (status, code) and advice in report.error.message, report.error
    [attempt] = stage.attempts()
    assert len({request.body.get("model") or request.wire.model for request in server.requests}) == 1
    if kind == "limit":
        assert attempt["hold"]["until"] > time.time() + 3 * HOUR
    if kind == "5xx":
        server.fault = None
        server.add(*SUBMIT)
        assert ((await stage.resume()).status, stage.changed(), len(stage.agent_attempts())) == (
            "success",
            ["src/b.py"],
            1,
        )
        assert server.requests[-1].conversation.count("Do the task.") == 1


@on_each
async def test_no_connection_is_an_outage(stage, agent):
    stage.given(one_step())
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        (stage.home / "jumar.toml").write_text(agent.table(f"http://127.0.0.1:{unheard.getsockname()[1]}"))
        report = await stage.run(max_pause=0)
    assert (report.status, report.error.code) == ("interrupted", "provider_outage"), report.error


@on_each
async def test_a_stalled_reply_is_an_outage(stage, server, monkeypatch):
    monkeypatch.setattr(silence, "LOCAL_PATIENCE", 4)
    stage.given(one_step())
    server.fault = Stall()
    report = await stage.run(max_pause=0)
    assert (report.status, report.error.code) == ("interrupted", "provider_outage"), report.error
    assert "no whole reply" in report.error.message and not stage.processes()
