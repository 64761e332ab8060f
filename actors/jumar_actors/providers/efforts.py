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


def nearest_level(effort: Effort | None, levels: Collection[str] | None) -> str | None:
    """`levels` is None for a model that the program does not know, which gets one of the common three."""
    known = ("low", "medium", "high") if levels is None else levels
    return next((level for level in _CHOICES[effort] if level in known), None) if effort else None
