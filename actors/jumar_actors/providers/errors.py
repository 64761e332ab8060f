"""The ways in which an agent fails. An adapter sorts each failure into one, and that decides what happens next.

| error | the attempt |
| --- | --- |
| `Unavailable` | is paused, and goes on by itself in the same session |
| `NeedsPerson` | keeps its files and session, and goes on at the next `resume` |
| any other `AgentError` | is rolled back; another follows if it is `retryable` |
"""

import json
import re
from contextlib import suppress

from jumar_actors.kernel import clock
from jumar_schemas.reports import PauseReason

OVERFLOW = re.compile(
    r"context[ _](length|window|size|exceeds)|prompt is too long|max_prompt_tokens|(prompt|input) token count", re.I
)
NO_CREDIT = re.compile(r"insufficient[ _](balance|quota|credits?|funds)|credit balance|billing[ _](error|hard)", re.I)
_ADVICE = {
    401: " Check the API key or the login.",
    402: " Add credit to the account.",
    403: " Check that the API key may use this model.",
    404: " Check the model's name, and `base_url` if it is set.",
}


class AgentError(Exception):
    def __init__(self, why: str, *, retryable: bool) -> None:
        super().__init__(why)
        self.retryable = retryable


class Unavailable(AgentError):
    """The model cannot be reached for now, and time alone will fix that."""

    def __init__(self, why: str, reason: PauseReason, *, until: float | None = None) -> None:
        super().__init__(why, retryable=True)
        self.reason = reason
        self.until = until
        """The earliest time for the next request, in seconds since the epoch, if the server or the program gave one."""


class NeedsPerson(AgentError):
    """A key, a login, credit or the installed program is at fault. Once a person has fixed it, the work can go on."""

    def __init__(self, why: str) -> None:
        super().__init__(why, retryable=False)


class InvalidResult(Exception):
    """Its text is for the agent as well as for people."""


def model_error(message: str, status: int | None, retry_after: float = 0, *, is_guess: bool = False) -> AgentError:
    """A failed request to the model. With no status, the connection failed or the reply stalled.

    A status that `is_guess` only stands for the message's meaning, and is not shown.
    """
    until = clock.now() + retry_after if retry_after > 0 else None
    if status is None:
        return Unavailable(f"The model's server gave no whole reply: {message.rstrip('.')}.", "outage", until=until)
    if status in (400, 413) and OVERFLOW.search(message):
        return token_limit(message)
    lacks_credit = status < 500 and bool(NO_CREDIT.search(message))
    advice = _ADVICE.get(402 if lacks_credit else status, "")
    said = _readable(message)
    if not is_guess:
        said = re.sub(rf"^(unexpected |HTTP )?(status )?{status}\b:? *", "", said)  # The status is named once.
    why = f"The model's server answered{'' if is_guess else f' {status}'}{said and ': '}{said}.{advice}"
    if lacks_credit or status in (401, 402, 403, 407):
        return NeedsPerson(why)
    if status in (408, 409, 429) or status >= 500:
        return Unavailable(why, "usage_limit" if status == 429 else "outage", until=until)
    return AgentError(why, retryable=False)


def usage_limit(message: str, resets_at: float | None) -> Unavailable:
    """A subscription or a quota has run out, until `resets_at` if the vendor said when."""
    said = _readable(message)
    why = f"{said}." if "usage limit" in said.lower() else f"The usage limit is reached: {said}."
    return Unavailable(why, "usage_limit", until=resets_at)


def cannot_pay(message: str) -> NeedsPerson:
    return NeedsPerson(f"The account cannot pay: {_readable(message)}.")


def token_limit(detail: str = "its reply was cut off.") -> AgentError:
    """Retryable, since another attempt may be briefer."""
    return AgentError(f"The agent reached the model's token limit before it finished: {detail}", retryable=True)


def turn_cut_short(cause: str) -> AgentError:
    return AgentError(f"The agent's turn was cut short ({cause}).", retryable=cause != "refusal")


def _readable(message: str) -> str:
    """Some programs pass on the server's whole JSON body. This puts the message that it holds in its place."""
    start, end = message.find("{"), message.rfind("}") + 1
    with suppress(ValueError, RecursionError):
        match json.loads(message[start:end]):
            case {"error": {"message": str(said)}} | {"message": str(said)} | {"detail": str(said)} if said:
                message = message[:start] + said + message[end:]
    return message.rstrip(".")
