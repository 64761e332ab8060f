"""What admission can be asked for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from jumar_schemas.activation import EngineKey, Fork, Start
from jumar_schemas.script import Script
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.workspace import Remote

if TYPE_CHECKING:
    from jumar.admission.bindings import Inherited


@dataclass(frozen=True)
class ForkOrder:
    source: str
    step: str
    id: str | None
    workflow: Snapshot | None
    """None for the one that the source froze."""
    agents: Mapping[str, str | Script]
    efforts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Lineage:
    """What a fork takes over, beyond that which any order can say."""

    fork: Fork
    inheritance: bytes
    agents: "Inherited"
    engine: EngineKey
    start: Start | None
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Order:
    workflow: Snapshot
    inputs: Mapping[str, Any]
    repo: str | os.PathLike[str] | None
    agents: Mapping[str, str | Script]
    id: str | None = None
    base: str | None = None
    publish: str | None = None
    in_place: bool = False
    copy: tuple[str, ...] = ()
    remote: Remote | None = None
    lineage: Lineage | None = None
    efforts: Mapping[str, str] = field(default_factory=dict)
    """By selector, as the agents are."""
