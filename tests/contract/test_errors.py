import pytest

from tests.contract.stage import SUBMIT, one_step
from tests.support.model_server import Drop, Error, Text

pytestmark = pytest.mark.anyio


async def test_an_unknown_model_is_a_failure_and_is_not_tried_again(stage, server):
    stage.given(one_step(attempts=3))
    server.add(*[Error(404, "no such model", code="model_not_found")] * 3)
    report = await stage.run()
    assert (report.status, report.error.code, len(stage.agent_attempts())) == ("failure", "agent_failed", 1)
    assert "Check the model's name" in report.error.message


async def test_a_passing_fault_costs_no_work_and_retry_after_is_honoured(stage, server):
    stage.given(one_step())
    server.add(stage.create("src/b.py", "y = 1"), Error(429, retry_after=3), Error(500), Drop(), *SUBMIT)
    report = await stage.run()
    assert report.status == "success" and stage.changed() == ["src/b.py"], report
    assert server.requests[2].at - server.requests[1].at >= 3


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
