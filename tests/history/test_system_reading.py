"""`logs`, `diff`, `artifacts` and `prune` as a host calls them, and long output in the terminal and on the page."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

import jumar
from jumar.web import views
from tests.history.test_events import all_of, numbers
from tests.history.test_logs import follow, read_until
from tests.release.old_home import HOMES, unpack
from tests.support.lab import finish, refusal


@pytest.mark.anyio
async def test_logs_and_diffs_are_chosen_by_step_attempt_or_key(lab):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, next: test}, test: {run: echo fine, next: success}}",
        "work: [{write: {outside: x}, result: {summary: s}}, {write: {src/b: b}, result: {summary: s}}]",
    )
    await lab.run()
    async with lab.open() as system:
        logs, first = await system.logs("d"), await system.logs("d", step="work", attempt=1)
        assert isinstance(logs, jumar.Logs) and [visit.step for visit in logs.visits] == ["work", "test"]
        assert json.loads(json.dumps(logs.to_dict()))["visits"][1]["attempts"][0]["entries"][0]["text"] == "fine\n"
        (key,) = first.transcripts
        assert (await system.logs("d", key=key)).transcripts == first.transcripts
        assert (await system.logs("d", since=logs)).transcripts[key] is logs.transcripts[key]

        whole, undone = await system.diff("d"), await system.diff("d", step="work", attempt=1)
        assert [[file.path for file in each.files] for each in (whole, undone)] == [["src/b"], ["outside"]]
        assert whole.uncommitted == (jumar.Uncommitted("work", 1, False, lab.kept()[0]),)
        assert ((await system.diff("d", key=key)).patch, await system.artifacts("d")) == (undone.patch, [])
        for wrong, code in (
            (lambda: system.logs("e"), "unknown_delivery"),
            (lambda: system.logs("d", step="wrk"), "unknown_step"),
            (lambda: system.logs("d", key="/9.work/1"), "unknown_attempt"),
            (lambda: system.logs("d", attempt=1), "invalid_argument"),
            (lambda: system.logs("d", step="work", key=key), "invalid_argument"),
            (lambda: system.diff("d", step="work", attempt=3), "unknown_attempt"),
            (lambda: system.diff("d", limit=-1), "invalid_argument"),
        ):
            assert (await refusal(wrong())).code == code


@pytest.mark.anyio
async def test_a_prune_takes_an_age_in_any_form_and_nothing_unasked(lab):
    await lab.given("steps: {only: {end: success}}").run(repo=None)
    async with lab.open() as system:
        for age in (None, 3600, "30d", timedelta(days=1), datetime(2000, 1, 1, tzinfo=UTC)):
            assert (await system.prune(older_than=age)).deliveries == ()
        for wrong in ({"older_than": -1}, {"older_than": "soon"}, {"ids": "d"}, {"workflow": ""}, {"works": True}):
            assert (await refusal(system.prune(**wrong))).code == "invalid_argument"
        assert [each.delivery for each in (await system.prune(older_than=timedelta())).deliveries] == ["d"]
        assert await system.list() == []


@pytest.mark.anyio
async def test_the_page_is_given_the_end_of_a_long_output_and_told_of_the_cut(lab):
    await lab.given("steps: {test: {run: seq 30000; echo FAILED, next: success}}").run(repo=None)
    async with lab.open() as system:
        (entry,) = (await views.attempt(system, "d", "/1.test/1", whole=False))["transcript"].entries
    mark, _, shown = entry.text.partition("\n")
    whole = numbers(30000) + "FAILED\n"
    assert whole.endswith(f"\n{shown}") and 40_000 < len(entry.text) < 50_000
    assert mark == f"[jumar: the first {len(whole) - len(shown):,} bytes are not shown here]"


@pytest.mark.slow
def test_a_follower_loses_no_line_of_a_burst(lab):
    latch = lab.latch()
    command = f"echo begun; {latch.hold}; seq 30000"
    driver = lab.given(f"steps: {{count: {{run: '{command}', next: success}}}}").start(*lab.run_arguments())
    latch.wait()
    with follow() as follower:
        read_until(follower.stdout, "output | begun")
        latch.release()
        seen = follower.stdout.read()
    assert finish(driver)[0] == 0
    assert re.findall(r"(?m)\| (\d+)$", seen) == numbers(30000).split()


def test_a_pause_is_an_event_with_its_next_try(lab):
    lab.given("steps: {work: {role: engineer, prompt: p, next: success}}", "work: {limit: 4h, result: {summary: s}}")

    async def main():
        await lab.run(repo=None)
        async with lab.open() as system:
            return await all_of(system)

    (stored,) = (each.paused for each in lab.virtually(main) if each.kind == "paused")
    assert [stored] == [each.paused for each in lab.events if each.kind == "paused"]


@pytest.mark.slow
@pytest.mark.anyio
async def test_the_deliveries_of_a_released_home_have_their_events(tmp_path):
    unpack(HOMES / "0.1.0.tar.xz", tmp_path / "old")
    async with jumar.open(jumar.Config(home=tmp_path / "old/home")) as system:
        events, logs = await all_of(system, "settled-native"), await system.logs("settled-native")
        async for waiting in system.events("waiting-langgraph"):
            if waiting.request and waiting.request.kind == "wait":
                break
        assert [waiting.request] == (await system.runner.inspect("waiting-langgraph")).pending
    entries = [entry for transcript in logs.transcripts.values() for entry in transcript.entries]
    told = {(each.kind, each.text) for each in events}
    assert {("output", each.text) for each in entries if each.kind == "output" and each.text} < told
    assert {("activity", each.text) for each in entries if each.kind in ("said", "called", "note")} < told
    assert {each.step for each in events if each.kind == "committed"} == {each.step for each in logs.visits} - {"setup"}
    assert (events[-1].kind, events[-1].text) == ("settled", "success")
