"""The owners of the stores, which `History` reads from."""

from dataclasses import dataclass

from jumar.admission.records import Records
from jumar_actors.storage.store import Store
from jumar_schemas.channels.records import CoordinatorRecords, CustodyRecords, HostRecords, InvocationRecords
from jumar_schemas.ports import Inbox


@dataclass(frozen=True)
class Owners:
    admission: Records
    inbox: Inbox
    coordinator: CoordinatorRecords
    host: HostRecords
    invocation: InvocationRecords
    custody: CustodyRecords
    events: Store
