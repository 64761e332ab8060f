"""All that the Operator may call."""

from dataclasses import dataclass

from jumar.admission.records import Records
from jumar.inbox import StoredInbox
from jumar_schemas.channels.operator import CoordinatorRecords, CustodyRecords, HostRecords, InvocationRecords


@dataclass(frozen=True)
class Owners:
    admission: Records
    inbox: StoredInbox
    coordinator: CoordinatorRecords
    host: HostRecords
    invocation: InvocationRecords
    custody: CustodyRecords
