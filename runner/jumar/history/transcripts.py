"""What attempts were told and did: an agent's part is Invocation's, and a program's is the Host's."""

from collections import defaultdict
from collections.abc import Sequence

from jumar.history.owners import Owners
from jumar.history.timeline import moment
from jumar_schemas import address
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.records import ReadFacts, ReadPrinted, ReadTranscript, TimedFact
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Began, Commit, Intent, Printed, Ran
from jumar_schemas.history import Entry, Transcript


async def read(owners: Owners, manifest: Manifest, attempts: Sequence[str]) -> dict[str, Transcript]:
    delivery = manifest.delivery
    for attempt in attempts:
        if not address.is_attempt(attempt):
            raise unknown_key(delivery, attempt)
    visit = address.parent(attempts[0]) if len(attempts) == 1 else ""
    facts = await owners.host.call(ReadFacts(delivery, visit)) if attempts else []
    within: dict[str, list[TimedFact]] = defaultdict(list)
    for timed in facts:
        key = timed.fact.key
        while key:
            within[key].append(timed)
            key = address.parent(key)
    # On the fastest path nothing marks an attempt's start, and the latest commit before it comes nearest.
    latest = manifest.admitted_ms / 1000
    starts = {}
    for timed in facts:
        if isinstance(timed.fact, Commit):
            starts[timed.fact.key], latest = latest, timed.at
        elif isinstance(timed.fact, Began):
            starts[timed.fact.key] = timed.at
    transcripts = {}
    for attempt in attempts:
        began = starts.get(attempt) or starts.get(address.parent(attempt), latest)
        told = await owners.invocation.call(ReadTranscript(delivery, attempt, began))
        if not told and attempt not in within:
            raise unknown_key(delivery, attempt)
        entries = list(told.entries if told else ())
        latest_of = {each.fact.key: each for each in within[attempt] if isinstance(each.fact, Intent | Ran | Printed)}
        for key, timed in latest_of.items():
            if not address.is_program_of(key, attempt):
                continue
            if isinstance(timed.fact, Ran | Printed):
                entries.append(Entry(moment(timed.at), "output", timed.fact.output, key))
            elif so_far := await owners.host.call(ReadPrinted(delivery, key)):
                entries.append(Entry(moment(timed.at), "output", so_far, key))
        transcripts[attempt] = Transcript(tuple(entries), bool(told and told.is_cut))
    return transcripts


def unknown_key(delivery: str, key: str) -> Refused:
    return Refused("unknown_attempt", f"{delivery} has no {key!r:.200}. See what it has with: jumar logs {delivery}")
