"""A home in which any store is of a later format is refused, and not a byte of it changes."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from jumar.cli.main import run
from jumar.factory.wiring import STORES
from jumar_actors.storage.store import FORMAT
from tests.release.surface.codes import sources
from tests.support.lab import once

UPGRADE = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA user_version={sys.argv[2]}; CREATE TABLE later (x)")
os._exit(0) if sys.argv[3] == "killed" else db.close()
"""
CALLS = ("resume d", "status d", "list", "cancel d", "answer d {}", "prune d", "work create Other", "work show w")


def contents(home):
    """A `-shm` file is SQLite's index of a log, which any reader builds anew."""
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*") if not path.name.endswith("-shm")}


@pytest.fixture
def used_home(lab, monkeypatch):
    monkeypatch.chdir(lab.repo)
    lab.given("steps: {approve: {wait: Ship it., next: success}}")
    assert run(["work", "create", "Ship", "--id", "w"]) == 0
    assert run([*map(str, lab.run_arguments()), "--work", "w"]) == 3
    return lab.home


@once
def test_every_store_has_a_format_and_is_looked_at_before_any_is_opened(used_home):
    formats = {}
    for path in used_home.rglob("*.db"):
        with closing(sqlite3.connect(path)) as db:
            formats[path.stem] = db.execute("PRAGMA user_version").fetchone()[0]
    assert formats == dict.fromkeys(set(STORES) - {"work/codex/children"}, FORMAT)
    named = set(re.findall(r'"(\w+)\.db"', "".join(sources())))
    assert named == {store.rpartition("/")[2] for store in STORES}


@once
@pytest.mark.parametrize("ending", ["closed", "killed"])
@pytest.mark.parametrize("store", STORES)
def test_a_newer_store_is_refused_and_the_whole_home_is_left_as_it_was(used_home, store, ending, capfd):
    """A version that was killed leaves its new format in the log alone."""
    path = used_home / f"{store}.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, "-Sc", UPGRADE, path, str(FORMAT + 1), ending], check=True)
    before = contents(used_home)
    assert bool(before.get(path.with_suffix(".db-wal"))) == (ending == "killed")
    for call in CALLS:
        capfd.readouterr()
        assert run([*call.split(), "--json"]) == 2, call
        error = json.loads(capfd.readouterr().out)["error"]
        assert (error["code"], str(path) in error["message"]) == ("store_too_new", True), call
    assert contents(used_home) == before
