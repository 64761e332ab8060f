"""What a function of the embedding program is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True, slots=True)
class Call:
    """One try at a `call` step."""

    key: str
    """The same on every try of one visit, in any process, and different for any other. Use it to do an effect once."""
    delivery: str
    step: str
    inputs: dict[str, Any] = field(default_factory=dict)
    """The step's `inputs`, as JSON values."""
    labels: Mapping[str, str] = field(default_factory=dict)
    workspace: Path | None = None
    """The Delivery's worktree, of which the function may change what the step's `write` allows."""
