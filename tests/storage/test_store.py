import random
import sqlite3
import threading
from contextlib import asynccontextmanager, closing

import anyio
import msgspec
import pytest

from jumar_actors.storage import store as stores
from jumar_actors.storage import values
from tests.support.lab import refusal

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def opened(folder):
    async with stores.open_store(folder / "s.db", "CREATE TABLE t (n UNIQUE)", values.TABLE) as store:
        yield store


async def test_writes_that_queue_together_share_a_synced_commit_and_a_bad_one_fails_alone(tmp_path, monkeypatch):
    sizes, refused, commit = [], [], stores.commit_batch
    monkeypatch.setattr(
        stores, "commit_batch", lambda writes, *more: sizes.append(len(writes)) or commit(writes, *more)
    )

    async def insert(number):
        try:
            await store.write(
                ("INSERT INTO t VALUES (?)", (-number - 1,)), ("INSERT INTO t VALUES (?)", (number or 1,))
            )
        except stores.Refused:
            refused.append(number)
        else:
            with closing(sqlite3.connect(store.path)) as other:
                assert other.execute("SELECT 1 FROM t WHERE n = ?", (-number - 1,)).fetchone()

    async with opened(tmp_path) as store:
        async with anyio.create_task_group() as tasks:
            for number in range(50):
                tasks.start_soon(insert, number)
        assert (max(sizes) > 10, len(refused), store.row("SELECT count(*) FROM t")) == (True, 1, (98,))
        pragmas = await store.transact(
            lambda db: [db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "journal_mode")]
        )
        assert pragmas == [2, "wal"]


async def test_a_cancelled_write_has_landed_before_its_caller_goes_on(tmp_path):
    async with opened(tmp_path) as store:
        with anyio.CancelScope() as scope:
            scope.cancel()
            await store.write(("INSERT INTO t VALUES (1)", ()))
        assert store.rows("SELECT n FROM t") == [(1,)]
    assert (await refusal(store.write(("INSERT INTO t VALUES (2)", ())))).code == "runner_closed"


async def test_a_write_waits_for_another_processs_lock_and_the_event_loop_does_not(tmp_path):
    async with opened(tmp_path) as store:
        with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
            for number in range(2):
                other.execute("BEGIN IMMEDIATE")
                with anyio.fail_after(stores.BUSY_TIMEOUT / 2):
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(store.write, ("INSERT INTO t VALUES (?)", (number,)))
                        await anyio.wait_all_tasks_blocked()
                        assert store.row("SELECT count(*) FROM t") == (number,)
                        other.execute("COMMIT")
                assert store.row("SELECT count(*) FROM t") == (number + 1,)


async def test_no_commit_lands_while_another_connection_commits_and_checkpoints(tmp_path, monkeypatch):
    waiting, try_lock = threading.Event(), stores.try_lock
    monkeypatch.setattr(stores, "try_lock", lambda *lock: try_lock(*lock) or waiting.set())
    async with opened(tmp_path) as store:
        async with anyio.create_task_group() as tasks:
            with closing(stores.CommitLock(store.path)) as other, other:
                tasks.start_soon(store.write, ("INSERT INTO t VALUES (1)", ()))
                assert await anyio.to_thread.run_sync(waiting.wait, stores.BUSY_TIMEOUT / 2)
                assert store.rows("SELECT n FROM t") == []
        assert store.rows("SELECT n FROM t") == [(1,)]


async def test_a_large_text_is_stored_once_and_checked_when_read(tmp_path):
    large = "x" * 100_000
    value, decoder = {"a": [large, large], "b": "\0text:lookalike"}, msgspec.json.Decoder()
    async with opened(tmp_path) as store:
        data, statements = values.pack("d", value)
        await store.write(*statements, *values.pack("d", [large])[1])
        assert (len(data) < 500, store.row("SELECT count(*) FROM texts")) == (True, (2,))
        assert values.unpack(store, "d", data, decoder) == value
        await store.write(("UPDATE texts SET text = x'00'", ()))
        for damaged in (data, b"{"):
            with pytest.raises(stores.Refused, match="damaged"):
                values.unpack(store, "d", damaged, decoder)


async def test_any_value_is_read_back_as_it_was_and_its_long_texts_are_kept_apart(tmp_path):
    chance, decoder = random.Random(7), msgspec.json.Decoder()
    pieces = ['"', "\\", '\\"', ":", ",", "é", "\0text:", "\0text:" + "a" * 64, '":', "x" * values.LARGE]

    def text():
        return "".join(chance.choices(pieces, k=chance.randrange(4)))

    def value(depth):
        match chance.randrange(5 if depth else 2):
            case 0:
                return text()
            case 1:
                return [12345] * chance.choice((0, 500))
            case 2:
                return [value(depth - 1) for _ in range(3)]
        return {text(): value(depth - 1) for _ in range(3)}

    def texts(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [value] if isinstance(value, str) else [each for item in inner for each in texts(item)]

    packed = [(given := value(3), *values.pack("d", given)) for _ in range(300)]
    async with opened(tmp_path) as store:
        await store.write(*(statement for _, _, statements in packed for statement in statements))
        for given, data, _ in packed:
            assert values.unpack(store, "d", data, decoder) == given
            assert all(len(each) < values.LARGE for each in texts(decoder.decode(data)))
