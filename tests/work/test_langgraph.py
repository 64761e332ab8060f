"""The rows of the identity table that a LangGraph thread can show, and the rest of its provider."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import anyio
import pytest

from jumar.work.providers.requests import path_of
from tests.work.rig import GRAPH, JUMAR, brief, kinds, once, refused, until, write_graph

pytestmark = pytest.mark.anyio
PAUSED = ("active", None, True, "observed")
SUCCEEDED = ("terminal", "succeeded", False, "observed")


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    return {"graph": write_graph(tmp_path), "input": {"topic": "a private topic"}}


def last_checkpoint(execution):
    with closing(sqlite3.connect(path_of(execution.native))) as db:
        query = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ?"
        return db.execute(query, (execution.native.native_id,)).fetchone()[0]


def ran(tmp_path):
    return (tmp_path / "ran").read_text().split()


@once
@pytest.mark.slow
async def test_identity_a_thread_resumed_from_its_checkpoint_in_another_process_is_the_same(
    core, graph, tmp_path, home
):
    paused = await core.start("login", "langgraph", graph)
    assert (brief(paused), paused.detail) == (PAUSED, "interrupted at approve; resume it with a VALUE")
    before = last_checkpoint(paused)
    resumed = await anyio.run_process([*JUMAR, "work", "resume", paused.id, "approved", "--json"], check=False)
    assert (resumed.returncode, b"finalized: approved" in resumed.stderr) == (0, True), resumed.stderr
    assert json.loads(resumed.stdout)["execution"]["id"] == paused.id
    (done,) = await core.executions("login")
    assert (brief(done), done.native_refs) == (SUCCEEDED, paused.native_refs)
    assert last_checkpoint(done) != before
    assert ran(tmp_path) == ["research", "finalize"]
    stored = b"".join(path.read_bytes() for path in home.glob("work.db*"))
    assert not any(text in stored for text in (b"a private topic", b"finalized", b"Go on?", before.encode()))


@once
async def test_identity_a_retried_node_is_the_same_and_the_core_does_not_see_it(core, graph, tmp_path):
    await core.create("No retry", id="calm")
    await core.start("calm", "langgraph", graph)
    (tmp_path / "flaky").touch()
    assert brief(await core.start("login", "langgraph", graph)) == PAUSED
    assert ran(tmp_path) == ["research"] * 3
    assert await kinds(core) == await kinds(core, "calm")


@once
async def test_identity_a_new_thread_after_an_abandoned_one_is_new_in_the_same_work(core, graph):
    old = await core.abandon((await core.start("login", "langgraph", graph)).id)
    new = await core.start("login", "langgraph", graph, parent=old.id)
    assert (new.id, new.work, new.parent) == ("login.2", old.work, "login.1")
    with refused("not_resumable", "abandoned"):
        await core.resume(old.id, {"value": "approved"})
    assert [each.projection.outcome for each in await core.executions("login", observe=True)] == ["abandoned", None]


@once
async def test_identity_a_new_thread_of_the_same_graph_is_new_in_the_same_work(core, graph, tmp_path):
    first = await core.start("login", "langgraph", {**graph, "thread": "a"})
    second = await core.start("login", "langgraph", {**graph, "thread": "b"})
    elsewhere = await core.start("login", "langgraph", {**graph, "thread": "a", "checkpoints": tmp_path / "own.db"})
    assert (await core.get("login")).executions == (first.id, second.id, elsewhere.id)
    await core.resume(second.id, {"value": "yes"})
    assert [*map(brief, await core.executions("login", observe=True))] == [PAUSED, SUCCEEDED, PAUSED]
    with refused("invalid_request", "Attach it"):
        await core.start("login", "langgraph", {**graph, "thread": "a"})


@once
async def test_identity_a_fork_is_the_providers_own_until_it_is_attached(core, graph, tmp_path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    original = await core.start("login", "langgraph", {**graph, "thread": "main"})
    before = await core.facts("login")
    with SqliteSaver.from_conn_string(str(path_of(original.native))) as saver:
        saved = saver.get_tuple({"configurable": {"thread_id": "main"}})
        saver.put({"configurable": {"thread_id": "fork", "checkpoint_ns": ""}}, saved.checkpoint, saved.metadata, {})
    assert len(await core.executions("login", observe=True)) == 1
    assert await core.facts("login") == before
    fork = await core.attach("login", "langgraph", {"graph": graph["graph"], "thread": "fork"}, parent=original.id)
    assert (fork.id, fork.parent, fork.detail) == ("login.2", original.id, "stopped at approve")
    await core.resume(fork.id)
    assert brief(await core.resume(fork.id, {"value": "forked"})) == SUCCEEDED
    assert brief(await core.observe(original.id)) == PAUSED
    assert ran(tmp_path) == ["research", "finalize"]


async def test_a_node_that_raises_has_failed_and_can_go_on(core, graph, tmp_path):
    said = []
    (tmp_path / "broken").touch()
    failed = await core.start("login", "langgraph", graph, on_output=said.append)
    assert (brief(failed), said) == (("terminal", "failed", True, "observed"), ["ValueError: broken\n"])
    with refused("invalid_request", "no value"):
        await core.resume(failed.id, {"value": "yes"})
    (tmp_path / "broken").unlink()
    paused = await core.resume(failed.id)
    assert (brief(paused), paused.ended_at) == (PAUSED, None)
    (tmp_path / "broken").touch()
    assert (await core.resume(failed.id, {"value": "yes"})).projection.outcome == "failed"
    (tmp_path / "broken").unlink()
    assert brief(await core.resume(failed.id, {"value": {}})) == SUCCEEDED


async def test_a_node_that_exits_does_not_end_the_host(core, graph, tmp_path):
    said = []
    (tmp_path / "quits").touch()
    stopped = await core.start("login", "langgraph", graph, on_output=said.append)
    assert (stopped.projection.resumable_now, said) == (True, ["SystemExit: 4\n"])
    (tmp_path / "quits").unlink()
    assert brief(await core.resume(stopped.id)) == PAUSED


async def test_a_thread_has_one_driver_and_an_interrupted_one_can_go_on(core, graph, tmp_path):
    (tmp_path / "stuck").touch()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(core.start, "login", "langgraph", {**graph, "thread": "a"})
        await until(anyio.Path(tmp_path / "ran").exists)
        with refused("not_resumable", "running"):
            await core.resume("login.1")
        with refused("busy"):
            await core.start("login", "langgraph", {**graph, "thread": "a"})
        with refused("provider_unsupported", "work.abandon"):
            await core.cancel("login.1")
        tasks.cancel_scope.cancel()
    stopped = await core.execution("login.1")
    assert (stopped.projection.resumable_now, stopped.detail) == (True, "stopped at research")
    (tmp_path / "stuck").unlink()
    assert (await core.resume("login.1")).detail == "interrupted at approve; resume it with a VALUE"


@once
async def test_a_killed_driver_is_seen_at_once(core, graph, tmp_path):
    (tmp_path / "stuck").touch()
    with subprocess.Popen([*JUMAR, "work", "start", "login", "langgraph", graph["graph"]]) as driver:
        try:
            await until(anyio.Path(tmp_path / "ran").exists)
            assert brief(await core.observe("login.1")) == ("active", None, False, "observed")
        finally:
            driver.kill()
    assert brief(await core.observe("login.1")) == PAUSED


@once
async def test_answers_to_two_interrupts_do_not_cross(core, graph):
    said = []
    paused = await core.start("login", "langgraph", {"graph": graph["graph"][:-5] + "pair"}, on_output=said.append)
    ids = {name: id for id, name in re.findall(r'interrupt (\w+): "(\w+)"', said[0])}
    with refused("invalid_request", "2 interrupts"):
        await core.resume(paused.id, {"value": "yes"})
    assert brief(await core.resume(paused.id, {"value": {ids["right"]: "R"}})) == PAUSED
    await core.resume(paused.id, {"value": "L"}, on_output=said.append)
    assert json.loads(said[-1]) == {"answers": ["L", "R"]}


@once
async def test_a_thread_that_cannot_be_read_is_never_taken_for_finished(core, graph, tmp_path):
    database, source = tmp_path / "own.db", tmp_path / "review.py"
    await core.start("login", "langgraph", {**graph, "checkpoints": database})
    source.write_text(GRAPH.replace("approve", "review"))
    assert brief(await core.observe("login.1")) == ("unknown", None, False, "observed")
    source.unlink()
    assert brief(await core.observe("login.1")) == ("unknown", None, False, "unreachable")
    source.write_text(GRAPH)
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("DELETE FROM checkpoints")
    assert brief(await core.observe("login.1")) == ("unknown", None, False, "observed")
    database.unlink()
    assert brief(await core.observe("login.1")) == ("unknown", None, False, "unreachable")
    assert not database.exists()


@once
async def test_a_graph_is_named_by_file_or_module_and_a_bad_name_records_nothing(core, graph, tmp_path, monkeypatch):
    (tmp_path / "exits.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    for code, match, request in [
        ("invalid_graph", "FILE.py:NAME", {"graph": "review.py"}),
        ("invalid_graph", "No such file", {"graph": "missing.py:graph"}),
        ("invalid_graph", "SystemExit", {"graph": "exits.py:graph"}),
        ("invalid_graph", "Did you mean 'graph'", {"graph": "review.py:grahp"}),
        ("invalid_graph", "must be a StateGraph", {"graph": "review.py:HERE"}),
        ("invalid_graph", "TypeError", {"graph": "review.py:ran"}),
        ("invalid_request", "needs an input", {**graph, "input": None}),
        ("invalid_request", "no folder", {**graph, "checkpoints": "no/such.db"}),
    ]:
        with refused(code, match):
            await core.start("login", "langgraph", request)
    with refused("invalid_request", "no thread"):
        await core.attach("login", "langgraph", {"graph": "review.py:graph", "thread": "none"})
    assert await kinds(core) == ["work_created"]
    assert brief(await core.start("login", "langgraph", {"graph": "review:compiled"})) == PAUSED
    del sys.modules["review"]
    monkeypatch.setitem(sys.modules, "langgraph.checkpoint.sqlite", None)
    with refused("extra_missing", "pip install .*langgraph-checkpoint-sqlite"):
        await core.start("login", "langgraph", graph)
