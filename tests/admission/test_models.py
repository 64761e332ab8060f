"""`effort` and `PROVIDER:default`, as admission freezes them. The program here only answers admission's questions."""

import json

import pytest

from jumar.system.doctor import examine
from tests.support.lab import once, refusal
from tests.support.repos import write

pytestmark = [pytest.mark.anyio, once, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

WORKFLOW = """
roles:
  engineer:
    prompt: Build.
    effort: medium
    routes: {quick: {prompt: Hurry., effort: low}, usual: {prompt: Go on.}}
  reviewer: {prompt: Review.}
steps:
  stop: {run: 'false', next: build}
  build: {role: engineer, prompt: p, next: review}
  review: {role: reviewer, prompt: p, next: success}
"""
PROGRAM = """#!/bin/sh
[ "$1" = --version ] && exec echo "$VERSION"
printf '%s\\n' '{answer}'
exec cat > /dev/null
"""


@pytest.fixture(autouse=True)
def program(lab, monkeypatch):
    def install(model="m-1", version="9.0.0"):
        response = {"request_id": "get_settings", "response": {"applied": {"model": model}}}
        text = PROGRAM.format(answer=json.dumps({"type": "control_response", "response": response}))
        settings = f'[providers.claude]\ncommand = "./claude-{version}"\nenv = {{VERSION = "{version}"}}\n'
        write(lab.home, {f"claude-{version}": text, "jumar.toml": settings})
        (lab.home / f"claude-{version}").chmod(0o755)

    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-canary-0123456789")
    lab.given(WORKFLOW)
    install()
    return install


async def admit(lab, **options):
    async with lab.open() as system:
        return await lab.admit(system, **{"agent": "claude:m", **options})


def efforts(activation):
    """Of engineer.quick, engineer.usual and reviewer."""
    return [
        each.agent.effort for each in sorted(activation.manifest.bindings, key=lambda each: (each.role, each.route))
    ]


@pytest.mark.parametrize(
    ("effort", "frozen"),
    [
        (None, ["low", "medium", None]),
        ("high", ["high"] * 3),
        ({"*": "low", "engineer": "high", "engineer.quick": "max"}, ["max", "high", "low"]),
    ],
)
async def test_the_request_comes_before_the_route_and_the_route_before_its_role(lab, effort, frozen):
    await admit(lab, effort=effort)
    async with lab.open() as system:
        assert efforts(await system.activation("d")) == frozen
    assert "effort" in (await refusal(admit(lab, effort={"reviewer": "max"}))).message


async def test_a_mistaken_effort_is_refused(lab):
    assert "Did you mean 'high'" in (await refusal(admit(lab, effort="hihg"))).message
    assert (await refusal(admit(lab, effort={"enginer": "low"}))).code == "unknown_role"
    assert (await refusal(admit(lab, effort=3))).code == "invalid_argument"
    lab.given(WORKFLOW.replace("effort: low", "effort: lots"))
    assert "lots" in (await refusal(admit(lab))).message


@pytest.mark.slow
async def test_the_commands_take_an_effort_and_a_fork_keeps_the_others(lab):
    lab.cli(*lab.run_arguments(), "--agent", "claude:m", "--effort", "high", "--effort", "engineer.quick=max", expect=1)
    lab.cli("fork", "d", "--from", "stop", "--id", "f", "--effort", "reviewer=low", expect=1)
    async with lab.open() as system:
        assert [efforts(await system.activation(id)) for id in "df"] == [
            ["max", "high", "high"],
            ["max", "high", "low"],
        ]


async def test_default_is_frozen_and_a_replay_or_a_fork_keeps_it_when_the_programs_changes(lab, program):
    assert (await lab.run(agent="claude:default")).status == "failure"
    program("m-2")
    async with lab.open() as system:
        forked = await system.fork("d", "stop", id="f")
    replayed, new = [await admit(lab, agent="claude:default", id=id) for id in "de"]
    models = [{each.agent.model for each in it.manifest.bindings} for it in (replayed, forked, new)]
    assert models == [{"m-1"}, {"m-1"}, {"m-2"}]


async def test_a_default_that_the_program_does_not_tell_is_refused(lab, program):
    program(model=None)
    assert "Name one: agent='claude:MODEL'" in (await refusal(admit(lab, agent="claude:default"))).message


async def test_a_program_that_is_too_old_is_refused_by_a_run_and_by_doctor(lab, program):
    program(version="2.1.243")
    refused = await refusal(admit(lab))
    [check] = [check for check in await examine(lab.home) if check.name == "claude"]
    assert (refused.code, check.ready) == ("provider_unavailable", False)
    assert "is version 2.1.243, and the oldest" in check.problems[0].why in refused.message
