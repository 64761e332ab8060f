"""What attempts were told and did: an agent's part is Invocation's, and a program's is the Host's."""

from collections import defaultdict
from collections.abc import Sequence

from jumar.history import output
from jumar.history.owners import Owners
from jumar.history.timeline import moment
from jumar_schemas import address
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.records import ReadFacts, ReadOutput, ReadTranscript, TimedFact
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Began, Commit, Fact, Intent, Printed, Ran, cut_mark
from jumar_schemas.history import Entry, Transcript
from jumar_schemas.wording import how_to


async def read(owners: Owners, manifest: Manifest, attempts: Sequence[str], tail: int | None) -> dict[str, Transcript]:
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
            text = await _output(owners, delivery, timed.fact, tail)
            if text or isinstance(timed.fact, Ran):
                entries.append(Entry(moment(timed.at), "output", text, key))
        transcripts[attempt] = Transcript(tuple(entries), bool(told and told.is_cut))
    return transcripts


async def _output(owners: Owners, delivery: str, latest: Fact, tail: int | None) -> str:
    start, data = 0, b""
    if isinstance(latest, Printed):
        data = output.stored(latest).encode()
    elif not isinstance(latest, Ran) or latest.size:
        chunk = await owners.host.call(ReadOutput(delivery, latest.key, -tail if tail else 0))
        start, data = chunk.start, chunk.data
    size = start + len(data)
    if isinstance(latest, Ran):
        data += (rest := output.rest(latest, size).encode())
        size += len(rest)
    if not tail or size <= tail:
        return data.decode(errors="ignore")
    data = data[-tail:].partition(b"\n")[2] or data[-tail:]
    return cut_mark(f"the first {size - len(data):,} bytes are not shown here") + data.decode(errors="ignore")


def unknown_key(delivery: str, key: str) -> Refused:
    return Refused(
        "unknown_attempt", f"{delivery} has no {key!r:.200}. See what it has with: {how_to('logs', delivery)}"
    )
