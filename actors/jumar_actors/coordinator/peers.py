"""What the Coordinator was handed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jumar_actors.kernel.drain import Drain
from jumar_actors.system.host_code import HostCode
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import CustodyLifecycle
from jumar_schemas.channels.coordinator_host import HostControl
from jumar_schemas.channels.coordinator_interpreter import Compiler
from jumar_schemas.channels.coordinator_invocation import InvocationControl
from jumar_schemas.events import Emit
from jumar_schemas.ports import Bridge, Inbox, Resolver
from jumar_schemas.reports import Report, RequestKind


@dataclass(frozen=True)
class Peers:
    interpreter: Compiler
    host: HostControl
    invocation: InvocationControl
    custody: CustodyLifecycle
    resolver: Resolver
    inbox: Inbox
    bridges: Mapping[RequestKind, Bridge]
    emit: Emit
    drain: Drain
    on_stop: Callable[[Manifest, Report | None], None]
    """Hears of the end of each run. Never blocks and never raises."""
    code: HostCode
    crashes: Callable[[], int]
    """How often any actor of this Runner has crashed."""
    unreleased: set[str] = field(default_factory=set)
    """Deliveries that this Runner has stopped driving, though it could not write so. It outlives a crash."""
    carried: dict[str, float | None] = field(default_factory=dict)
    """Deliveries that the scheduler drives here, each with its own `max_pause` if it has one."""
