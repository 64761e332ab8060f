"""A home that cannot be used gives a clear error and no false success, and the run goes on once it is fixed."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.lab import JUMAR, once, refusal
from tests.support.programs import require

pytestmark = once
STORES = ["admission", "inbox", "coordinator", "host", "invocation", "custody"]
PAUSED = "steps: {work: {role: engineer, prompt: p, next: ok}, ok: {wait: Ship, next: success}}"
WORK = "work: [{write: {src/b: b}, result: {summary: s}}]"


def mounted(lab, mounts, script):
    """Runs a shell script with mounts of its own, which bind even root."""
    require(shutil.which("bwrap"), "bubblewrap")
    lab.home.mkdir(exist_ok=True)
    command = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *map(str, mounts),
        "sh",
        "-c",
        script,
        JUMAR,
        *map(str, lab.run_arguments()),
    ]
    done = subprocess.run(command, cwd=lab.repo, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr and "bug" not in done.stderr + done.stdout, done.stderr
    return done


@pytest.mark.slow
def test_a_disk_that_fills_up_interrupts_the_run_and_it_goes_on_when_there_is_room(lab):
    fill = f"{lab.effect}; test -e {lab.folder}/mended || cat /dev/zero > {lab.home}/filler; true"
    lab.given(
        f"""
        steps:
          fill: {{run: '{fill}', recovery: restart, next: work}}
          work: {{role: engineer, prompt: p, next: success}}
        """,
        WORK,
    )
    script = f"""
        "$0" "$@"; echo "exit $?"
        "$0" resume d; echo "exit $?"
        rm {lab.home}/filler; touch {lab.folder}/mended
        "$0" resume d; echo "exit $?"
    """
    done = mounted(lab, ["--perms", "700", "--size", 16 << 20, "--tmpfs", lab.home], script)
    first, second, third = (line for line in done.stdout.splitlines() if line.startswith("exit"))
    assert (first, second in ("exit 2", "exit 130"), third) == ("exit 130", True, "exit 0"), done.stdout + done.stderr
    assert "disk" in done.stdout.partition("exit")[0]
    assert lab.changed() == ["src/b"]


@pytest.mark.slow
def test_a_read_only_home_is_refused_and_loses_nothing(lab):
    lab.given(PAUSED, WORK).cli(*lab.run_arguments(), expect=3)
    done = mounted(lab, ["--ro-bind", lab.home, lab.home], """ "$0" answer d '{"approved": true}' """)
    assert (done.returncode, str(lab.home) in done.stderr) == (2, True)
    lab.cli("answer", "d", '{"approved": true}', expect=0)
    lab.cli("resume", "d", expect=0)


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_damaged_lost_or_newer_store_is_refused_untouched_and_works_again_from_a_backup(lab):
    await lab.given(PAUSED, WORK).run()
    for store in STORES:
        path = lab.home / f"{store}.db"
        backup = path.read_bytes()
        newer = backup[:60] + (99).to_bytes(4, "big") + backup[64:]
        for content, code in [(b"junk" * 2000, "store_corrupt"), (b"", "store_corrupt"), (newer, "store_too_new")]:
            path.write_bytes(content)
            refused = await refusal(lab.resume())
            assert (refused.code, str(path) in refused.message, path.read_bytes()) == (code, True, content)
        path.write_bytes(backup)
    assert (await lab.resume({"approved": True})).status == "success"


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_damaged_record_that_is_met_in_a_run_does_not_advise_a_resume(lab):
    await lab.given(PAUSED, WORK).run()
    with closing(sqlite3.connect(lab.home / "host.db")) as store, store:
        store.execute("UPDATE facts SET fact = x'7b' WHERE kind = 'Based'")
    error = (await lab.resume({"approved": True})).error
    assert (error.code, "backup" in error.message, "jumar resume" in error.message) == ("store_corrupt", True, False)
