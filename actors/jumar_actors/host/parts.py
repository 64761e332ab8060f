"""What the Host was handed, for its steps to use."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from jumar_actors.host.engines.base import Engine
from jumar_actors.kernel.drain import Drain
from jumar_actors.system.environment import Environment
from jumar_actors.system.host_code import HostCode
from jumar_actors.system.processes import Processes
from jumar_schemas.activation import EngineKey
from jumar_schemas.channels.host_custody import Workspaces
from jumar_schemas.channels.host_invocation import Actions
from jumar_schemas.events import Emit
from jumar_schemas.ports import Resolver, Slots
from jumar_schemas.told import Messages


@dataclass
class HostParts:
    engine_for: Callable[[EngineKey], Engine]
    actions: Actions
    workspaces: Workspaces
    resolver: Resolver
    environment: Environment
    packages: Path
    """Holds each running Delivery's `$JUMAR_PACKAGE`."""
    emit: Emit
    is_cancelled: Callable[[str], bool]
    """Whether any process has recorded this Delivery's cancellation."""
    max_pause: float
    slots: Slots | None
    messages: Messages
    code: HostCode
    drain: Drain = field(kw_only=True)
    asleep: Counter[str] = field(kw_only=True)
    """How many `sleep` steps each Delivery is in. It has no zeros."""
    processes: Processes = field(init=False)
    """Set by the Host once its store is open."""
    cancelled_while_running: set[str] = field(default_factory=set)
