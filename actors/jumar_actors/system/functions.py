"""Calls a function of the embedding program: an async one on the host's loop, and any other on a thread."""

import asyncio
import functools
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, nullcontext
from types import FunctionType
from typing import Any

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar

from jumar_actors.kernel import clock

MAX_THREADS = 40
_threads: RunVar[anyio.CapacityLimiter] = RunVar("jumar function threads")
ENVIRONMENT_THREADS: RunVar[anyio.CapacityLimiter] = RunVar("jumar environment threads")
"""Apart, so that no launch waits for the host's slow functions."""
_NOTHING = nullcontext()


def slot_for(
    function: Callable[..., object], threads: RunVar[anyio.CapacityLimiter] = _threads
) -> AbstractAsyncContextManager[object]:
    """Blocking functions have threads of their own, so that they starve neither Jumar nor the host."""
    if is_async(function):
        return _NOTHING
    if (limiter := threads.get(None)) is None:
        threads.set(limiter := anyio.CapacityLimiter(MAX_THREADS))
    return limiter


async def invoke(function: Callable[[], object], *, waits: bool) -> tuple[Any, BaseException | None]:
    """What it returned, or what it raised. No thread can be stopped: `waits` has a cancellation wait for its end."""
    try:
        with clock.outside():
            if is_async(function):
                value = function()
            else:
                unlimited = anyio.CapacityLimiter(math.inf)
                # In a list, since trio refuses a coroutine, which a lambda may give.
                [value] = await anyio.to_thread.run_sync(
                    lambda: [function()], abandon_on_cancel=not waits, limiter=unlimited
                )
            return await value if inspect.isawaitable(value) else value, None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the host's error fails an attempt, and nothing else
        return None, error
    except asyncio.CancelledError as error:
        # A function that awaits a cancelled task gets this too, though nobody has cancelled the step.
        on_asyncio = isinstance(error, anyio.get_cancelled_exc_class())
        if on_asyncio and (task := asyncio.current_task()) and task.cancelling():
            raise
        return None, error


def under_span(traceparent: str | None) -> AbstractContextManager[None]:
    """Spans that the function starts become children of this one."""
    # A host that has not imported it starts no span.
    return _under_span(traceparent) if traceparent and "opentelemetry.trace" in sys.modules else _NOTHING


@contextmanager
def _under_span(traceparent: str) -> Iterator[None]:
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent}))
    try:
        yield
    finally:
        context.detach(token)


def is_async(function: Callable[..., object]) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, FunctionType) and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True  # the usual case, at a tenth of the cost
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
