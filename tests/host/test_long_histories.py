"""A report reads no more of a history than it shows, and a long history is never decoded on the event loop."""

import sqlite3
import threading
from contextlib import closing

import pytest

from jumar_actors.storage import values
from tests.support.lab import once, refusal

pytestmark = [pytest.mark.anyio, once]

LOOP = """
steps:
  work: {role: reviewer, prompt: Go, result: {text: string}, max_visits: 2, next: work, on: {exhausted: ok}}
  ok: {wait: Go, result: string, next: success}
"""


def given(lab, first):
    return lab.given(LOOP, f"work: [{{result: {{text: {first}}}}}, {{result: {{text: last}}}}]")


async def test_inspect_does_not_read_a_result_that_a_later_visit_replaced(lab):
    await given(lab, "x" * 3000).run()
    with closing(sqlite3.connect(lab.home / "host.db")) as db, db:
        assert db.execute("DELETE FROM texts").rowcount == 1
    async with lab.open() as system:
        report = await system.runner.inspect("d")
        assert (report.path, report.results) == (["work", "work"], {"work": {"text": "last"}})
        assert "missing or altered" in (await refusal(system.history.timeline("d"))).message


@pytest.mark.parametrize(("size", "is_on_loop"), [(10, True), (100_000, False)])
async def test_only_a_short_history_is_decoded_on_the_event_loop(lab, monkeypatch, size, is_on_loop):
    await given(lab, "x" * size).run()
    loop, unpack, seen = threading.current_thread(), values.unpack, set()

    def watched(store, *rest):
        if store.path.name == "host.db":
            seen.add(threading.current_thread() is loop)
        return unpack(store, *rest)

    monkeypatch.setattr(values, "unpack", watched)
    async with lab.open() as system:
        assert (await system.runner.inspect("d")).results == {"work": {"text": "last"}}
        assert len((await system.history.timeline("d")).visits) == 4
    assert (await lab.resume("yes")).status == "success"
    assert seen == {is_on_loop}
