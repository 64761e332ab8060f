"""Which variables look like secrets, and the blanking of their values. Nothing here knows a Delivery."""

import functools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

BLANK = "[credential]"
SHORTEST_SECRET = 8
"""A shorter value is a placeholder for a server that needs no key, and hiding it would mangle ordinary words."""

_SURE_NAME = re.compile(
    r"(TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|(API|ACCESS|PRIVATE|SECRET)_?KEYS?)(_|$)"
    r"|(^|_)(PAT|PASS|CREDENTIALS?|CONNECTION_STRING)$|_PWD$",
    re.IGNORECASE,
)
# These are as often a SORT_KEY or a list of CORS_HEADERS, so their value decides.
_UNSURE_NAME = re.compile(r"(^|_)(KEY|HEADERS|AUTH|AUTH_CONFIG|AUTHORIZATION|COOKIE|WEBHOOK(_URL)?)$", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|TYPE|LENGTH|LIMIT|TTL|EXPIRY|TIMEOUT|MINUTES|SECONDS|BACKEND)$",
    re.IGNORECASE,
)
# A TOKEN_MODE is a setting, and an API_KEY_TEST_MODE a key, so here too the value decides.
_MAYBE_ABOUT = re.compile(
    r"_(HOURS|DAYS|ENV|MODE|PREFIX|FIELD|ISSUER|AUDIENCE|SCOPES?|ALGORITHM|HASHER|REGION|PROVIDER|HELPER|ENABLED)$",
    re.IGNORECASE,
)
_KNOWN_FORM = re.compile(r"(gh[pousr]_|github_pat_|glpat-|xox[abpr]-|sk-)[\w-]{20,}$|-----BEGIN [A-Z ]*PRIVATE KEY")
_URL_LOGIN = re.compile(r"://(?:[^\s/:@]*:([^\s/]+)|([^\s/:@]{20,}))@")
_SECRET_HEADER = re.compile(r"(?im)^[\w -]*(?:auth|key|token|secret|cookie|pass)[\w -]*:(?: *(?:bearer|basic) )?(.*)")
_PLACEHOLDER = re.compile(
    r"(?:test|testing|dev|development|local|dummy|fake|example|sample|placeholder|default|insecure|change|me|not|set"
    r"|none|unused|required|disabled|enabled|secret|key|api|token|pass|password|user|admin|root|guest|postgres"
    r"|postgresql|mysql|mariadb|redis|mongo|minio|rabbitmq|keycloak|localstack|x|1(?:23(?:45?6?7?8?9?)?)?|[-_. !])+",
    re.IGNORECASE,
)
_LONGEST_PLACEHOLDER = 16
_SHORTEST_RANDOM = 16
_SHORTEST_LINE = 32


@functools.lru_cache(maxsize=1024)
def looks_secret(name: str, value: str) -> bool:
    return _is_whole_secret(name, value) or any(map(_is_worth_blanking, _url_logins(value)))


@functools.lru_cache(maxsize=1024)
def secrets_of(name: str, value: str, is_declared: bool) -> tuple[str, ...]:
    """The texts to blank. A variable that `is_declared` is a secret whatever it looks like."""
    found = list(_url_logins(value))
    if is_declared or _is_whole_secret(name, value):
        found += secrets_in(name, value)
        # A key of several lines is also printed indented, or line by line.
        found += (line for line in value.split() if "\n" in value and len(line) >= _SHORTEST_LINE)
    found = [text for text in found if _is_worth_blanking(text)]
    return tuple(dict.fromkeys((*found, *(json.dumps(text, ensure_ascii=False)[1:-1] for text in found))))


def secrets_in(variable: str, value: str) -> Iterator[str]:
    yield value.strip()
    if variable.endswith("HEADERS"):
        # A server that refuses a header quotes its value alone.
        yield from map(str.strip, _SECRET_HEADER.findall(value))


def _is_whole_secret(name: str, value: str) -> bool:
    is_named = _SURE_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
    if _KNOWN_FORM.match(value) or (is_named and not _MAYBE_ABOUT.search(name)):
        return True
    is_random = len(value) >= _SHORTEST_RANDOM and re.search(r"\d|[a-z][A-Z]", value)
    return bool(is_random and (is_named or _UNSURE_NAME.search(name)))


def _url_logins(value: str) -> Iterator[str]:
    for password, token in _URL_LOGIN.findall(value):
        yield from (password or token, unquote(password or token))


def _is_worth_blanking(text: str) -> bool:
    if len(text) < SHORTEST_SECRET or (len(text) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(text)):
        return False
    return not (text.startswith("/") and os.path.exists(text))


def blanked(value: Any, secrets: Sequence[str]) -> Any:
    """A text or a JSON value. The longest secret must be first."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, BLANK)
    elif isinstance(value, list):
        return [blanked(item, secrets) for item in value]
    elif isinstance(value, dict):
        return {blanked(key, secrets): blanked(item, secrets) for key, item in value.items()}
    return value


def blanked_bytes(data: bytes, secrets: Sequence[str]) -> bytes:
    for secret in secrets:
        data = data.replace(os.fsencode(secret), BLANK.encode())
    return data


def safe_cut(text: str, secrets: list[str]) -> int:
    """The last place where no credential, whole or begun, is cut in two."""
    cut = len(text)
    # Only a credential that repeats itself, such as xxxxxxxx, can overlap for longer than this.
    earliest = cut - 4 * sum(map(len, secrets))
    while cut > earliest and (
        starts := [
            start
            for secret in secrets
            for start in range(max(0, cut - len(secret) + 1), cut)
            if text[start] == secret[0] and secret.startswith(text[start : start + len(secret)])
        ]
    ):
        cut = min(starts)
    return cut
