"""A request that the Host has stored and the Coordinator has not yet listed. An event tells of it already."""

import msgspec

from jumar_schemas import address
from jumar_schemas.channels.records import HostRecords, ReadFacts, Requests
from jumar_schemas.facts import Answered, Commit, Rejected, Requested


async def with_unlisted(host: HostRecords, delivery: str, requests: Requests, request: str | None) -> Requests:
    """Counts the named request as open, if the Host waits for it."""
    is_listed = request is None or any(each.request == request for each in requests.open)
    if is_listed or requests.status not in ("running", "interrupted"):
        return requests
    found = None
    for timed in await host.call(ReadFacts(delivery)):
        match fact := timed.fact:
            case Requested() if fact.pending.request == request:
                found = fact
            case Answered() if fact.key == request:
                found = None
            case Commit() | Rejected() if found and address.is_within(found.key, fact.key):
                found = None
    return msgspec.structs.replace(requests, open=(*requests.open, found.pending)) if found else requests
