"""Durations as people write them: `30s`, `10m`, `2h`, `2d`, `1h30m`."""

import re

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|[dhms])"
PATTERN = f"(?:{_PART}){{1,5}}"
LONGEST = 3_650 * _UNITS["d"]


def parse(text: str) -> float:
    """Seconds. Raises `ValueError`."""
    if not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text!r} is not a duration. Write a number and its unit, such as 30s, 10m, 2h or 2d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if not 0 < seconds <= LONGEST:
        raise ValueError(f"the duration {text} must be more than zero and at most 3650d")
    return seconds


def show(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= size and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    if seconds < 0.001:
        return f"{seconds * 1000:.9f}".rstrip("0").rstrip(".") + "ms"
    return f"{seconds:.3g}s" if seconds < 100 else f"{seconds:.0f}s"
