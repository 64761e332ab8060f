import itertools

import pytest

from tests.contract.agents import CLAUDE, DSH, KEY
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import Drop, Error, Text

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (Error(401, f"Your api key {KEY} is invalid"), "Check the API key"),
        (Error(404, "no such model", code="model_not_found"), "Check the model's name"),
    ],
    ids=["401", "404"],
)
async def test_a_bad_key_or_model_is_not_tried_again(stage, server, error, advice):
    stage.given(one_step(attempts=3))
    server.add(*[error] * 3)
    report = await stage.run()
    assert (report.status, report.error.code, len(stage.attempts())) == ("failure", "agent_failed", 1)
    assert advice in report.error.message and not stage.files_holding(KEY)


async def test_a_passing_fault_costs_no_work_and_retry_after_is_honoured(stage, server):
    stage.given(one_step())
    server.add(stage.create("src/b.py", "y = 1"), Error(429, retry_after=3), Error(500), Drop(), *SUBMIT)
    report = await stage.run()
    assert report.status == "success" and stage.changed() == ["src/b.py"], report
    assert server.requests[2].at - server.requests[1].at >= 3


@pytest.mark.parametrize("status", [429, 500])
async def test_a_lasting_fault_fails_the_attempt_and_another_follows(stage, agent, server, status):
    stage.given(one_step(attempts=2))
    server.add(*[Error(status, retry_after=1)] * agent.tries, *SUBMIT)
    assert (await stage.run()).status == "success"
    failed, _ = stage.attempts()
    assert failed["outcome"]["code"] == "agent_failed"
    assert status == 500 or all(b.at - a.at >= 1 for a, b in itertools.pairwise(server.requests[:-1]))


@on(DSH, CLAUDE)
async def test_a_long_retry_after_is_left_to_the_workflow(stage, server):
    stage.given(one_step())
    server.add(Error(429, retry_after=300))
    await stage.run()
    outcome = stage.attempts()[0]["outcome"]
    assert outcome["retryable"] and 300 <= outcome["retry_after"] < 400


OVERFLOW = "prompt is too long: 9 tokens > 8 maximum. This model's maximum context length is 8 tokens"


@pytest.mark.parametrize(
    "reply",
    [Error(400, OVERFLOW, code="context_length_exceeded"), Text('{"summary": "ok"}', stop_reason="max_tokens")],
    ids=["context", "output"],
)
async def test_a_token_limit_is_never_success(stage, server, reply):
    stage.given(one_step())
    server.add(SUBMIT[0], *[reply] * 30)
    report = await stage.run()
    assert report.status == "failure" and "token limit" in report.error.message, report
    assert stage.attempts()[0]["outcome"]["retryable"]
