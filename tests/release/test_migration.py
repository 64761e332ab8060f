"""A released home is migrated once, alone, with a backup."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import anyio
import pytest

import jumar
from jumar.cli.main import run
from jumar_actors.invocation import actor as invocation
from jumar_actors.storage import migration
from jumar_actors.storage.store import FORMAT
from jumar_actors.system.owner_lock import OwnerLock
from tests.release.old_home import HOMES, read_stores, unpack

# All that a released `serve` or library host does while it drives nothing.
IDLE = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute("PRAGMA user_version").fetchall()
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    unpack(HOMES / "0.1.0.tar.xz", tmp_path / "old")
    monkeypatch.setenv("JUMAR_HOME", str(tmp_path / "old/home"))
    monkeypatch.setattr(migration, "PATIENCE", 0.05)
    return tmp_path / "old/home"


def formats(folder):
    return {rows[0][0] for rows in read_stores(folder, "PRAGMA user_version").values()}


def refusal(capfd):
    capfd.readouterr()
    assert run(["list", "--json"]) == 2
    return json.loads(capfd.readouterr().out)["error"]


def test_every_store_is_migrated_and_the_backup_is_the_home_as_it_was(home):
    before = read_stores(home)
    assert formats(home) == {1}
    assert run(["list"]) == 0
    assert formats(home) == {FORMAT}
    backup = home / "backups/format-1"
    assert (read_stores(backup), formats(backup)) == (before, {1})
    assert read_stores(backup, "PRAGMA journal_mode") == {name: [("wal",)] for name in before}


def test_a_migrated_store_has_the_tables_of_a_new_one(home, tmp_path, monkeypatch):
    """It fails if the statements of a released format were edited."""
    monkeypatch.setitem(invocation.MIGRATIONS, 2, (*invocation.MIGRATIONS.get(2, ()), "CREATE TABLE added (x)"))
    for each in (home, tmp_path / "new"):
        monkeypatch.setenv("JUMAR_HOME", str(each))
        assert run(["work", "create", "Other"]) == 0
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert read_stores(home, query) == read_stores(tmp_path / "new", query)
    assert ("added", "CREATE TABLE added (x)") in read_stores(home, query)["invocation"]


def test_a_failed_migration_changes_nothing_of_its_store_and_the_next_finishes(home, monkeypatch, capfd):
    before = read_stores(home)
    with monkeypatch.context() as patch:
        patch.setitem(invocation.MIGRATIONS, 2, ("DELETE FROM texts", "CREATE TABLE half (x)", "DROP TABLE absent"))
        assert refusal(capfd)["code"] == "storage_error"
    assert (read_stores(home)["invocation"], formats(home)) == (before["invocation"], {1, FORMAT})
    assert run(["list"]) == 0
    assert (formats(home), read_stores(home / "backups/format-1")) == ({FORMAT}, before)


@pytest.mark.parametrize("store", ["admission", "work"])
def test_no_migration_while_another_process_has_a_store_open(home, store, capfd):
    command = [sys.executable, "-Sc", IDLE, home / f"{store}.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        error = refusal(capfd)
    assert (error["code"], f"process {other.pid})" in error["message"]) == ("home_in_use", True)
    assert (formats(home), (home / "backups").exists()) == ({1}, False)
    assert run(["list"]) == 0


@pytest.mark.parametrize("lock", ["owner", "home"])
def test_no_migration_while_another_holds_a_lock(home, lock, capfd):
    with ExitStack() as stack:
        if lock == "owner":
            (life := OwnerLock(home / "owners")).begin()
            stack.callback(life.end)
        else:
            stack.callback(os.close, descriptor := os.open(home, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        assert (refusal(capfd)["code"], formats(home)) == ("home_in_use", {1})
    assert run(["list"]) == 0


def test_an_open_home_is_locked_until_it_is_closed(home):
    async def use():
        async with jumar.open():
            with pytest.raises(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(home, os.O_RDONLY))
        anyio.run(use)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_damaged_store_stops_the_migration_before_any_change(home, capfd):
    for file in home.glob("custody.db*"):
        file.unlink()
    (home / "custody.db").write_text("no database, but long enough to look like the header of one" * 9)
    assert refusal(capfd)["code"] == "store_corrupt"
    (home / "custody.db").unlink()
    assert formats(home) == {1}


def test_an_older_store_that_appears_in_an_open_home_is_not_read_as_current(home):
    async def use():
        async with jumar.open() as system:
            shutil.copy(home / "backups/format-1/work.db", home)
            with pytest.raises(jumar.Refused) as refused:
                await system.work.list()
        assert refused.value.code == "home_in_use"

    anyio.run(use)


TOGETHER = """
import sys, anyio, jumar, jumar.factory
async def main():
    print(flush=True)
    sys.stdin.readline()
    async with jumar.open() as system:
        print(len(await system.list()), flush=True)
        sys.stdin.read()
anyio.run(main)
"""


@pytest.mark.slow
def test_processes_that_open_an_old_home_at_once_all_get_in_and_stay(home):
    before = read_stores(home)
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        openers = [stack.enter_context(subprocess.Popen([sys.executable, "-c", TOGETHER], **pipes)) for _ in range(3)]
        for opener in openers:
            opener.stdout.readline()
        for opener in openers:
            opener.stdin.write(b"\n")
        assert [opener.stdout.readline() for opener in openers] == [b"14\n"] * 3
    assert [opener.returncode for opener in openers] == [0] * 3
    assert (formats(home), read_stores(home / "backups/format-1")) == ({FORMAT}, before)
