"""A home that any released version wrote can still be read, and its Deliveries go on where they stood."""

import json
from collections import Counter
from importlib.metadata import version

import anyio
import pytest

from jumar.cli.main import run
from jumar.factory.wiring import open_home
from tests.release.old_home import APPROVAL, ENGINES, FOLDER, HOMES, the_folder, unpack
from tests.support.programs import require
from tests.support.repos import git

STOOD_AT = {
    "settled": "success",
    "asking": "waiting",
    "working": "interrupted",
    "waiting": "waiting",
    "inplace": "waiting",
    "interrupted": "interrupted",
    "bare": "waiting",
}


@pytest.fixture(params=sorted(HOMES.glob("*.tar.xz")), ids=lambda path: path.name)
def jumar(request, monkeypatch, capfd):
    """The command line, on an old home."""

    def call(*arguments, expect=0):
        code, printed = run([*arguments, "--json"]), capfd.readouterr()
        assert code == expect, printed
        return json.loads(printed.out)

    require(FOLDER.resolve() == FOLDER, f"{FOLDER.parent} to be no link, since a home's paths are real ones")
    with the_folder():
        unpack(request.param, FOLDER)
        monkeypatch.setenv("JUMAR_HOME", str(FOLDER / "home"))
        yield call


def known_part(now, then):
    """Less the keys that a later version has added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def test_this_version_has_a_home():
    assert (HOMES / f"{version('jumar')}.tar.xz").exists(), "Write it: python -m tests.release.old_home"


def test_an_old_home_reads_as_it_did(jumar):
    statuses = {row["delivery"]: row["status"] for row in jumar("list")["deliveries"]}
    assert statuses == {f"{kind}-{engine}": status for kind, status in STOOD_AT.items() for engine in ENGINES}
    for arguments, then in json.loads((FOLDER / "readings.json").read_text()):
        then.pop("notes", None)  # worded anew at each reading
        assert known_part(jumar(*arguments), then) == then, arguments


@pytest.mark.usefixtures("jumar")
def test_its_deliveries_keep_each_programs_own_sandbox():
    async def modes():
        async with open_home() as home:
            return {home.history.find(each.delivery).manifest.sandbox.mode for each in await home.list()}

    assert anyio.run(modes) == {"agent"}


@pytest.mark.slow
def test_every_delivery_in_an_old_home_goes_on_to_success_and_repeats_no_step(jumar):
    for engine in ENGINES:
        jumar("answer", f"asking-{engine}", "80")
        jumar("resume", f"asking-{engine}", expect=3)
        # The machine has restarted, so a person must vouch for the files of the attempt that was cut short.
        assert "went down" in jumar("resume", f"working-{engine}", expect=4)["pending"][0]["prompt"]
        jumar("resume", f"working-{engine}", "--recover", "continue", expect=3)
        for kind in ("asking", "working", "waiting", "inplace", "bare"):
            jumar("answer", f"{kind}-{engine}", APPROVAL)

        assert jumar("resume", f"bare-{engine}")["path"] == ["count", "approve", "ship"]
        assert (FOLDER / f"effects/bare-{engine}").read_text().split() == ["count", "ship"]
        for id in (f"{kind}-{engine}" for kind in STOOD_AT if kind != "bare"):
            report = jumar("resume", id)
            assert report["path"] == ["plan", "count", "build", "checks", "approve", "ship"]
            assert (report["status"], report["outputs"]) == ("success", {"plan": "The plan.", "port": 80})
            assert (FOLDER / "effects" / id).read_text().split() == ["count", "lint", "ship"]
            visits = jumar("logs", id)["visits"]
            agents = Counter(visit["step"] for visit in visits if visit["kind"] == "agent" for _ in visit["attempts"])
            assert agents == {"plan": 2, "build": 1, "review": 1}
            repo = FOLDER / (id if id.startswith("inplace") else "repo")
            assert git(repo, "rev-list", "--count", f"main..jumar/{id}") == "2"
            assert git(repo, "diff", "--name-only", "main", f"jumar/{id}") == "src/a.py\nsrc/plan.md"

    assert [each["projection"]["outcome"] for each in jumar("work", "show", "ship")["executions"]] == ["succeeded"] * 12
    assert jumar("work", "close", "ship")["work"]["state"] == "completed"
    fork = jumar("fork", "settled-native", "--from", "ship", "--id", "fork")
    assert (fork["outputs"]["port"], (FOLDER / "effects/fork").read_text()) == (80, "ship\n")


def test_a_prune_clears_the_unfiltered_files_that_an_old_version_stored(jumar):
    def savepoints_of(id):
        return git(FOLDER / "repo", "cat-file", "--batch-all-objects", "--batch").count(f"Savepoint of {id}\n")

    before = (savepoints_of("settled-native"), savepoints_of("waiting-native"))
    jumar("prune", "settled-native", "--force")
    assert all(before) and (savepoints_of("settled-native"), savepoints_of("waiting-native")) == (0, before[1])
    git(FOLDER / "repo", "fsck", "--strict")
