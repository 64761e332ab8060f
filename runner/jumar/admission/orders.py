"""What admission can be asked for."""

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jumar_schemas.activation import Agent, EngineKey, Fork, Start
from jumar_schemas.facts import InnerChange
from jumar_schemas.script import Script
from jumar_schemas.snapshot import Effort, Snapshot
from jumar_schemas.workspace import Remote


class NamedScript(NamedTuple):
    """Replies that an earlier Delivery froze, with the name of the file that they came from."""

    name: str
    replies: Script


@dataclass(frozen=True)
class ForkOrder:
    source: str
    step: str | None
    """With `tell` or `inputs`, it may be left to Jumar."""
    id: str | None
    workflow: Snapshot | None
    """None for the one that the source froze."""
    agents: Mapping[str, str | Script]
    efforts: Mapping[str, str] = field(default_factory=dict)
    sandbox: str | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    tell: str | None = None
    inner_changes: Callable[[str], Awaitable[Mapping[str, InnerChange]]] = field(kw_only=True)
    """Reads those of a Delivery, by the key of their visit."""


class Inherited(NamedTuple):
    """The agents of a fork's source. They rank below the request, and above `jumar.toml`."""

    agents: Mapping[str, Agent]
    """By selector."""
    stand_ins: tuple[Agent, ...]
    """Scripts that served no route, and only stood in for commands."""
    scripts: Mapping[str, bytes]
    efforts: Mapping[str, Effort] = {}
    """Those that `--effort` set, by selector."""
    standing_in: tuple[Agent, ...] = ()
    """Every script that stood in for a command."""


@dataclass(frozen=True)
class Lineage:
    """What a fork takes over, beyond that which any order can say."""

    fork: Fork
    inheritance: bytes
    agents: Inherited
    engine: EngineKey
    start: Start | None
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Order:
    workflow: Snapshot
    inputs: Any
    """A mapping, or a model."""
    repo: str | os.PathLike[str] | None
    agents: Mapping[str, str | Script | NamedScript]
    id: str | None = None
    base: str | None = None
    publish: str | None = None
    in_place: bool = False
    copy: tuple[str, ...] = ()
    remote: Remote | None = None
    lineage: Lineage | None = None
    efforts: Mapping[str, str] = field(default_factory=dict)
    """By selector, as the agents are."""
    labels: Mapping[str, str] = field(default_factory=dict)
    sandbox: str | None = None
    """The mode. None leaves it to the home's settings."""
    engine: EngineKey | None = None
    """None for that of the System."""
