"""A host whose code hangs, raises with its own secrets, or passes on whatever its database gave it."""

import asyncio
import enum
import threading
from datetime import date
from decimal import Decimal
from uuid import UUID

import anyio
import pytest

import jumar
from jumar_actors.language import types
from jumar_actors.system import environment
from jumar_schemas.wording import for_command_line
from tests.coordinator.test_ending import PAUSED, WORK
from tests.history.test_events import all_of, until
from tests.observation.test_on_call import Meters
from tests.observation.test_on_call import patience as patience
from tests.support.lab import refusal
from tests.support.repos import write

pytestmark = pytest.mark.anyio

PASSWORD = "canary-host-9f8Qz2Xw"
URL = f"postgres://shop:{PASSWORD}@db/shop"
CALL = {"call": "mine", "next": "success"}
AGENT = {"role": "clerk", "prompt": "p", "attempts": 1, "next": "success"}


async def run(system, step, tools=(), **options):
    roles = {"roles": {"clerk": {"prompt": "p", "tools": list(tools)}}} if "role" in step else {}
    workflow = jumar.parse_workflow({"format": 1, "name": "w", "steps": {"a": step}} | roles)
    return await system.runner.execute(await system.admit(workflow, id="d", repo=None, **options))


def connect() -> str:
    raise ConnectionError(f"cannot reach {URL}")


async def test_an_empty_list_prunes_nothing(lab):
    await lab.given("steps: {only: {end: success}}").run(repo=None)
    async with lab.open() as system:
        for nothing in ({"ids": []}, {"statuses": []}, {"ids": iter(())}, {"ids": ["d"], "statuses": []}):
            assert (await system.prune(older_than=0, **nothing)).deliveries == ()
        assert (await refusal(system.prune(all=True, works=True, ids=[]))).code == "invalid_argument"
        assert [each.delivery for each in await system.list()] == ["d"]
        for limit in (-1, "5"):
            assert (await refusal(system.list(limit=limit))).code == "invalid_argument"


@pytest.mark.parametrize("kind", ["function", "tool", "provider"])
async def test_a_tenant_is_not_shown_the_hosts_secret_in_an_error(lab, monkeypatch, kind):
    monkeypatch.setenv("DATABASE_URL", URL)

    async def agent(turn):
        return {"summary": await turn.tools[0].call() if turn.tools else connect()}

    code = {"functions": {"mine": lambda _: connect()}, "tools": {"connect": connect}, "providers": {"mine": agent}}
    async with lab.open(environment=lambda _: {}, **code) as system:
        if kind == "function":
            report = await run(system, CALL)
        else:
            report = await run(system, AGENT, ["connect"] if kind == "tool" else [], agent="mine")
        events = "".join(event.text for event in await all_of(system))
        shown = f"{report.to_dict()} {events} {(await system.logs('d')).to_dict()}"
    assert "cannot reach postgres://shop:[credential]@db/shop" in events and PASSWORD not in shown
    # A traceback begins in the host's own code.
    assert ("in connect" in events, "in invoke" in events) == (kind != "tool", False)


async def test_a_row_of_a_database_is_a_result(lab):
    size = enum.Enum("size", {"LARGE": 3})
    row = {"id": UUID(int=1), "day": date(2026, 3, 2), "price": Decimal("1.50"), "size": size.LARGE, "tags": ("a",)}
    result = {"id": "string", "day": "string", "price": "string", "size": "integer", "tags": {"array": "string"}}
    async with lab.open(functions={"mine": lambda _: row}) as system:
        report = await run(system, CALL | {"result": result})
    assert report.results == {
        "a": {"id": str(UUID(int=1)), "day": "2026-03-02", "price": "1.50", "size": 3, "tags": ["a"]}
    }


async def test_a_tools_huge_value_is_not_given_to_the_model(lab, monkeypatch):
    monkeypatch.setattr(types, "MAX_VALUE_BYTES", 10_000)

    async def agent(turn):
        return {"summary": (await turn.tools[0].call())[:200]}

    async with lab.open(tools={"dump": lambda: "x" * 10_001}, providers={"mine": agent}) as system:
        report = await run(system, AGENT, ["dump"], agent="mine")
    assert report.results["a"]["summary"].startswith("Error: The tool has run, but what it returned is too large")


@pytest.mark.parametrize("how", ["awaits", "blocks", "is cancelled", "exits"])
async def test_an_environment_that_gives_no_answer_holds_up_nothing(lab, monkeypatch, how):
    monkeypatch.setattr(environment, "ASK_TIMEOUT", 0.05, raising=False)
    over = threading.Event()

    async def unanswering(_):
        if how != "awaits":
            raise SystemExit if how == "exits" else asyncio.CancelledError
        await anyio.sleep_forever()

    try:
        async with lab.open(environment=(lambda _: over.wait(60)) if how == "blocks" else unanswering) as system:
            with anyio.fail_after(50):
                refused = await refusal(run(system, {"end": "success"}))
    finally:
        over.set()
    assert refused.code == "environment_unavailable"
    assert how not in ("awaits", "blocks") or "gave no answer" in refused.message


class FailingVault:
    is_down = False

    async def variables(self, _):
        return connect() if self.is_down else {}

    async def go_down(self, _):
        self.is_down = True


@pytest.mark.slow
async def test_stops_are_among_the_events_though_nobody_read_while_they_lasted(lab, monkeypatch):
    vault = FailingVault()

    def fail(*_, **__):
        raise OSError("the disk is away")

    lab.given("steps: {a: {call: mine, next: b}, b: {run: 'touch src/b', write: [src], next: success}}")
    async with lab.open(environment=vault.variables, functions={"mine": vault.go_down}) as system:
        stopped = await system.runner.execute(await lab.admit(system))
        vault.is_down = False
        with monkeypatch.context() as patched:
            patched.setattr("jumar_actors.custody.outcome.publish", fail)
            assert (await system.resume("d")).status == "intervention"
        await system.answer("d", {"recover": "continue"})
        assert (await system.resume("d")).status == "success"
        events = [each for each in await all_of(system) if each.kind in ("notice", "committed", "suspended", "settled")]
    assert [each.kind for each in events] == ["committed", "notice", "committed", "suspended", "settled"]
    assert (events[1].text, events[3].request.kind) == (f"It has stopped. {stopped.error.message}", "intervention")


async def test_a_follower_is_told_once_of_a_stop_that_needs_a_person(lab):
    vault = FailingVault()

    lab.given("steps: {a: {call: mine, next: b}, b: {run: 'true', next: success}}")
    async with lab.open(environment=vault.variables, functions={"mine": vault.go_down}) as system:
        report = await system.runner.execute(await lab.admit(system, repo=None))
        with anyio.fail_after(50):
            seen = await until(stream := system.events("d"), "notice")
        assert (report.status, seen[-1].text) == ("interrupted", f"It has stopped. {report.error.message}")
        with anyio.move_on_after(0.1):
            await anext(stream)
        vault.is_down = False
        await system.resume("d")
        assert [event for event in await all_of(system) if event.kind == "notice"] == seen[-1:]


@pytest.mark.slow
async def test_an_intervention_that_is_no_steps_is_an_event_is_measured_and_is_worded_for_its_reader(lab):
    await lab.given(PAUSED, WORK).run()
    write(lab.repo, {".git/refs/heads/jumar/d.lock": ""})
    asked, meters = [], Meters()

    async def ask(request):
        asked.append(request.prompt)

    (pending,) = (await lab.resume({"approved": True}, on_intervention=ask)).pending
    async with lab.open(meter_provider=meters.provider) as system:
        with anyio.fail_after(50):
            event = (await until(system.events("d"), "suspended", "intervention"))[-1]
    assert (event.request, asked) == (pending, [pending.prompt])
    assert pending.prompt.endswith(f"\n  system.answer('d', {{'recover': 'continue'}}, {pending.request!r})")
    assert meters.by("jumar.request.oldest.age")[None] > 0
    with for_command_line():
        async with lab.open() as system:
            (same,) = (await system.runner.inspect("d")).pending
    assert same.prompt.endswith(f"\n  jumar resume d --recover continue --request {pending.request}")


async def test_artifacts_are_given_version_by_version(lab):
    def draft(call):
        (call.workspace / "PLAN.md").write_text(call.step)

    lab.given(
        """
        artifacts: {plan: {path: PLAN.md, states: [draft, final]}}
        steps:
          one: {call: draft, write: [PLAN.md], produces: {plan: draft}, next: two}
          two: {call: draft, write: [PLAN.md], produces: {plan: final}, next: success}
        """
    )
    async with lab.open(functions={"draft": draft}) as system:
        await system.runner.execute(await lab.admit(system))
        versions = await system.artifacts("d")
    assert [
        (each.name, each.step, each.version.number, each.version.state, each.version.text) for each in versions
    ] == [
        ("plan", "one", 1, "draft", "one"),
        ("plan", "two", 2, "final", "two"),
    ]
