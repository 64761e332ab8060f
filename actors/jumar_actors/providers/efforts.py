"""From Jumar's four levels of effort to those that a model has."""

from collections.abc import Collection

from jumar_schemas.snapshot import Effort

# Codex's `ultra` is left out, since that hands work to further agents.
_CHOICES: dict[Effort, tuple[str, ...]] = {
    "low": ("low", "medium", "high"),
    "medium": ("medium", "high", "low"),
    "high": ("high", "medium", "low"),
    "max": ("max", "xhigh", "high", "medium", "low"),
}
COMMON_LEVELS = ("low", "medium", "high")
"""Those of a model that the program does not know."""


def nearest_level(effort: Effort, levels: Collection[str]) -> str | None:
    return next((level for level in _CHOICES[effort] if level in levels), None)
