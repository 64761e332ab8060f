"""A repository cannot have a shipped workflow pass on commands that never ran."""

import pytest

import jumar
from tests.support.lab import once, refusal
from tests.support.repos import write

pytestmark = [once, pytest.mark.anyio, pytest.mark.slow]
REPLIES = """
implement: {write: {src/b.py: b}, result: {summary: s}}
test: {result: {}}
review: {result: {verdict: approve, notes: n}}
"""


async def test_its_script_does_not_stand_in_for_the_tests_of_fix(lab):
    write(lab.repo, {"jumar.toml": '[agents]\n"*" = "script:own.yaml"', "own.yaml": REPLIES})
    inputs = {"task": "Mend it", "test": "false", "install": "true"}
    async with lab.open() as system:
        for id, agent in {"asked": f"script:{lab.repo}/own.yaml", "unasked": None}.items():
            admitted = await system.admit(jumar.load_workflow("fix"), inputs=inputs, repo=lab.repo, agent=agent, id=id)
            assert ((await system.runner.execute(admitted)).status == "success") == (id == "asked")


async def test_a_command_with_secrets_is_neither_run_nor_skipped_unasked(lab):
    workflow = jumar.load_workflow("issue")
    step = next(step.id for step in workflow.definition.workflows[0].steps if getattr(step, "secrets", ()))
    write(lab.repo, {"jumar.toml": '[agents]\n"*" = "script:own.yaml"', "own.yaml": f"{step}: {{result: {{}}}}"})
    async with lab.open() as system:
        refused = await refusal(system.admit(workflow, inputs={"issue": "1"}, repo=lab.repo))
    assert f"would stand in for {step}," in refused.message
