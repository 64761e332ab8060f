"""Sorts the failures that Codex reports, and finds the times that its protocol leaves out."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream

from jumar_actors.providers.errors import AgentError, cannot_pay, model_error, token_limit, usage_limit
from jumar_actors.providers.link import Wire

LOG_FILTER = "error,codex_core::responses_retry=warn"
"""Makes Codex log how long it waits before it sends a request again."""
LONGEST_BACKOFF = 4.0
"""Codex waits longer than this only if the server asked for it."""
LOG_PATIENCE = 1.0

_STATUSES = {
    "badRequest": 400,
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "flexUnavailable": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
    "policyCapacityUnavailable": 503,
}
_BROKEN = re.compile("stream disconnected|connection failed|error sending request|timed out|routing discovery", re.I)
_RETRY = re.compile(rb"retrying [\w ]+ \(\d+/\d+ in ([\d.]+)(\S*)s\)")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+):(\d\d) ([AP])M", re.I)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class CodexFailure(Wire):
    message: str
    codex_error_info: str | dict[str, Any] | None = None
    additional_details: str | None = None


class _Window(Wire):
    used_percent: float
    resets_at: float | None = None


class Limits(Wire):
    """A subscription has a short window and a long one."""

    primary: _Window | None = None
    secondary: _Window | None = None

    def reset(self) -> float | None:
        """When no window is full any more."""
        full = (each for each in (self.primary, self.secondary) if each and each.used_percent >= 100)
        return max((each.resets_at for each in full if each.resets_at), default=None)


class RetryLog(ByteReceiveStream):
    """Codex's standard error, which is the only place where it tells a server's Retry-After."""

    def __init__(self, stream: ByteReceiveStream) -> None:
        self._stream = stream
        self._line = b""
        self._add, self._waits = anyio.create_memory_object_stream[float](100)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        chunk = await self._stream.receive(max_bytes)
        *lines, self._line = (self._line[-max_bytes:] + chunk).split(b"\n")
        for found in filter(None, map(_RETRY.search, lines)):
            with suppress(anyio.WouldBlock):
                self._add.send_nowait(0 if found[2] else float(found[1]))  # With a prefix, it is under a second.
        return chunk

    async def aclose(self) -> None:
        self._add.close()
        self._waits.close()

    async def retry_after(self) -> float:
        """For the retry that Codex has just announced. 0 if the server gave none."""
        with anyio.move_on_after(LOG_PATIENCE):
            wait = await self._waits.receive()
            return wait if wait > LONGEST_BACKOFF else 0
        return 0


def error_of(failure: CodexFailure, limits: Limits, retry_after: float = 0) -> AgentError:
    message, kind = failure.additional_details or failure.message, failure.codex_error_info
    if kind == "contextWindowExceeded" or "max_output_tokens" in message:
        return token_limit(message)
    if isinstance(kind, dict):
        detail = next(iter(kind.values()), None)
        return model_error(message, detail.get("httpStatusCode") if isinstance(detail, dict) else None, retry_after)
    if kind == "usageLimitExceeded":
        # Codex gives this name also to a lack of credit, and to a plan that does not include it.
        reset = limits.reset() or _reset_in(message)
        is_temporary = reset or "usage limit" in message
        return usage_limit(message, reset) if is_temporary else cannot_pay(message)
    if kind in _STATUSES:
        return model_error(message, _STATUSES[kind], retry_after)
    if kind not in ("other", None):
        return AgentError(f"The agent failed ({kind}): {message}", retryable=False)
    if message.startswith("{"):  # The body of a 400 is passed on bare.
        return model_error(message, 400)
    if _BROKEN.search(message):
        return model_error(message, None, retry_after)
    return AgentError(f"The agent failed: {message}", retryable=True)


def _reset_in(message: str) -> float | None:
    """Codex words it in local time, without the seconds, and without the day if that is today."""
    if not (found := _RESET.search(message)):
        return None
    month_and_day, year, hour, minute, half = found.groups()
    with suppress(ValueError):
        day = date.today()
        if year:
            month, number = month_and_day.split()
            day = date(int(year[2:]), _MONTHS.index(month) + 1, int(number))
        hours = int(hour) % 12 + (12 if half.upper() == "P" else 0)
        return datetime(day.year, day.month, day.day, hours, int(minute)).timestamp() + 60
    return None
