"""What becomes of a command whose driver is killed."""

import time

import pytest

from tests.support.lab import is_alive, once
from tests.support.sandbox import only_on_linux

pytestmark = [once, pytest.mark.slow]


def until(condition):
    while not condition():
        time.sleep(0.02)


def left_running(lab, latch):
    driver = lab.start(*lab.run_arguments())
    latch.wait()
    driver.kill()
    driver.wait()


def test_its_later_output_is_kept_and_blanked(lab, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "canary-7Hq2Lm94")
    monkeypatch.setenv("HOME", str(lab.folder))
    latch, login = lab.latch(), "echo _authToken=canary-$((6 * 7))-7Hq2Lm94 > ~/.npmrc; cat ~/.npmrc"
    run = f"{latch.hold}; {login}; echo late $DEPLOY_TOKEN; {lab.effect}"
    lab.given(f"steps: {{deploy: {{run: '{run}', next: success}}}}")
    left_running(lab, latch)
    latch.release()
    lab.cli("resume", "d", "--wait", expect=4)
    until(lambda: "late [credential]" in lab.cli("logs", "d").stdout)
    assert b"canary-" not in b"".join(path.read_bytes() for path in lab.home.rglob("printed/*"))
    assert lab.effects() == ["deploy"]


def test_its_timeout_holds_though_nobody_resumes(lab):
    run = f"echo $$ > {lab.folder}/pid; kill -9 $PPID; exec sleep 600 >/dev/null 2>&1"
    lab.given(f"steps: {{deploy: {{run: '{run}', timeout: 3s, next: success}}}}")
    lab.start(*lab.run_arguments()).wait()
    until(lambda: not is_alive(int((lab.folder / "pid").read_text())))


@only_on_linux
def test_a_cancel_removes_the_sandboxs_temporary_folder(lab, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := lab.folder / "t"))
    temporary.mkdir()
    lab.given("steps: {test: {run: 'touch $TMPDIR/left; sleep 600', sandbox: true, next: success}}")
    driver = lab.start(*lab.run_arguments())
    until(lambda: [*temporary.glob("*/left")])
    driver.kill()
    driver.wait()
    assert lab.json("cancel", "d")["status"] == "cancelled"
    assert not [*temporary.glob("*/left")]
