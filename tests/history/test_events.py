"""`system.events`, and the whole output of a command."""

import json
import shutil
import sqlite3
from contextlib import closing

import anyio
import pytest

import jumar
from jumar_actors.host import output
from jumar_actors.invocation import journal
from jumar_actors.system.environment import Environment
from jumar_schemas.channels import records as channel
from tests.support.history import traces
from tests.support.lab import finish, refusal

pytestmark = pytest.mark.anyio


async def all_of(system, id="d", after=0):
    return [event async for event in system.events(id, after=after)]


async def until(stream, kind, text=""):
    seen = []
    async for event in stream:
        seen.append(event)
        if event.kind == kind and text in event.text:
            return seen
    raise AssertionError(seen)


def printed(events):
    return "".join(event.text for event in events if event.kind == "output")


def numbers(last):
    return "".join(f"{number}\n" for number in range(1, last + 1))


async def test_a_whole_delivery_is_told_in_order_and_from_any_number_on(lab):
    lab.given(
        """
        setup: [echo ready]
        steps:
          work: {role: engineer, prompt: p, gates: [echo fine], next: ok}
          ok: {wait: Ship?, next: ship}
          ship: {run: echo no; exit 3, next: success}
        """,
        """
        work:
          - {write: {outside: x}, result: {summary: s}}
          - {write: {src/b: b}, usage: {tokens: 7}, result: {summary: s}}
        """,
    )
    await lab.run()
    async with lab.open() as system:
        early = await until(stream := system.events("d"), "suspended")
        await system.answer("d", {"approved": True}, early[-1].request.request)
        await system.resume("d")
        events = early + [event async for event in stream]
    assert [(event.kind, event.step) for event in events if event.kind != "spent"] == [
        ("started", None),
        *((kind, "setup") for kind in ("attempt", "activity", "output", "exited")),
        *((kind, "work") for kind in ("attempt", "activity", "rejected", "restored")),
        *((kind, "work") for kind in ("attempt", "activity", "gate", "output", "exited", "committed")),
        *((kind, "ok") for kind in ("suspended", "answered", "attempt", "committed")),
        *((kind, "ship") for kind in ("attempt", "activity", "output", "exited", "rejected", "raised")),
        ("settled", None),
    ]
    assert (printed(events), events[-1].text, early[-1].request.prompt) == ("ready\nfine\nno\n", "failure", "Ship?")
    assert [event.usage.tokens for event in events if event.kind == "spent"][-1] == 7
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert json.loads(json.dumps(early[-1].to_dict()))["request"]["kind"] == "wait"
    async with lab.open() as system:
        for after in range(len(events) + 2):
            assert await all_of(system, after=after) == events[after:]


@pytest.mark.slow
async def test_followers_agree_while_another_process_drives_and_is_killed(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          fan: {{parallel: [one, two], join: collect, next: hold}}
          one: {{role: reviewer, prompt: p}}
          two: {{run: seq 30000}}
          hold: {{run: 'echo here; {latch.hold_once}; echo freed', recovery: restart, next: success}}
        """,
        "one: [{result: {summary: s}}]",
    )
    seen = {}

    async def follow(name, system):
        seen[name] = await all_of(system)

    async with lab.open() as one, lab.open() as other, anyio.create_task_group() as tasks:
        await lab.admit(one)
        tasks.start_soon(follow, "one", one)
        tasks.start_soon(follow, "other", other)
        driver = lab.start("resume", "d")
        await latch.reached()
        before = await until(one.events("d"), "output", "here")
        driver.kill()
        driver.wait()
        assert (await anyio.to_thread.run_sync(finish, lab.start("resume", "d")))[0] == 0
    assert seen["one"] == seen["other"] and seen["one"][: len(before)] == before
    assert printed(seen["one"]) == numbers(30000) + "here\nhere\nfreed\n"
    assert sorted(each.step for each in seen["one"] if each.kind == "committed") == ["fan", "hold", "one", "two"]


async def test_a_follower_reads_each_fact_about_once_and_misses_no_line_of_an_agent(lab, monkeypatch):
    files = ", ".join(f"f{number}: x" for number in range(250))
    lab.given(
        "steps: {work: {role: engineer, prompt: p, next: ok}, ok: {wait: Go, next: success}}",
        f"work: [{{write: {{{files}}}, result: {{summary: s}}}}]",
    )
    await lab.run(repo=None)
    made = []
    for name in ("TimedFact", "Activity"):
        kind = getattr(channel, name)
        monkeypatch.setattr(channel, name, lambda *parts, kind=kind: made.append(1) or kind(*parts))
    async with lab.open() as system:
        early = await until(stream := system.events("d"), "suspended")
        assert [each.text for each in early if each.kind == "activity"] == [f"write f{number}" for number in range(250)]
        assert [each.kind for each in early[-2:]] == ["committed", "suspended"]
        made.clear()
        with anyio.move_on_after(0.2):  # as a host does to send a heartbeat
            await anext(stream)
        await system.runner.cancel("d")
        rest = [event async for event in stream]
    assert (rest[0].seq, rest[-1].text, len(made) < 5) == (early[-1].seq + 1, "cancelled", True)


async def test_output_past_the_limit_keeps_its_start_and_its_end_and_says_so(lab, monkeypatch):
    monkeypatch.setattr(output, "LIMIT", 1 << 20)
    await lab.given("steps: {count: {run: seq 300000, next: success}}").run(repo=None)
    async with lab.open() as system:
        text, whole = printed(await all_of(system)), numbers(300000)
    assert text == (
        f"{whole[: 1 << 20]}\n[jumar: the output has passed 1 MiB, so only its end will follow]\n"
        f"[jumar: {len(whole) - (1 << 20) - 65536:,} bytes are left out here]\n{whole[-65536:]}"
    )


async def test_a_lost_file_of_output_is_marked(lab):
    await lab.given("steps: {count: {run: seq 30000, next: success}}").run(repo=None)
    shutil.rmtree(lab.home / "output")
    async with lab.open() as system:
        text = printed(await all_of(system))
    assert text.startswith("\n[jumar: some output was lost here") and text.endswith(numbers(30000)[-65536:])


def test_a_credential_is_blanked_wherever_the_stream_is_cut(monkeypatch):
    monkeypatch.setenv("SHORT_KEY", "sk-canary")
    monkeypatch.setenv("LONG_KEY", "sk-canary-é-sk")
    data = "a sk-canary-é-sk b sk-canary c sk".encode()
    for size in range(1, len(data)):
        blanker = output.Blanker(Environment(["SHORT_KEY", "LONG_KEY"]))
        pieces = [blanker.feed(data[start : start + size]) for start in range(0, len(data), size)]
        assert "".join(pieces) + blanker.feed(b"", is_last=True) == "a [credential] b [credential] c sk"


async def test_a_prune_takes_the_events_and_the_output_and_ends_a_follower(lab):
    await lab.given("steps: {count: {run: seq 100000, next: success}}").run(repo=None)
    async with lab.open() as system:
        await anext(stream := system.events("d"))
        report = await system.prune(older_than=0)
        assert report.size > len(numbers(100000))
        assert (await refusal(until(stream, "settled"))).code == "unknown_delivery"
        assert (traces(lab, "d"), list((lab.home / "output").iterdir())) == ([], [])
        for id, after, code in (("d", 0, "unknown_delivery"), ("d", "3", "invalid_argument")):
            with pytest.raises(jumar.Refused) as caught:
                system.events(id, after=after)
            assert caught.value.code == code


def test_a_migration_marks_the_activity_that_format_1_had_dropped():
    with closing(sqlite3.connect(":memory:")) as db:
        for sql in journal.TABLES:
            db.execute(sql)
        rows = [("short", "only"), *(("long", str(number)) for number in range(2000))]
        db.executemany("INSERT INTO activity VALUES ('d', ?, 1, 'said', ?)", rows)
        for sql in journal.NUMBERED_ACTIVITY:
            db.execute(sql)
        migrated = db.execute("SELECT attempt, text FROM activity ORDER BY sequence").fetchall()
    assert migrated == [rows[0], ("long", "Its oldest activity was dropped."), *rows[1:]]
