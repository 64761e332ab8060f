"""Help with names that were mistyped."""

import difflib
import unicodedata
from collections.abc import Iterable

MAX_LISTED = 20


def nearest(name: str, known: Iterable[str]) -> str | None:
    matches = difflib.get_close_matches(unicodedata.normalize("NFKC", name[:100]).lower(), list(known), n=1)
    return matches[0] if matches else None


def hint(name: str, known: Iterable[str]) -> str:
    """A sentence of advice, for a message that says `name` is unknown."""
    choices = list(known)
    if match := nearest(name, choices):
        return f"Did you mean {match!r}?"
    if not choices:
        return "There is none to choose from."
    return f"Choose from: {', '.join(choices[:MAX_LISTED])}{', ...' if len(choices) > MAX_LISTED else '.'}"
