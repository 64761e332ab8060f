"""What a function of the embedding program is given, and the models that the program may give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeAlias

import msgspec


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class _Pydantic(Protocol):
    def model_dump(self) -> dict[str, Any]: ...


Model: TypeAlias = _Dataclass | msgspec.Struct | _Pydantic
"""An instance of a dataclass, a msgspec struct or a Pydantic model."""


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
