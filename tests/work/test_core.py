import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import anyio
import pytest

import jumar
import jumar.work
from jumar.work import Observation, Provider, Ref
from tests.work.rig import Tickets, brief, kinds, once, refused

pytestmark = pytest.mark.anyio
UNREACHABLE = ("unknown", None, False, "unreachable")


@pytest.fixture
def tickets(core):
    core.register_provider("tickets", tickets := Tickets())
    return tickets


@once
async def test_a_work_is_closed_and_reopened_only_when_told(core, tickets):
    for number, outcome in enumerate(("succeeded", "failed", "cancelled", "abandoned")):
        tickets.answer = Observation("terminal", outcome)
        assert (await core.start("login", "tickets", {"id": str(number)})).projection.outcome == outcome
        assert (await core.get("login")).state == "open"
    closed = await core.close("login", reason="shipped")
    assert (closed.state, closed.reason, len(closed.executions)) == ("completed", "shipped", 4)
    assert await core.close("login") == closed
    with refused("work_closed", "work.reopen"):
        await core.close("login", "abandoned")
    assert (await core.reopen("login")).closed_at is None
    await core.reopen("login")
    await core.close("login", "abandoned")
    told = [kind for kind in await kinds(core) if kind.startswith("work")]
    assert told == ["work_created", "work_completed", "work_reopened", "work_abandoned"]


@once
async def test_a_closed_work_takes_nothing_new_and_its_executions_go_on(core, tickets):
    tickets.answer = Observation("active", resumable_now=True)
    await core.start("login", "tickets", {"id": "1"})
    await core.close("login")
    for call in (core.start, core.attach):
        with refused("work_closed"):
            await call("login", "tickets", {"id": "2"})
    with refused("work_closed"):
        await core.resume("login.1")
    assert (await core.observe("login.1")).projection.phase == "active"
    tickets.answer = Observation("terminal", "failed")
    assert (await core.observe("login.1")).projection.outcome == "failed"
    assert (await core.get("login")).state == "completed"


@once
async def test_works_are_made_once_and_listed_newest_first(core, monkeypatch):
    assert await core.create("Make login work", id="login") == await core.get("login")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-very-secret")
    other = await core.create("Rotate the key sk-very-secret")
    assert other.id.startswith("rotate-the-key-")
    assert other.objective == "Rotate the key [credential]"
    await core.close(other.id)
    assert [work.id for work in await core.list()] == [other.id, "login"]
    assert [work.id for work in await core.list("open")] == ["login"]
    assert [work.id for work in await core.list(limit=1)] == [other.id]


@once
async def test_bad_calls_are_refused_and_change_nothing(core, tickets):
    ticket = {"id": "1"}
    for code, match, call in [
        ("id_conflict", "another objective", lambda: core.create("Other", id="login")),
        ("invalid_id", "cannot be", lambda: core.create("Other", id="a.1")),
        ("invalid_argument", "not empty", lambda: core.create(" ")),
        ("invalid_argument", "UTF-8", lambda: core.create("\udc80")),
        ("invalid_argument", "Shorten", lambda: core.close("login", reason="x" * 8001)),
        ("invalid_argument", "completed, abandoned", lambda: core.close("login", "open")),
        ("invalid_argument", "'open'", lambda: core.list("opne")),
        ("invalid_argument", "whole number", lambda: core.list(limit=-1)),
        ("unknown_work", "Did you mean login", lambda: core.get("logn")),
        ("unknown_work", "work.list", lambda: core.facts(7)),
        ("unknown_execution", "WORK.NUMBER", lambda: core.observe("\udc80")),
        ("unknown_execution", "login.9", lambda: core.start("login", "tickets", ticket, parent="login.9")),
        ("unknown_provider", "'tickets'", lambda: core.start("login", "Tickets", ticket)),
        ("invalid_request", "mapping", lambda: core.start("login", "tickets", "1")),
        ("invalid_ref", "got a str", lambda: core.start("login", "tickets", ticket, inputs=["x"])),
        ("provider_error", "KeyError", lambda: core.start("login", "tickets")),
    ]:
        with refused(code, match):
            await call()
    assert await kinds(core) == ["work_created"]


@once
async def test_the_ledger_holds_material_facts_and_polling_adds_none(core, tickets):
    report = Ref("ArtifactRef", "files", "report")
    await core.start("login", "tickets", {"id": "1"}, inputs=[Ref("WorkspaceRef", "git", "app")])
    begun = ["execution_created", "native_ref", "ref_attached", "execution_dispatched", "execution_started"]
    assert await kinds(core) == ["work_created", *begun]
    position = (await core.facts("login"))[-1].position
    for answer in (
        Observation("active", detail="queued"),
        Observation("active", freshness="stale"),
        Observation("active", resumable_now=True),
        Observation("terminal", "succeeded", outputs=[report]),
    ):
        tickets.answer = answer
        for _ in range(3):
            assert brief(await core.observe("login.1")) == (
                answer.phase,
                answer.outcome,
                answer.resumable_now,
                answer.freshness,
            )
    news = await core.facts("login", after=position)
    assert [fact.kind for fact in news] == ["projection_changed", "ref_attached", "execution_terminal"]
    assert (await core.link("login.1", outputs=[report])).outputs == (report,)
    assert await core.facts("login", after=news[-1].position) == []


async def test_an_observation_that_fails_is_unknown_and_unreachable(core, tickets, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-very-secret")
    await core.start("login", "tickets", {"id": "1"})
    for answer, why in [
        (ConnectionError("refused sk-very-secret"), "ConnectionError: refused [credential]"),
        ("succeeded", "gave a str"),
        (Observation("terminal", "succeeded", outputs=[Ref("OddRef", "x", "1")]), "No Ref type 'OddRef'"),
        (anyio.sleep_forever, "no answer in 0.01 s"),
    ]:
        tickets.answer, tickets.observe_timeout = answer, 0.01
        seen = await core.observe("login.1")
        assert (brief(seen), seen.ended_at) == (UNREACHABLE, None)
        assert why in seen.detail
    tickets.answer = Observation("active")
    assert brief(await core.observe("login.1")) == ("active", None, False, "observed")
    assert (await kinds(core))[-3:] == ["execution_started", "projection_changed", "projection_changed"]


async def test_what_was_not_asked_is_stale_unless_it_has_ended_for_good(core, tickets):
    await core.start("login", "tickets", {"id": "1"})
    tickets.answer = Observation("terminal", "succeeded")
    ended = await core.start("login", "tickets", {"id": "2"})
    assert [each.projection.freshness for each in await core.executions("login")] == ["stale", "observed"]
    tickets.answer, tickets.asked = OSError("down"), 0
    assert [*map(brief, await core.executions("login", observe=True))] == [UNREACHABLE, brief(ended)]
    assert tickets.asked == 1
    assert brief(await core.observe(ended.id)) == UNREACHABLE
    tickets.answer = Observation("terminal", "succeeded")
    assert (await core.observe(ended.id)).ended_at == ended.ended_at


@once
async def test_a_process_without_the_provider_records_nothing(core, tickets):
    await core.start("login", "tickets", {"id": "1"})
    before = await core.facts("login")
    async with jumar.open() as other:
        assert brief(await other.work.observe("login.1")) == ("active", None, False, "stale")
        with refused("unknown_provider"):
            await other.work.resume("login.1")
    assert await core.facts("login") == before


@once
async def test_supports_resume_is_not_resumable_now(core, tickets):
    await core.start("login", "tickets", {"id": "1"})
    with refused("not_resumable", "it is active"):
        await core.resume("login.1")
    tickets.answer = Observation("terminal", "failed", resumable_now=True)
    assert (await core.resume("login.1")).id == "login.1"
    tickets.supports_resume = False
    assert not (await core.observe("login.1")).projection.resumable_now
    with refused("provider_unsupported"):
        await core.resume("login.1")


async def test_a_slow_old_answer_does_not_overwrite_a_newer_one(core, tickets):
    await core.start("login", "tickets", {"id": "1"})

    async def overtaken():
        tickets.answer = Observation("terminal", "succeeded")
        await core.observe("login.1")
        return Observation("active")

    tickets.answer = overtaken
    assert (await core.observe("login.1")).projection.outcome == "succeeded"
    assert (await kinds(core))[-2:] == ["execution_started", "execution_terminal"]


@once
async def test_one_native_instance_is_one_execution_of_one_work(core, tickets):
    first = await core.attach("login", "tickets", {"id": "1"})
    assert (await core.attach("login", "tickets", {"id": "1"})).id == first.id
    with refused("already_started", "login.1"):
        await core.start("login", "tickets", {"id": "1"})
    await core.create("Other", id="other")
    with refused("already_attached", "login.1"):
        await core.attach("other", "tickets", {"id": "1"})
    assert (first.origin, (await core.get("other")).executions) == ("attached", ())


@once
async def test_starts_of_one_native_instance_have_one_effect_even_at_the_same_time(core, tickets):
    effects, codes = [], []

    async def start(request, dispatch):
        await dispatch.begin(await tickets.locate(request))
        effects.append(request["id"])

    async def try_to_start():
        try:
            await core.start("login", "tickets", {"id": "1"})
        except jumar.Refused as refusal:
            codes.append(refusal.code)

    tickets.start = start
    async with anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(try_to_start)
    assert (effects, codes, (await kinds(core)).count("execution_dispatched")) == (["1"], ["already_started"] * 2, 1)


@once
async def test_abandoning_is_final_and_overwrites_no_outcome(core, tickets):
    await core.start("login", "tickets", {"id": "1"})
    given_up = await core.abandon("login.1", reason="nobody took it")
    assert (brief(given_up), given_up.detail) == (("terminal", "abandoned", False, "observed"), "nobody took it")
    tickets.answer = Observation("terminal", "succeeded")
    assert await core.observe("login.1") == await core.abandon("login.1") == given_up
    with refused("already_started"):
        await core.start("login", "tickets", {"id": "1"})
    await core.start("login", "tickets", {"id": "2"})
    with refused("already_ended", "succeeded"):
        await core.abandon("login.2")


@once
async def test_a_host_adds_a_provider_and_a_ref_type(core):
    class Scanner(Provider):
        async def observe(self, execution):
            return Observation("terminal", "succeeded", outputs=[finding])

    finding = Ref("FindingRef", "scanner", "CVE-1")
    core.register_ref_type("FindingRef")
    core.register_provider("scanner", Scanner)
    core.register_provider("nothing", dict)
    for call in (core.start, core.attach):
        with refused("provider_unsupported"):
            await call("login", "scanner")
    Scanner.locate = Tickets.locate
    assert (await core.attach("login", "scanner", {"id": "1"})).outputs == (finding,)
    for bad in (
        lambda: core.register_provider("codex", Scanner),
        lambda: core.register_provider("a b", Scanner),
        lambda: core.register_provider("number", 1),
        lambda: core.register_ref_type("RunRef"),
    ):
        with refused("invalid_config"):
            bad()
    with refused("invalid_config"):
        await core.start("login", "nothing")
    finding.metadata["report"] = {"nested": "payload"}
    with refused("invalid_ref"):
        await core.link("login.1", inputs=[finding])


@once
async def test_a_dispatch_is_on_disk_before_its_effect(core):
    class Builds(Tickets):
        async def start(self, request, dispatch):
            if not request:
                return
            await dispatch.begin()
            dispatch.say("submitting")
            assert (await kinds(core))[-1] == "execution_dispatched"
            await dispatch.begin(await self.locate(request))

    core.register_provider("builds", Builds())
    assert (await core.start("login", "builds", {"id": "1"}, on_output=lambda text: 1 / 0)).native.native_id == "1"
    with refused("already_attached"):
        await core.start("login", "builds", {"id": "1"})
    with refused("provider_error", "KeyError"):
        await core.start("login", "builds", {"lost": "reply"})
    with refused("provider_error", "dispatch.begin"):
        await core.start("login", "builds")
    _, *lost = await core.executions("login")
    assert [brief(each) for each in lost] == [UNREACHABLE] * 2
    with refused("no_native_ref"):
        _ = lost[0].native


async def test_closing_the_home_interrupts_a_call_and_records_where_it_stopped():
    running, tickets = anyio.Event(), Tickets()

    async def start(request, dispatch):
        await dispatch.begin(Ref("RunRef", "tickets", "1"))
        running.set()
        await anyio.sleep_forever()

    async def call():
        with refused("runner_closed"):
            await system.work.start("login", "tickets")

    tickets.start, tickets.answer = start, Observation("active", resumable_now=True)
    async with anyio.create_task_group() as tasks, jumar.open() as system:
        system.work.register_provider("tickets", tickets)
        await system.work.create("Goal", id="login")
        tasks.start_soon(call)
        await running.wait()
    with refused("runner_closed"):
        await system.work.list()
    async with jumar.open() as system:
        assert (await system.work.execution("login.1")).projection.resumable_now
    async with jumar.open() as unused:
        pass
    with refused("runner_closed"):
        _ = unused.work


async def test_a_damaged_store_is_refused_and_the_runner_goes_on(core, home):
    with closing(sqlite3.connect(home / "work.db")) as db, db:
        with pytest.raises(sqlite3.IntegrityError, match="insert-only"):
            db.execute("UPDATE facts SET fact = ''")
        db.execute("UPDATE works SET work = '{'")
    with refused("store_corrupt"):
        await core.get("login")
    other = home.with_name("other")
    other.mkdir()
    (other / "work.db").write_text("not a database, " * 100)
    async with jumar.open(jumar.Config(home=other)) as system:
        with refused("store_corrupt"):
            await system.work.list()
        assert await system.list() == []


RACER = """
import sys, anyio, jumar
from tests.work.rig import Tickets

async def main():
    async with jumar.open() as system:
        system.work.register_provider("tickets", Tickets())
        print(flush=True)
        input()
        await system.work.create("Goal", id="login")
        async with anyio.create_task_group() as tasks:
            for number in range(10):
                tasks.start_soon(system.work.attach, "login", "tickets", {"id": str(number)})

anyio.run(main, backend=sys.argv[1])
"""


def test_processes_that_race_record_each_fact_once():
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2], "bufsize": 0}
    with (
        subprocess.Popen([sys.executable, "-c", RACER, "asyncio"], **options) as one,
        subprocess.Popen([sys.executable, "-c", RACER, "trio"], **options) as two,
    ):
        assert one.stdout.readline() == two.stdout.readline() == b"\n"
        one.stdin.write(b"\n")
        two.stdin.write(b"\n")
    assert (one.returncode, two.returncode) == (0, 0)

    async def read():
        async with jumar.open() as system:
            return await system.work.get("login"), await kinds(system.work)

    work, told = anyio.run(read)
    assert work.executions == tuple(f"login.{number}" for number in range(1, 11))
    assert sorted(told) == sorted(["work_created", *["execution_created", "native_ref", "execution_started"] * 10])


def test_opening_a_home_costs_nothing_until_the_core_is_used(home):
    program = """
import sys, anyio, jumar

async def main():
    async with jumar.open() as system:
        print("jumar.work" in sys.modules)
        system.work
        print([name for name in sys.modules if name.startswith(("jumar.work.providers.", "langgraph"))])

anyio.run(main)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n[]\n"
    assert not list(home.glob("work*"))


def test_the_public_names():
    names = "Dispatch Execution Fact Observation Projection Provider Ref Work WorkCore"
    assert " ".join(jumar.work.__all__) == names
    assert jumar.work.Projection.__struct_fields__ == ("phase", "outcome", "resumable_now", "freshness")
