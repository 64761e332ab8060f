"""A plain process as an Execution. It cannot be resumed.

A wrapper shell runs the program and writes its exit code to a file, so no Jumar process has to wait for it. A process
is identified by its pid, its start time and the machine's boot id, because a pid alone may have been reused.
"""

import codecs
import os
import secrets
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Annotated, Any

import anyio
import msgspec
import psutil

from jumar.work import Dispatch, Execution, Observation, Provider, Ref
from jumar.work.context import ProviderContext
from jumar.work.providers import requests
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.kernel.threads import in_process_thread
from jumar_actors.storage.files import remove_tree
from jumar_actors.system import reaper
from jumar_schemas.errors import Refused

KEY = "subprocess"
CHUNK = 1 << 16
_WRAPPER_FILE = "keeper"  # Existing homes have it under this name.
# The inner shell prints its pid and waits for a line, then becomes the program. If we die first, it runs nothing.
_WRAPPER = """run=$1; shift
/bin/sh -c 'echo $$; read -r _ && exec >"$0/output" 2>&1 </dev/null && exec "$@"' "$run" "$@"
echo $? >"$run/exit"
"""


class _ProcessStart(msgspec.Struct, frozen=True):
    argv: Annotated[list[str], msgspec.Meta(min_length=1)]
    cwd: str = "."
    env: dict[str, str] = msgspec.field(default_factory=dict)
    detach: bool = False


class _ProcessAttach(msgspec.Struct, frozen=True):
    pid: Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class Subprocesses(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._folder = context.folder
        self._environment = context.environment

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        pid = requests.parse(KEY, request, _ProcessAttach).pid
        with suppress(psutil.Error):
            native = _native(pid, {"title": requests.title(f"{psutil.Process(pid).name()}, pid {pid}")})
            if _is_running(native):
                return native
        raise requests.invalid(KEY, f"no process has the pid {pid}.")

    async def start(self, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        wanted = requests.parse(KEY, request, _ProcessStart)
        cwd, env = requests.existing_folder(KEY, wanted.cwd), {**self._environment.for_child(), **wanted.env}
        _check_runnable(wanted.argv, cwd, env)
        run = self._folder / secrets.token_hex(8)
        title = requests.title(shlex.join(self._environment.redact(wanted.argv)))
        with _start_paused(wanted.argv, cwd, env, run) as (pid, release):
            native = _native(pid, {"title": title, "run": run.name})
            await dispatch.begin(native, inputs=[requests.file_ref("WorkspaceRef", cwd)])
            release.write(b"\n")
        if wanted.detach:
            return
        try:
            await dispatch.running()
            await _follow(run, native, dispatch)
        except anyio.get_cancelled_exc_class():
            await _stop(run)
            raise

    async def observe(self, execution: Execution) -> Observation:
        native = execution.native
        if (run := self._run(native)) is None:
            if _is_running(native):
                return Observation("active", detail=f"pid {native.native_id}")
            return Observation("unknown", detail="it is gone, and only its parent was told how it ended")
        # In this order, or one that ends between the two checks would seem to have vanished.
        is_alive, code = _is_alive(run, native), _exit_code(run)
        outputs = [requests.file_ref("ArtifactRef", run / "output")]
        if code is not None:
            return Observation("terminal", "failed" if code else "succeeded", detail=f"exit {code}", outputs=outputs)
        if is_alive:
            return Observation("active", detail=f"pid {native.native_id}", outputs=outputs)
        if (run / "cancelled").exists():
            return Observation("terminal", "cancelled", outputs=outputs)
        return Observation("unknown", detail="it is gone, and left no exit status", outputs=outputs)

    async def cancel(self, execution: Execution) -> None:
        if (run := self._run(execution.native)) is None:
            raise Refused(
                "provider_unsupported",
                f"Jumar did not start the process of {execution.id}, and will not kill it. End it yourself.",
            )
        if _is_alive(run, execution.native):
            await _stop(run)

    def _run(self, native: Ref) -> Path | None:
        return self._folder / name if (name := native.metadata.get("run")) else None


def _check_runnable(argv: list[str], cwd: Path, env: Mapping[str, str]) -> None:
    if any("\0" in text for text in (*argv, *env, *env.values())) or any(not name or "=" in name for name in env):
        raise requests.invalid(KEY, "argv and env cannot hold a NUL, and a variable needs a name with no = in it.")
    path = os.pathsep.join(str(cwd / folder) for folder in os.get_exec_path(env))
    if not shutil.which(cwd / argv[0] if os.sep in argv[0] else argv[0], path=path):
        raise requests.invalid(KEY, f"there is no program {argv[0]!r:.200}. For a shell command, use: sh -c COMMAND")


@contextmanager
def _start_paused(argv: list[str], cwd: Path, env: Mapping[str, str], run: Path) -> Iterator[tuple[int, IO[bytes]]]:
    """Yields the program's pid, and a pipe. The program starts when a line is written to that pipe."""
    run.mkdir(parents=True)
    (run / "output").touch()
    mark = f"JUMAR_CHILD_{run.name}"
    try:
        # Not a process of the event loop, which would kill it on closing.
        wrapper = subprocess.Popen(
            ["/bin/sh", "-c", _WRAPPER, "jumar", run, *argv],
            bufsize=0,
            cwd=cwd,
            env={**env, mark: "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        remove_tree(run)
        raise
    assert wrapper.stdin and wrapper.stdout
    threading.Thread(target=wrapper.wait, name="jumar subprocess", daemon=True).start()
    try:
        with wrapper.stdin, wrapper.stdout:
            (run / _WRAPPER_FILE).write_bytes(msgspec.json.encode(reaper.trace(mark, wrapper.pid, str(cwd))))
            yield int(wrapper.stdout.readline()), wrapper.stdin
    except Refused:
        wrapper.wait()
        remove_tree(run)
        raise


async def _follow(run: Path, native: Ref, dispatch: Dispatch) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with (run / "output").open("rb") as output, clock.outside():
        while _exit_code(run) is None and _is_alive(run, native):
            if chunk := output.read(CHUNK):
                dispatch.say(decoder.decode(chunk))
            await anyio.sleep(0 if chunk else clock.POLL_INTERVAL)
        # Read only what is there now: a process that it left behind may keep writing.
        end = os.fstat(output.fileno()).st_size
        while output.tell() < end and (chunk := output.read(CHUNK)):
            dispatch.say(decoder.decode(chunk))
            await anyio.sleep(0)


async def _stop(run: Path) -> None:
    (run / "cancelled").touch()
    with cleaning_up():
        await in_process_thread(reaper.reap, [_wrapper(run)])


def _native(pid: int, metadata: dict[str, str]) -> Ref:
    trace = reaper.trace("", pid, "")
    return Ref("RunRef", KEY, str(pid), f"process:{trace.boot}/{trace.born:.2f}", metadata)


def _wrapper(run: Path) -> reaper.Trace:
    return msgspec.json.decode((run / _WRAPPER_FILE).read_bytes(), type=reaper.Trace)


def _exit_code(run: Path) -> int | None:
    with suppress(FileNotFoundError):
        if (text := (run / "exit").read_text()).endswith("\n"):
            return int(text)
    return None


def _is_alive(run: Path, native: Ref) -> bool:
    """The program, or the shell that is about to write how it ended."""
    wrapper = _wrapper(run)
    return _is_running(native) or _pid_is_alive(wrapper.pid or 0, wrapper.born, wrapper.boot)


def _is_running(native: Ref) -> bool:
    boot, _, born = (native.uri or "").removeprefix("process:").partition("/")
    return _pid_is_alive(int(native.native_id), float(born), boot)


def _pid_is_alive(pid: int, born: float, boot: str) -> bool:
    try:
        now = reaper.trace("", pid, "")
        return now.boot == boot and abs(now.born - born) < 0.05 and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
