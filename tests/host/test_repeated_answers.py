"""An answer that is sent twice, as by an HTTP client that retries, must not reach the next request."""

import pytest

from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]

STAGES = "steps: {staging: {wait: Staging, next: prod}, prod: {wait: Prod, next: all}, all: {wait: All, next: success}}"
YES = {"approved": True}


async def test_invariant_7_an_answer_that_is_sent_twice_does_not_approve_the_next_wait(lab):
    await lab.given(STAGES).run(repo=None)
    async with lab.open() as system:
        staging = await system.answer("d", YES)
        assert await system.answer("d", YES) == staging
        waiting = await system.resume("d")
    async with lab.open() as system:
        refused, prod = await refusal(system.answer("d", YES)), waiting.pending[0].request
        assert (refused.code, f"request={prod!r}" in refused.message) == ("ambiguous_answer", True)
        assert (await system.answer("d", YES, staging), await system.resume("d")) == (staging, waiting)
        await system.answer("d", YES, prod)
        await system.resume("d")
        assert (await refusal(system.answer("d", YES))).code == "ambiguous_answer"
        await system.answer("d", {"approved": False})
        assert (await system.resume("d")).status == "success"


async def test_an_answer_that_named_its_request_makes_no_later_one_ambiguous(lab):
    (staging,) = (await lab.given(STAGES).run(repo=None)).pending
    await lab.resume(YES, request=staging.request)
    async with lab.open() as system:
        assert (await system.answer("d", YES)).startswith("prod-")


@pytest.mark.slow
def test_the_printed_command_of_an_intervention_rules_on_that_one_only(lab):
    lab.given(f"steps: {{deploy: {{run: '{lab.effect}; kill -9 $PPID', next: success}}}}")
    lab.cli(*lab.run_arguments())
    (first,) = lab.json("resume", "d", expect=4)["pending"]
    restart = next(line for line in first["prompt"].splitlines() if "--recover restart" in line).split()[1:]
    lab.cli(*restart, expect=-9)
    lab.cli(*restart, expect=4)
    lab.cli(*restart, expect=4)
    assert lab.effects() == ["deploy", "deploy"]
