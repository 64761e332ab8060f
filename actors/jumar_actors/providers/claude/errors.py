"""Sorts the failures that Claude Code reports."""

import re

import msgspec

from jumar_actors.providers.errors import AgentError, NeedsPerson, Unavailable, model_error, token_limit, usage_limit
from jumar_actors.providers.failure_text import stated_reset

_KINDS_FOR_A_PERSON = (
    *("authentication_failed", "oauth_org_not_allowed", "account_on_hold", "verification_required"),
    *("billing_error", "cloud_credential_error"),
)
_CAUSES_FOR_A_PERSON = (
    *("claude_code_version_too_old", "tls_untrusted_ca", "tls_cert_invalid", "tls_cert_signature_failure"),
    *("no_credential", "token_revoked", "provider_credentials", "invalid_credential_header"),
    *("gateway_content_type", "gateway_signin_required", "gateway_session_expired"),
    *("api_key_auth_disabled", "org_disabled_credential"),
    *("model_requires_usage_credits", "long_context_credits_required", "consent_unanswered"),
)
_TEMPORARY_AT_START = ("org_config_required_unavailable", "remote_settings_required_unavailable", "org_verify_failed")
# For these the program passes on the server's words with no kind, or does so in older versions.
_FOR_A_PERSON = re.compile(r"or newer is required|claude update|organization has been disabled|SSL certificate", re.I)


class Result(msgspec.Struct):
    is_error: bool
    result: str | None = None
    errors: list[str] = []
    api_error: str | None = None
    api_error_status: int | None = None
    stop_reason: str | None = None
    terminal_reason: str | None = None
    startup_failure_reason: str | None = None

    @property
    def text(self) -> str:
        return self.result or " ".join(self.errors)


class Limit(msgspec.Struct):
    rate_limit_type: str | None = None
    resets_at: float | None = None

    def error(self) -> Unavailable:
        return usage_limit(f"Claude's {self.rate_limit_type or 'usage'} limit".replace("_", "-"), self.resets_at)


class Retry(msgspec.Struct):
    error: str
    retry_delay_ms: float
    error_status: int | None = None
    usage_limit: Limit | None = None


def of_retry(retry: Retry, limit: Limit | None) -> AgentError:
    """`limit` is the one that the program last said was reached. Older versions tell it only so."""
    if retry.error_status == 429 and (limit := retry.usage_limit or limit):
        return limit.error()
    why = "the connection failed or stalled" if retry.error == "unknown" and not retry.error_status else retry.error
    return model_error(why, retry.error_status, retry.retry_delay_ms / 1000)


def of_result(result: Result, kind: str | None, limit: Limit | None) -> AgentError | None:
    """`kind` is the `error` of the message that came just before the result."""
    why, status = result.text, result.api_error_status
    if result.stop_reason in ("max_tokens", "model_context_window_exceeded"):
        return token_limit()
    if not result.is_error:
        return None
    if result.terminal_reason in ("prompt_too_long", "blocking_limit") or "output token maximum" in why:
        return token_limit(why)
    if "API usage limits" in why:
        return usage_limit(why, stated_reset(why))
    if result.api_error in _CAUSES_FOR_A_PERSON or _FOR_A_PERSON.search(why):
        return _for_a_person(why)
    if kind == "rate_limit" and (limit or not status):
        return usage_limit(why, limit.resets_at if limit else None)
    if kind in _KINDS_FOR_A_PERSON:
        error = model_error(why, status)
        return error if isinstance(error, NeedsPerson) else _for_a_person(why)
    # A refusal reads as an API error too, but waiting would not change it.
    is_unanswered = kind in ("overloaded", "server_error") or why.startswith("API Error")
    if status or (is_unanswered and kind != "invalid_request" and result.stop_reason != "refusal"):
        return model_error(why, status)
    return AgentError(f"The agent failed: {why}", retryable=kind != "model_not_found")


def of_start(result: Result) -> AgentError | None:
    """None if all that is wrong is that it does not have the session that it was to resume."""
    if result.startup_failure_reason == "resume_target_not_found" or result.text.startswith("No conversation found"):
        return None
    why = f"The agent's program did not start: {result.text}"
    return Unavailable(why, "outage") if result.startup_failure_reason in _TEMPORARY_AT_START else NeedsPerson(why)


def _for_a_person(why: str) -> NeedsPerson:
    # Its own advice is for its interactive screen.
    return NeedsPerson(f"Claude Code cannot go on: {why.replace('/login', 'claude auth login').rstrip('.')}.")
