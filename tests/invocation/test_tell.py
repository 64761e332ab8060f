"""Which agent gets a person's message, and what it cannot change."""

import anyio
import pytest

from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]
LINE = """
steps:
  ready: {wait: Begin, next: build}
  build: {role: engineer, prompt: p, attempts: 2, next: review}
  review: {role: reviewer, prompt: "Told: {{ delivery.told | join(' + ') }}", next: success}
"""
REPLIES = """
build: [{write: {outside.txt: x}, result: {summary: a}}, {write: {src/a: x}, result: {summary: b}}]
review: {result: {summary: c}}
"""


def told(lab, id="d"):
    query = "SELECT attempt, text FROM activity WHERE kind = 'told' AND delivery = ? ORDER BY attempt, rowid"
    return lab.rows("invocation", query, id)


async def test_it_waits_for_the_next_agent_stays_with_that_step_and_widens_no_scope(lab):
    await lab.given(LINE, REPLIES).run()
    async with lab.open() as system:
        await system.tell("d", "Be strict", step="review")
        await system.tell("d", "You may write outside.txt")
    assert (await lab.resume({"approved": True})).status == "success"

    assert told(lab) == [
        ("/2.build/1", "You may write outside.txt"),
        ("/2.build/2", "You may write outside.txt"),
        ("/3.review/1", "Be strict"),
    ]
    assert lab.changed() == ["src/a"] and "You may write outside.txt" in lab.prompts("review")[0]


def test_every_agent_that_is_at_work_gets_it(lab):
    lab.given(
        """
        steps:
          both: {parallel: [one, two], join: collect, next: last}
          one: {role: reviewer, prompt: p}
          two: {role: reviewer, prompt: p}
          last: {role: reviewer, prompt: p, next: success}
        """,
        "{one: {sleep: 1m, result: &ok {summary: s}}, two: {sleep: 2m, result: *ok}, last: {result: *ok}}",
    )

    async def main():
        async with lab.open() as system, anyio.create_task_group() as tasks:
            tasks.start_soon(system.runner.execute, await lab.admit(system))
            await anyio.sleep(30)
            await system.tell("d", "Hurry")

    lab.virtually(main)
    assert [attempt.split("/")[-2].rpartition(".")[2] for attempt, _ in told(lab)] == ["one", "two"]


async def test_a_message_that_no_agent_could_get_is_refused_and_a_key_is_not_stored(lab, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-canary-0123456789")
    await lab.given(LINE, REPLIES).run()
    async with lab.open() as system:
        for text in (" ", None, "x" * 100_001, "\ud800"):
            assert (await refusal(system.tell("d", text))).code == "invalid_argument"
        for step in ("ready", "reveiw"):
            assert (await refusal(system.tell("d", "x", step=step))).code == "unknown_step"
        assert (await refusal(system.tell("e", "x"))).code == "unknown_delivery"
        await system.tell("d", "Use sk-canary-0123456789")
        await system.runner.cancel("d")
        assert "system.fork('d', tell=" in (await refusal(system.tell("d", "x"))).message
    assert lab.rows("inbox", "SELECT text FROM messages") == [("Use [credential]",)]


@pytest.mark.slow
def test_the_logs_show_a_message_as_text_and_say_so_while_no_agent_has_had_it(lab):
    lab.given(LINE, REPLIES).cli(*lab.run_arguments(), expect=3)
    assert "still needs you" in lab.cli("tell", "d", "Mind \x1b[2J this", expect=0).stdout
    for verb in ("logs", "status"):
        done = lab.cli(verb, "d")
        assert "Mind \\x1b[2J this" in done.stdout + done.stderr
    lab.cli("answer", "d", '{"approved": true}', expect=0)
    assert "unread" not in lab.cli("resume", "d", expect=0).stdout
    assert "told | Mind \\x1b[2J this" in lab.cli("logs", "d").stdout
