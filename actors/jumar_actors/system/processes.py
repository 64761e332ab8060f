"""Child processes that are recorded before they run, and leave nothing alive behind them."""

import secrets
import subprocess
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

import anyio
import msgspec
from anyio.abc import Process

from jumar_actors.kernel import clock
from jumar_actors.kernel.slots import SlotPool
from jumar_actors.kernel.tasks import cleaning_up, committing
from jumar_actors.kernel.threads import in_process_thread, in_thread
from jumar_actors.storage import values
from jumar_actors.storage.files import remove_tree
from jumar_actors.storage.store import Migrations, Statement, Store
from jumar_actors.system import new_processes
from jumar_actors.system.output_pipe import OutputPipe
from jumar_actors.system.sandbox.direct import ConfinedProcess, DirectCommand

TABLE = """CREATE TABLE children (
    delivery TEXT, mark TEXT, name TEXT NOT NULL, trace BLOB NOT NULL, PRIMARY KEY (delivery, mark)
) WITHOUT ROWID"""
MIGRATIONS: Migrations = {1: (TABLE,)}
_FORGET = "DELETE FROM children WHERE delivery = ? AND mark = ?"

# The shell waits for one line, then becomes the program. If we die first it reads the end of input, and runs nothing.
_HELD = 'read -r _ && exec "$@"'


class ChildProcess:
    """A running program, with pipes on all three streams."""

    def __init__(
        self,
        process: Process | ConfinedProcess,
        mark: str,
        folder: Path,
        before: new_processes.Moment | None,
        lasting: bool,
        pipes: Sequence[OutputPipe],
    ) -> None:
        from jumar_actors.system import reaper

        stdout, stderr = pipes or (process.stdout, process.stderr)
        assert process.stdin and stdout and stderr
        self.process = process
        self.stdin, self.stdout, self.stderr = process.stdin, stdout, stderr
        self.trace = reaper.trace(mark, process.pid, str(folder))
        self.is_dead = False
        self.is_recorded = False
        self._before = before
        self._just_ran = not lasting

    async def survivors(self) -> list[str]:
        """The command lines of its processes that are alive."""
        from jumar_actors.system import reaper

        return await in_process_thread(lambda: reaper.survivors(self.trace, just_ran=self._just_ran))

    async def terminate(self, grace: float) -> None:
        """Give it and all that it started up to `grace` seconds to end on SIGTERM."""
        from jumar_actors.system import reaper

        with cleaning_up():
            await in_process_thread(reaper.terminate, self.trace, grace)

    async def kill(self) -> None:
        """Kill it and all that it started. Its output then ends, even if a descendant held the pipes."""
        if not self.is_dead:
            with committing():
                await in_process_thread(self._reap)
            self.is_dead = True

    def _reap(self) -> None:
        from jumar_actors.system import reaper

        if not (self._before and new_processes.has_left_none(self.process.pid, self.trace.mark, self._before)):
            reaper.reap([self.trace], just_ran=self._just_ran)


@asynccontextmanager
async def held_child(
    argv: Sequence[str] | DirectCommand,
    folder: Path,
    env: Mapping[str, str],
    *,
    merged: bool = False,
    lasting: bool = False,
    pipes: Sequence[OutputPipe] = (),
) -> AsyncIterator[ChildProcess]:
    """It runs once it is sent a line. Leaving the block kills what is left, and raises `Uncertain` if any survives.

    A program that cannot be found exits with 127, as it does in a shell. When `merged`, stderr goes to stdout.
    Nobody waits for a `lasting` one, so virtual time goes on, and its pid may be given out again before the end.
    `pipes` are for its stdout and stderr, if the caller has made them.
    """
    mark = f"JUMAR_CHILD_{secrets.token_hex(8)}"
    held, env = ["/bin/sh", "-c", _HELD + (" 2>&1" if merged else ""), "jumar"], {**env, mark: "1"}
    stdout, stderr = [pipe.writer for pipe in pipes] or [subprocess.PIPE] * 2
    before = new_processes.now()
    with nullcontext() if lasting else clock.outside():
        with committing():
            process: Process | ConfinedProcess
            if isinstance(argv, DirectCommand):
                process = await in_process_thread(
                    ConfinedProcess, argv.ruleset, [*held, *argv.argv], folder, env, stdout, stderr
                )
            else:
                process = await anyio.open_process(
                    [*held, *argv], stdout=stdout, stderr=stderr, cwd=folder, env=env, start_new_session=True
                )
        try:
            for pipe in pipes:
                pipe.close_writer()
            child = ChildProcess(process, mark, folder, before, lasting, pipes)
            try:
                yield child
            finally:
                await child.kill()
        finally:
            with anyio.move_on_after(1, shield=True), suppress(OSError, anyio.BrokenResourceError):
                await process.aclose()


class Processes:
    """One owner's children. Hold a slot while one runs: work past the cap queues."""

    def __init__(self, store: Store, limit: int) -> None:
        self._store = store
        self.slots = SlotPool(limit)

    @asynccontextmanager
    async def spawn(
        self,
        delivery: str,
        name: str,
        argv: Sequence[str] | DirectCommand,
        folder: Path,
        env: Mapping[str, str],
        *,
        merged: bool = False,
        lasting: bool = False,
        pipes: Sequence[OutputPipe] = (),
        temporary: str = "",
        write: Callable[[ChildProcess, Statement], Awaitable[object]] | None = None,
    ) -> AsyncIterator[ChildProcess]:
        """A `held_child` that is recorded, and then let go. `write` commits the record along with the caller's own."""
        child = None
        try:
            async with held_child(argv, folder, env, merged=merged, lasting=lasting, pipes=pipes) as child:
                trace = msgspec.json.encode(msgspec.structs.replace(child.trace, temporary=temporary))
                record = ("INSERT INTO children VALUES (?, ?, ?, ?)", (delivery, child.trace.mark, name, trace))
                child.is_recorded = True
                await (write(child, record) if write else self._store.write(record))
                with suppress(anyio.BrokenResourceError):  # a signal has ended it, as its exit status will say
                    await child.stdin.send(b"\n")
                yield child
        finally:
            if child and child.is_dead and child.is_recorded:
                with cleaning_up():
                    await self._forget(delivery, [child.trace.mark])

    def forgetting(self, delivery: str, child: ChildProcess) -> Statement:
        """For a caller that commits something at a child's end anyway, which saves a sync."""
        assert child.is_dead
        child.is_recorded = False
        return _FORGET, (delivery, child.trace.mark)

    async def reap(self, delivery: str, name: str | None = None) -> None:
        """Kill what any owner, live or dead, left running for this Delivery, or just under one name."""
        rows = self._store.rows(
            "SELECT trace FROM children WHERE delivery = ?1 AND (?2 IS NULL OR name = ?2)", delivery, name
        )
        if rows:
            from jumar_actors.system import reaper

            decoder = msgspec.json.Decoder(reaper.Trace)
            traces = [values.unpack(self._store, delivery, data, decoder) for (data,) in rows]
            await in_process_thread(reaper.reap, traces)
            for folder in filter(None, (trace.temporary for trace in traces)):
                with suppress(OSError):
                    await in_thread(remove_tree, Path(folder))
            await self._forget(delivery, [trace.mark for trace in traces])

    async def running(self, delivery: str) -> list[tuple[str, int]]:
        """The name and pid of each child of any owner whose first process is alive."""
        if not (rows := self._store.rows("SELECT name, trace FROM children WHERE delivery = ?", delivery)):
            return []
        from jumar_actors.system import reaper

        decoder = msgspec.json.Decoder(reaper.Trace)
        traces = [(name, values.unpack(self._store, delivery, data, decoder)) for name, data in rows]
        return await in_process_thread(
            lambda: [(name, trace.pid) for name, trace in traces if trace.pid and reaper.is_running(trace)]
        )

    async def _forget(self, delivery: str, marks: list[str]) -> None:
        await self._store.write(*((_FORGET, (delivery, mark)) for mark in marks))
