import math
import os
import signal
import subprocess
from pathlib import Path

import msgspec
import psutil
import pytest

from jumar_actors.system import new_processes, reaper
from tests.support.lab import is_alive


@pytest.fixture
def sleeper(tmp_path):
    script = "env -i sleep 600 & echo $!; wait"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, start_new_session=True, stdout=subprocess.PIPE) as shell:
        trace = reaper.trace("JUMAR_CHILD_unused", shell.pid, str(tmp_path))
        yield shell, int(shell.stdout.readline()), trace
        reaper.reap([trace], just_ran=True)


def test_invariant_9_an_orphan_that_shed_its_environment_is_found_by_its_session(sleeper):
    shell, orphan, trace = sleeper
    shell.kill()
    shell.wait()
    reaper.reap([trace])
    assert not is_alive(orphan)


@pytest.mark.parametrize("difference", [{"born": 1.0}, {"boot": "an earlier boot"}])
def test_a_process_that_only_has_the_same_number_is_left_alone(sleeper, difference):
    shell, orphan, trace = sleeper
    reaper.reap([msgspec.structs.replace(trace, **difference)])
    assert is_alive(shell.pid) and is_alive(orphan)


def test_a_child_that_a_signal_ended_before_it_was_recorded_leaves_nothing_to_reap(tmp_path):
    with subprocess.Popen(["true"]) as child:
        pass
    trace = reaper.trace("JUMAR_CHILD_GONE", child.pid, str(tmp_path))
    assert (trace.pid, reaper.survivors(trace, just_ran=True)) == (None, [])


@pytest.mark.skipif(not new_processes.now(), reason="needs Linux")
@pytest.mark.parametrize(
    ("left", "is_clean"),
    [("true", True), ("env -i sleep 600", False), ("setsid sleep 600", False)],
    ids=["nothing", "without its mark", "in another session"],
)
def test_the_quick_look_after_a_command_misses_nothing_that_it_left(tmp_path, monkeypatch, left, is_clean):
    monkeypatch.setattr(new_processes, "YOUNG", math.inf)
    monkeypatch.setattr(new_processes, "_ROUNDS", 1000)
    before, env = new_processes.now(), {**os.environ, "JUMAR_CHILD_quick": "1"}
    script = f"{left} >/dev/null & echo $!; read _; {'wait' if is_clean else ''}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", script], env=env, start_new_session=True, **pipes) as shell:
        pid = int(shell.stdout.readline())
        while not is_clean and psutil.Process(pid).name() != "sleep":
            os.sched_yield()
        assert not new_processes.has_left_none(shell.pid, "JUMAR_CHILD_quick", before)
    is_proven = new_processes.has_left_none(shell.pid, "JUMAR_CHILD_quick", before)
    if not is_clean:
        os.kill(pid, signal.SIGKILL)
    # A busy machine may have used too many numbers meanwhile, and then nothing is proven.
    has_room = 0 <= int(Path("/proc/sys/kernel/ns_last_pid").read_text()) - shell.pid < 500
    assert is_proven == is_clean or not (is_proven or has_room)
    assert not new_processes.has_left_none(shell.pid, "JUMAR_CHILD_quick", before._replace(forks=-(2**22)))
