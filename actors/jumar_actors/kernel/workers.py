"""Threads for asyncio. A step makes a dozen trips to one, and by anyio or an executor each costs twice as much."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

IDLE_TIMEOUT = 10.0

_Job: TypeAlias = tuple["asyncio.Future[Any]", contextvars.Context, Callable[..., Any], tuple[Any, ...]]
_idle: list[SimpleQueue[_Job]] = []
"""The latest is taken first, so that spare ones run out of time and end."""
os.register_at_fork(after_in_child=_idle.clear)


def start(loop: asyncio.AbstractEventLoop, work: Callable[..., Any], args: tuple[Any, ...]) -> "asyncio.Future[Any]":
    try:
        jobs = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(jobs := SimpleQueue(),), name="jumar thread", daemon=True).start()
    jobs.put((future := asyncio.Future[Any](loop=loop), contextvars.copy_context(), work, args))
    return future


def _serve(jobs: SimpleQueue[_Job]) -> None:
    while True:
        try:
            _do(jobs, *jobs.get(timeout=IDLE_TIMEOUT))
        except Empty:
            with suppress(ValueError):  # it has just been taken, so a job is on its way
                return _idle.remove(jobs)


def _do(
    jobs: SimpleQueue[_Job],
    future: "asyncio.Future[Any]",
    context: contextvars.Context,
    work: Callable[..., Any],
    args: tuple[Any, ...],
) -> None:
    value = error = None
    try:
        value = context.run(work, *args)
    except BaseException as raised:  # noqa: BLE001 - it is raised again in the caller's task
        error = raised
    _idle.append(jobs)
    with suppress(RuntimeError):  # the loop has closed
        future.get_loop().call_soon_threadsafe(_finish, future, value, error)


def _finish(future: "asyncio.Future[Any]", value: Any, error: BaseException | None) -> None:
    if future.cancelled():
        return
    if error is None:
        future.set_result(value)
    else:  # a future refuses a StopIteration
        future.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
