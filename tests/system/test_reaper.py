import subprocess

import msgspec
import pytest

from jumar_actors.system import reaper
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
