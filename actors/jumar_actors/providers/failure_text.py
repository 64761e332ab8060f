"""Sorts a failed request by its words, for programs that pass on only a part of what the model's server sent."""

import re
from contextlib import suppress
from datetime import datetime

from jumar_actors.kernel import clock
from jumar_actors.providers.errors import NO_CREDIT, OVERFLOW, AgentError, model_error, token_limit, usage_limit

_STATUS = re.compile(r"(?<![\w.:/-])(40[0-489]|429|5[02]\d)(?![\w.:/-]\w)\b")
_UNPAID = re.compile(
    r"spend(ing)? cap|(balance|credits?)( (is|are))?[ _](exhausted|depleted)|out of (credits?|budget)"
    r"|\blimit: 0(?![.\d])"
    # OpenAI's words for no credit. Google uses them for a passing limit, and then points to its rate limits.
    r"|plan and billing details(?!.*rate.limit)",
    re.I | re.S,
)
_BAD_KEY = re.compile(r"api[ _-]?key (is )?(not valid|invalid|expired)", re.I)
_LIMIT = re.compile(r"quota|usage[ _]?limit|exhausted your", re.I)
_GUESSES = {
    429: re.compile(r"rate[ _-]?limit|too many requests|resource.{1,12}exhausted", re.I),
    401: re.compile(r"authenticat|unauthori[sz]ed|api[ _-]?key|token.{0,20}expired", re.I),
    403: re.compile(r"\bforbidden\b", re.I),
    404: re.compile(r"(unknown|no such|invalid) model|model.{0,80}not[ _](found|exist)", re.I),
    503: re.compile(r"overloaded|unavailable|server (is |had an )?(error|busy)|bad gateway|loading model", re.I),
}
_NO_REPLY = re.compile(
    r"(fetch|transport) failed|connect|socket|network|timed? ?out|\bterminated\b|stream ended|ENOTFOUND|EAI_AGAIN", re.I
)
_PART = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*[ ,]*(?:and )?"
_WAIT = re.compile(rf"(?:retry|try again|resets?) (?:in|after) ((?:{_PART})+)", re.I)
_DATE = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def failed_request(text: str, status: int | None = None, retry_after: float = 0) -> AgentError | None:
    """None if there is no status, and the words do not show that a request failed."""
    reset = clock.now() + retry_after if retry_after else stated_reset(text)
    wait = reset - clock.now() if reset else 0
    if status is None and (named := _STATUS.search(text)):
        status = int(named[1])
    if status is None or status in (400, 413, 429):
        if status != 429 and OVERFLOW.search(text):
            return token_limit(text)
        if NO_CREDIT.search(text) or _UNPAID.search(text):
            return model_error(text, 402, is_guess=True)
        if _BAD_KEY.search(text):
            return model_error(text, 401, is_guess=True)
        if status == 400 and _GUESSES[404].search(text):
            return model_error(text, 404, is_guess=True)
        if _LIMIT.search(text):
            return usage_limit(text, reset)
    if status is None and (guess := next((each for each, words in _GUESSES.items() if words.search(text)), None)):
        return model_error(text, guess, wait, is_guess=True)
    return model_error(text, status, wait) if status or _NO_REPLY.search(text) else None


def stated_reset(text: str) -> float | None:
    """Reads `Please retry in 34.5s`, `will reset after 4h3m2s`, `will reset in 2 hours and 5 minutes`, or a date."""
    if date := _DATE.search(text):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{date[1]}T{date[2]}Z").timestamp()
    stated = _WAIT.search(text)
    parts = re.findall(_PART, stated[1].lower()) if stated else []
    return clock.now() + sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None
