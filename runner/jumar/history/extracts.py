"""`system.logs` and `system.diff`: the chosen part of a Delivery's history."""

from collections.abc import Iterator, Sequence

from jumar.history import choosing, isolated
from jumar.history.reader import History
from jumar.history.transcripts import unknown_key
from jumar_schemas import address
from jumar_schemas.errors import Refused
from jumar_schemas.history import OPEN, Diff, Logs, Uncommitted, Visit, unknown_attempt


async def logs(
    history: History,
    delivery: str,
    step: str | None,
    attempt: int | None,
    key: str | None,
    tail: int | None,
    since: Logs | None,
) -> Logs:
    choosing.check(delivery, history.activation(delivery).definition, step, attempt, key)
    _check_size("tail", tail, least=1)
    timeline = await history.timeline(delivery)
    if key is None:
        visits = tuple(choosing.narrowed(timeline, step, attempt))
    elif not (visits := tuple(each for each in timeline.visits if key in (each.key, *(a.key for a in each.attempts)))):
        raise unknown_key(delivery, key)
    attempts = [each for visit in visits for each in visit.attempts if key in (None, visit.key, each.key)]
    earlier = {each.key: each for visit in since.visits for each in visit.attempts} if since else {}
    known = since.transcripts if since else {}
    news = [a.key for a in attempts if a.outcome in OPEN or a.key not in known or earlier.get(a.key) != a]
    read = known | await history.transcripts(delivery, news, tail=tail)
    transcripts = {each.key: read[each.key] for each in attempts}
    has_begun = timeline.status != "ready" or not all(visit.inherited for visit in timeline.visits)
    return Logs(delivery, timeline.status, timeline.is_driven, has_begun, visits, timeline.runtimes, transcripts)


async def diff(
    history: History, delivery: str, step: str | None, attempt: int | None, key: str | None, limit: int | None
) -> Diff:
    choosing.check(delivery, history.activation(delivery).definition, step, attempt, key)
    _check_size("limit", limit, least=0)
    if key is not None:
        return await history.diff(delivery, key, limit=limit)
    timeline = await history.timeline(delivery)
    visits = timeline.visits if step is None else choosing.named(timeline, step)
    works = await history.isolated(delivery)
    named = [each for each in works if each.is_named(step)]
    if step and attempt:
        chosen = next((each for visit in visits for each in visit.attempts if each.number == attempt), None)
        if chosen is None:
            raise unknown_attempt(delivery, step, attempt, visits)
        is_open = chosen.outcome in OPEN
        keys: list[str | None] = [chosen.key]
        uncommitted = [Uncommitted(step, attempt, is_open, chosen.kept)] if is_open or chosen.kept else []
    elif named:
        keys, uncommitted = [each.key for each in named], []
    elif step:
        keys, uncommitted = list(choosing.committed(visits)), list(_uncommitted(visits))
    else:
        apart = {each.key for each in works}  # those are listed as a whole
        keys, uncommitted = [None], list(_uncommitted([v for v in visits if not address.place_of(v.key, apart)]))
    # What a fork inherits has no attempts, so this is the only way to name such a change.
    undone = [] if keys else [each.key for each in visits if each.inherited and each.undone and each.changed_files]
    diffs = await history.diffs(delivery, keys or undone, limit=limit)
    notes = [*(each.note for each in diffs if each.note), *["This was rolled back before the fork."] * bool(undone)]
    return Diff(
        tuple(file for each in diffs for file in each.files),
        b"".join(each.patch for each in diffs),
        any(each.is_cut for each in diffs),
        "\n".join(dict.fromkeys(notes)) or None,
        tuple(uncommitted),
        has_run=bool(visits or named),
        isolated=() if attempt else tuple(named or isolated.of_visits(works, visits)),
    )


def _uncommitted(visits: Sequence[Visit]) -> Iterator[Uncommitted]:
    for visit in visits:
        for attempt in visit.attempts:
            is_open = attempt.outcome in OPEN and visit.kind in ("agent", "command", "call")
            is_undone = visit.undone and visit.changed_files and attempt.outcome == "accepted"
            if is_open or attempt.kept or is_undone:
                yield Uncommitted(visit.step, attempt.number, is_open, attempt.kept)


def _check_size(name: str, size: int | None, least: int) -> None:
    if size is not None and (not isinstance(size, int) or size < least):
        raise Refused("invalid_argument", f"`{name}` is a number of bytes from {least} on. It is {size!r:.80}.")
