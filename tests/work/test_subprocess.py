import os
import signal
import subprocess

import anyio
import msgspec
import psutil
import pytest

import jumar
from jumar.work.providers.requests import path_of
from tests.work.rig import brief, first_execution, kinds, once, refused, until

pytestmark = pytest.mark.anyio


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def ended(core, id):
    async def look():
        seen = await core.observe(id)
        return seen.projection.phase != "active" and seen

    return await until(look)


async def test_a_program_runs_and_only_a_ref_to_its_output_is_kept(core, tmp_path, home, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-very-secret")
    said, script = [], 'printf "%s|" "$1" "$WORD" "$DEEPSEEK_API_KEY" "$PWD"; echo oops >&2; exit 3'
    request = {"argv": ["sh", "-c", script, "-", "$(a b)"], "cwd": tmp_path, "env": {"WORD": "printed"}}
    failed = await core.start("login", "subprocess", request, on_output=said.append)
    assert (brief(failed), failed.detail) == (("terminal", "failed", False, "observed"), "exit 3")
    assert "".join(said) == path_of(failed.outputs[0]).read_text() == f"$(a b)|printed||{tmp_path}|oops\n"
    assert [ref.type for ref in (failed.native, *failed.inputs, *failed.outputs)] == [
        "RunRef",
        "WorkspaceRef",
        "ArtifactRef",
    ]
    assert not any(b"printed" in path.read_bytes() for path in home.glob("work.db*"))
    with refused("provider_unsupported", "never resume"):
        await core.resume(failed.id)
    again = await core.start("login", "subprocess", {"argv": ["true", "sk-very-secret"]})
    assert (again.id, again.projection.outcome) == ("login.2", "succeeded")
    assert "secret" not in again.native.metadata["title"]
    assert (await core.cancel(again.id)).projection.outcome == "succeeded"


async def test_a_detached_program_outlives_its_starter_and_its_end_is_known(core, tmp_path):
    os.mkfifo(tmp_path / "go")
    async with jumar.open() as starter:
        running = await starter.work.start("login", "subprocess", {"argv": ["cat", tmp_path / "go"], "detach": True})
    assert brief(await core.observe(running.id)) == ("active", None, False, "observed")
    assert (await core.attach("login", "subprocess", {"pid": int(running.native.native_id)})).id == running.id
    (tmp_path / "go").write_text("")
    assert (await ended(core, running.id)).projection.outcome == "succeeded"


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
async def test_nothing_is_alive_once_it_is_cancelled(core, how):
    said, spoke = [], anyio.Event()

    async def start():
        request = {"argv": ["sh", "-c", "sleep 600 & echo $$ $!; wait"]}
        await core.start("login", "subprocess", request, on_output=lambda text: (said.append(text), spoke.set()))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(start)
        await spoke.wait()
        await core.cancel("login.1") if how == "cancel" else tasks.cancel_scope.cancel()
    assert (await core.execution("login.1")).projection.outcome == "cancelled"
    assert [is_dead(int(pid)) for pid in said[0].split()] == [True, True]
    assert (await kinds(core)).count("execution_terminal") == 1


@once
async def test_a_kill_is_a_failure_and_a_lost_exit_status_is_unknown(core):
    request = {"argv": ["sleep", "600"], "detach": True}
    killed, lost = [await core.start("login", "subprocess", request) for _ in range(2)]
    os.kill(int(killed.native.native_id), signal.SIGKILL)
    assert (await ended(core, killed.id)).detail == "exit 137"
    os.killpg(os.getpgid(int(lost.native.native_id)), signal.SIGKILL)
    assert brief(await ended(core, lost.id)) == ("unknown", None, False, "observed")
    assert (await core.cancel(lost.id)).projection.phase == "unknown"


@once
async def test_a_reused_pid_is_not_taken_for_the_program(core, home):
    """No test can make the system reuse a pid, so the record is given that of a younger process."""
    from jumar.work.providers.process import _is_running

    running = await core.start("login", "subprocess", {"argv": ["sleep", "600"], "detach": True})
    assert _is_running(running.native)
    assert not _is_running(msgspec.structs.replace(running.native, native_id=str(os.getpid())))
    after_a_reboot = "process:another-boot/" + running.native.uri.rpartition("/")[2]
    assert not _is_running(msgspec.structs.replace(running.native, uri=after_a_reboot))
    os.killpg(os.getpgid(int(running.native.native_id)), signal.SIGKILL)
    await ended(core, running.id)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (keeper,) = home.glob("work/subprocess/*/keeper")
        trace = msgspec.json.decode(keeper.read_bytes())
        keeper.write_bytes(msgspec.json.encode({**trace, "pid": stranger.pid, "born": trace["born"] - 1}))
        assert (await core.cancel(running.id)).projection.phase == "unknown"
        assert stranger.poll() is None


@once
async def test_an_attached_process_is_watched_and_never_killed(core):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        await core.attach("login", "subprocess", {"pid": process.pid})
        assert (await first_execution(core)).native.native_id == str(process.pid)
        with refused("provider_unsupported", "will not kill"):
            await core.cancel("login.1")
    assert brief(await core.observe("login.1")) == ("unknown", None, False, "observed")
    with refused("invalid_request", "no process"):
        await core.attach("login", "subprocess", {"pid": process.pid})


@once
async def test_a_request_that_cannot_run_records_nothing(core):
    for request, match in [
        ({}, "argv"),
        ({"argv": "ls -l"}, "array"),
        ({"argv": ["no-such-program"]}, "no program"),
        ({"argv": ["./true"]}, "no program"),
        ({"argv": ["true", "\0"]}, "NUL"),
        ({"argv": ["true"], "cwd": "/no/such"}, "no folder"),
        ({"argv": ["true"], "detatch": True}, "'detach'"),
    ]:
        with refused("invalid_request", match):
            await core.start("login", "subprocess", request)
    assert await kinds(core) == ["work_created"]


async def test_a_program_that_could_not_be_recorded_never_runs(core, home, tmp_path, monkeypatch):
    from jumar.work.dispatch import Recorder

    async def closed_meanwhile(*arguments, begin=Recorder.begin, **options):
        await core.close("login")
        await begin(*arguments, **options)

    monkeypatch.setattr(Recorder, "begin", closed_meanwhile)
    with refused("work_closed"):
        await core.start("login", "subprocess", {"argv": ["touch", tmp_path / "ran"]})
    assert not (tmp_path / "ran").exists()
    assert not list((home / "work" / "subprocess").iterdir())
