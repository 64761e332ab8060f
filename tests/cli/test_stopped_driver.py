"""A driver that is stopped, as by Ctrl-Z, or killed, while its commands run on."""

import signal
import time

import psutil
import pytest

from tests.support.lab import JUMAR, finish, is_alive, once
from tests.support.terminal import Terminal

pytestmark = [once, pytest.mark.slow]
LIMIT = 15


def stop(driver):
    driver.send_signal(signal.SIGSTOP)
    while psutil.Process(driver.pid).status() != psutil.STATUS_STOPPED:
        time.sleep(0.01)


def test_time_for_which_the_driver_was_stopped_counts_against_no_limit(lab):
    latch = lab.latch()
    # More output than a pipe holds, so the command cannot even end before its driver goes on.
    deploy = f"{lab.effect}; {latch.hold}; head -c 300000 /dev/zero | tr -c x x"
    lab.given(
        f"""
        budget: {{time: {LIMIT}s}}
        steps:
          all: {{parallel: [deploy], join: collect, timeout: {LIMIT}s, next: success}}
          deploy: {{run: '{deploy}', timeout: {LIMIT}s}}
        """
    )
    driver = lab.start(*lab.run_arguments())
    latch.wait()
    stop(driver)
    try:
        latch.release()
        time.sleep(LIMIT + 0.5)
    finally:
        driver.send_signal(signal.SIGCONT)
    code, report = finish(driver)
    assert (code, report["reason"], lab.effects()) == (0, None, ["deploy"])


def held(lab):
    latch = lab.latch()
    lab.given(f"steps: {{deploy: {{run: '{latch.hold}; {lab.effect}', next: success}}}}")
    return latch, lab.start(*lab.run_arguments()), latch.wait()


def test_invariant_10_cancel_wakes_a_stopped_driver_and_says_so(lab):
    _, driver, command = held(lab)
    stop(driver)
    try:
        cancelled = lab.cli("cancel", "d", expect=0, timeout=120)
    finally:
        driver.send_signal(signal.SIGCONT)
    assert f"Process {driver.pid}, which drives d, was stopped" in cancelled.stderr
    assert (finish(driver)[0], is_alive(command), lab.effects()) == (6, False, [])


def test_a_command_that_outlives_its_driver_is_named_and_is_not_ended_unannounced(lab):
    _, driver, command = held(lab)
    driver.kill()
    driver.wait()
    reason = lab.json("status", "d")["reason"]
    assert (f"still runs, as process {command}" in reason, "jumar resume d --wait" in reason) == (True, True)
    assert f"was still running, as process {command}" in lab.cli("resume", "d", expect=4).stderr
    assert (is_alive(command), lab.effects()) == (False, [])


def test_a_person_can_wait_for_a_command_that_outlives_its_driver(lab):
    latch, driver, command = held(lab)
    driver.kill()
    driver.wait()
    waiting = lab.start("resume", "d", "--wait")
    assert f"still runs, as process {command}" in waiting.stderr.readline()
    latch.release()
    assert (finish(waiting)[0], lab.effects()) == (4, ["deploy"])
    assert lab.json("resume", "d", "--recover", "done")["status"] == "success"


def test_on_a_terminal_resume_waits_for_it_until_enter(lab):
    _, driver, command = held(lab)
    driver.kill()
    driver.wait()
    terminal = Terminal([JUMAR, "resume", "d"], lab.repo)
    try:
        terminal.until("Enter ends it now")
        assert is_alive(command)
        terminal.type("\n")
        terminal.until("--recover done")
        assert (terminal.process.wait(), is_alive(command)) == (4, False)
    finally:
        terminal.close()
