"""A driver that is stopped, as by Ctrl-Z, while its commands run on."""

import signal
import time

import psutil
import pytest

from tests.support.lab import finish, once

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
