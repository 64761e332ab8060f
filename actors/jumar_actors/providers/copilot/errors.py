"""Sorts the failures that Copilot reports."""

import re
from datetime import datetime

import msgspec

from jumar_actors.providers.errors import AgentError, NeedsPerson, cannot_pay, model_error, token_limit, usage_limit
from jumar_actors.providers.failure_text import stated_reset
from jumar_actors.providers.link import Wire

_STATUS = re.compile(r"(?:: |\(|status |HTTP )([45]\d\d)\b")
_BROKEN = re.compile(
    "fetch failed|error sending request|timed out|connect|network|interrupted|failed to get resp", re.I
)
_NO_LOGIN = re.compile("authenticat|token validation|credential storage", re.I)


class CopilotFailure(Wire):
    """Of a whole turn."""

    error_type: str
    message: str
    status_code: int | None = None


class _Quota(Wire):
    remaining_percentage: float = 100
    reset_date: datetime | None = None


class FailedCall(Wire):
    """Of one request, which Copilot may send again."""

    error_message: str = ""
    status_code: int | None = None
    error_code: str | None = None
    quota_snapshots: dict[str, _Quota] = msgspec.field(default_factory=dict)


def error_of_call(call: FailedCall) -> AgentError:
    empty = (quota for quota in call.quota_snapshots.values() if quota.remaining_percentage <= 0)
    reset = max((quota.reset_date.timestamp() for quota in empty if quota.reset_date), default=None)
    if call.error_code == "quota_exceeded" and reset:
        return usage_limit(call.error_message, reset)
    return model_error(call.error_message, call.status_code)


def error_of_turn(failure: CopilotFailure, last_call: AgentError | None) -> AgentError:
    """`last_call` is the failure of the turn's last request, if it failed."""
    kind, message = failure.error_type, failure.message
    if kind == "context_limit":
        return token_limit(message)
    if kind == "quota":
        return last_call if last_call and last_call.retryable else cannot_pay(message)
    if kind == "rate_limit":
        if reset := stated_reset(message):
            return usage_limit(message, reset)
        return last_call or model_error(message, 429)
    if failure.status_code:
        return model_error(message, failure.status_code)
    if kind in ("authentication", "authorization", "policy"):
        return error_in_text(message) or NeedsPerson(f"Copilot may not use the model: {message}")
    return last_call or error_in_text(message) or AgentError(f"The agent failed ({kind}): {message}", retryable=False)


def error_in_text(message: str) -> AgentError | None:
    """A failure to reach GitHub, or to log in there, comes only as text. None: it is neither."""
    if found := _STATUS.search(message):
        status = int(found[1])
        return model_error(message, 429 if status == 403 and "rate limit" in message.lower() else status)
    if _BROKEN.search(message):
        return model_error(message, None)
    if _NO_LOGIN.search(message):
        return NeedsPerson(f"Copilot is not logged in: {message} Run `copilot login`, or set COPILOT_GITHUB_TOKEN.")
    return None
