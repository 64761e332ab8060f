"""The actor's journal and messages, driven through the `script` Provider."""

import anyio
import pytest
from msgspec.structs import replace

from jumar_actors.kernel import clock
from jumar_actors.storage import store
from jumar_schemas.channels.coordinator_invocation import CancelActions, InspectActions, RetireActions
from jumar_schemas.channels.host_invocation import AbortActions, Asked, Completed, OpenRealms, StartAction, Unknown
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Usage
from jumar_schemas.script import Reply
from tests.invocation.rig import SAVEPOINT

pytestmark = pytest.mark.anyio
DONE = '{"summary": "done"}'


async def stopped_by(rig, dispatch, message):
    """Start a reply that writes and then sleeps, and send `message` once it has written."""

    async def start():
        with pytest.raises(Refused, match="stopped"):
            await rig.start(dispatch)

    seen = len(rig.events)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(start)
        while len(rig.events) == seen:
            await anyio.lowlevel.checkpoint()
        await rig.call(message)


async def test_replies_go_by_attempt_across_restarts_and_the_last_repeats(rig):
    agent = rig.script(Reply(error="retryable", tokens=3), Reply(error="fatal"), Reply(result=DONE, tokens=4, cost=0.5))
    outcomes = []
    for number in range(4):
        async with rig.running():
            await rig.call(OpenRealms("d", (agent,)))
            outcomes.append(await rig.start(rig.dispatch(agent, f"/1.work/{number}")))
    assert [(each.code, each.retryable) for each in outcomes[:2]] == [("agent_failed", True), ("agent_failed", False)]
    assert [each.result for each in outcomes[2:]] == [{"summary": "done"}] * 2
    assert outcomes[3].spent == Usage(11, 1.0, 11, 1.0)


async def test_invariant_8_a_journalled_outcome_is_replayed_not_redone(rig):
    dispatch = rig.dispatch(rig.script(Reply(write=(("a", "1"),), result=DONE, tokens=2)))
    async with rig.running():
        first = await rig.start(dispatch)
    (rig.root / "a").unlink()
    async with rig.running():
        assert await rig.start(dispatch) == await rig.go_on(dispatch, 1) == first
    assert not (rig.root / "a").exists()


async def test_invariant_8_an_intent_with_no_end_stays_unknown_until_continued(rig):
    dispatch = rig.dispatch(rig.script(Reply(write=(("a", "1"),), sleep=999), Reply(result=DONE)))
    async with rig.running():
        await stopped_by(rig, dispatch, CancelActions("d"))
    (rig.root / "a").unlink()
    async with rig.running():
        unknown = Unknown(turn=1, resumable=True, spent=Usage())
        assert await rig.start(dispatch) == await rig.go_on(dispatch, 1, "an answer to nothing") == unknown
        assert not (rig.root / "a").exists()
        assert (await rig.go_on(replace(dispatch, timeout=0.001), 1)).code == "timeout"
    assert (rig.root / "a").read_text() == "1"


async def test_invariant_7_an_answer_plays_the_rest_and_a_stale_one_nothing(rig):
    dispatch = rig.dispatch(rig.script(Reply(write=(("a", "1"),), ask="Port?", tokens=5, result=DONE)), questions=1)
    async with rig.running():
        asked = await rig.start(dispatch)
        expected = Asked(turn=1, question="Port?", spent=Usage(), typed_into=(("a", 0),))
        assert asked == expected == await rig.go_on(dispatch, 1)
        (rig.root / "a").unlink()
        with pytest.raises(Refused, match="no turn 2"):
            await rig.go_on(dispatch, 2, "80")
        done = await rig.go_on(dispatch, 1, "80")
        assert isinstance(done, Completed) and done.spent.tokens == 5
        assert await rig.go_on(dispatch, 1, "81") == done
    assert not (rig.root / "a").exists()


async def test_invariant_3_a_wrong_capability_fails_before_any_effect(rig):
    good = rig.dispatch(rig.script(Reply(write=(("a", "1"),), result=DONE)))
    widened = replace(good.capability, authority=replace(good.capability.authority, scope=()))
    async with rig.running():
        for delivery, dispatch, flaw in [
            ("d", replace(good, capability=widened), "not signed"),
            ("e", good, "another Delivery"),
            ("d", replace(good, attempt="/1.work/2"), "another attempt"),
            ("d", replace(good, savepoint=replace(SAVEPOINT, id="t")), "another savepoint"),
        ]:
            with pytest.raises(Refused, match=flaw):
                await rig.call(StartAction(delivery, dispatch))
    assert not list(rig.root.iterdir()) and not rig.rows("SELECT * FROM attempts")


async def test_invariant_6_only_a_valid_result_completes_and_bad_scripts_say_why(rig, tmp_path):
    (rig.root / "out").symlink_to(tmp_path)
    (rig.root / "file").touch()
    cases = [
        (Reply(result='{"summary": 3}'), "invalid_result", True, "summary: 3 is not of type"),
        (Reply(), "invalid_result", True, "no result"),
        (Reply(ask="Why?", result=DONE), "agent_failed", True, "ask: true"),
        (None, "agent_failed", False, "no replies for the step 'work'"),
        (Reply(write=(("../escaped", ""),)), "agent_failed", False, "not inside"),
        (Reply(write=(("out/escaped", ""),)), "agent_failed", False, "not inside"),
        (Reply(write=((str(tmp_path / "escaped"), ""),)), "agent_failed", False, "not inside"),
        (Reply(delete=(".",)), "agent_failed", False, "not inside"),
        (Reply(delete=("out/user",)), "agent_failed", False, "not inside"),
        (Reply(write=(("file/below", ""),)), "agent_failed", False, "cannot write"),
        (Reply(write=(("a\0b", ""),)), "agent_failed", False, "cannot write"),
        (Reply(write=(("{{ artifacts.plan.path }}", ""),)), "agent_failed", False, "does not declare"),
    ]
    async with rig.running():
        for number, (reply, code, retryable, why) in enumerate(cases):
            outcome = await rig.start(rig.dispatch(rig.script(*[reply] * bool(reply)), f"/{number}"))
            assert (outcome.code, outcome.retryable) == (code, retryable) and why in outcome.why
    assert not (tmp_path / "escaped").exists() and (tmp_path / "user").exists()


async def test_it_changes_files_as_told_even_when_read_only(rig, tmp_path):
    (rig.root / "link").symlink_to(tmp_path / "user")
    reply = Reply(write=(("{{ artifacts.plan.path }}", "é\r\n"),), delete=("link", "absent"), result=DONE)
    async with rig.running():
        await rig.start(rig.dispatch(rig.script(reply), access="read", artifacts=(("plan", "docs/plan.md"),)))
    assert (rig.root / "docs/plan.md").read_bytes() == "é\r\n".encode()
    assert not (rig.root / "link").is_symlink() and (tmp_path / "user").exists()
    assert [event.text for event in rig.events] == ["write docs/plan.md", "delete link", "delete absent"]


async def test_abort_ends_the_open_attempts_within_a_name_and_no_others(rig):
    asks, sleeps = rig.script(Reply(ask="?", result=DONE)), rig.script(Reply(write=(("a", ""),), sleep=999))
    inside, beside = (rig.dispatch(asks, name, questions=1) for name in ("/1.a/1", "/1.a-b/1"))
    done, running = rig.dispatch(rig.script(Reply(result=DONE)), "/1.a/2"), rig.dispatch(sleeps, "/1.a")
    async with rig.running():
        for dispatch in (inside, beside, done):
            await rig.start(dispatch)
        await stopped_by(rig, running, AbortActions("d", "/1.a"))
        assert (await rig.go_on(inside, 1, "yes")).code == (await rig.go_on(running, 1)).code == "aborted"
        assert isinstance(await rig.go_on(beside, 1, "yes"), Completed) and isinstance(await rig.start(done), Completed)


async def test_invariant_14_the_record_outlives_retirement_and_holds_no_credential(rig, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-canary-123")
    reply = Reply(write=(("a", ""), ("b", ""), ("c", "")), tokens=7, result='{"summary": "sk-canary-123"}')
    dispatch = rig.dispatch(rig.script(reply), prompt="sk-canary-123 " + "long " * 1000)
    async with rig.running(credentials=["SOME_KEY"]):
        assert (await rig.start(dispatch)).result == {"summary": "[credential]"}
        assert await rig.call(RetireActions("d", "one")) == await rig.call(RetireActions("d", "one"))
        for message, why in [
            (RetireActions("d", "two"), "another authorization"),
            (StartAction("d", dispatch), "ended"),
        ]:
            with pytest.raises(Refused, match=why):
                await rig.call(message)
        assert (await rig.call(InspectActions("d"))).tokens == 7
    assert rig.rows("SELECT text FROM activity") == [("write a",), ("write b",), ("write c",)]
    assert rig.rows("SELECT text FROM texts")[0][0].startswith(b"[credential] long")
    assert not rig.files_holding("sk-canary-123")


async def test_a_turn_costs_two_writes_whose_work_does_not_grow(rig, monkeypatch):
    commit, costs = store.commit_batch, []

    def counting(writes, _, db):
        instructions = []
        db.set_progress_handler(lambda: instructions.append(1), 1)
        results = commit(writes, None, db)
        costs.append(len(instructions))
        return results

    monkeypatch.setattr(store, "commit_batch", counting)
    agent = rig.script(Reply(result=DONE, tokens=1))
    async with rig.running(max_agents=0):
        for number in range(40):
            await rig.start(rig.dispatch(agent, f"/{number}"))
    assert len(costs) == 80 and sum(costs[-2:]) <= sum(costs[4:6])


def test_a_timeout_counts_work_on_virtual_time_and_not_waiting(rig):
    async def main():
        agent = rig.script(Reply(sleep=3000, ask="?", result=DONE))
        async with rig.running():
            late = await rig.start(rig.dispatch(agent, "/1", timeout=1800))
            in_time = rig.dispatch(agent, "/2", timeout=3600, questions=1)
            await rig.start(in_time)
            await anyio.sleep(86_400)
            return late, await rig.go_on(in_time, 1, "yes")

    late, done = clock.VirtualTime().run(main)
    assert (late.code, late.retryable) == ("timeout", True) and "30m" in late.why
    assert isinstance(done, Completed)
