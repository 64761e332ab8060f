"""What Invocation tells of past attempts."""

import hashlib
from datetime import UTC, datetime

import msgspec

from jumar_actors.invocation.journal import BRIEF, PROGRESS, Journal, Sent
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers.catalog import entry_of
from jumar_actors.storage import maintenance, values
from jumar_actors.storage.store import Store
from jumar_schemas.activation import Agent
from jumar_schemas.channels import records as channel
from jumar_schemas.channels.host_invocation import Completed
from jumar_schemas.history import AgentUse, Entry, Transcript
from jumar_schemas.reports import Pause, Usage


class _Bound(msgspec.Struct):
    """A `Brief`, without the texts that it may refer to."""

    agent: Agent


MAX_LOG_LINES = 2000
"""A transcript has only the latest lines of its attempt. The events have all."""
_BOUND = msgspec.json.Decoder(_Bound)
_SENT = msgspec.json.Decoder(Sent)
_USAGE = "tokens, cost, counted_tokens, counted_cost"
_OF_ATTEMPT = "WHERE delivery = ? AND attempt = ?"


class InvocationHistory(Child):
    def __init__(self, store: Store) -> None:
        self._store = store

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._store),
            channel.ReadEpisodes: lambda message: in_thread(self._read_episodes, message),
            channel.ReadTranscript: lambda message: in_thread(self._read_transcript, message),
            channel.ReadActivity: self._read_activity,
            channel.ReadSpending: self._read_spending,
            channel.ReadPauses: self._read_pauses,
            channel.ReadRevision: self._read_revision,
        }

    def _read_episodes(self, message: channel.ReadEpisodes) -> list[channel.Episode]:
        episodes = []
        query = f"SELECT attempt, step, brief, progress, {_USAGE} FROM attempts WHERE delivery = ?"
        for attempt, step, brief, packed, *usage in self._store.rows(query, message.delivery):
            agent = _BOUND.decode(brief).agent
            progress = values.unpack(self._store, message.delivery, packed, PROGRESS)
            used = AgentUse(agent.provider, agent.model, progress.reported_model, progress.program_version)
            result = progress.outcome.result if isinstance(progress.outcome, Completed) else None
            episodes.append(channel.Episode(attempt, step, used, Usage(*usage), result, progress.worked))
        return episodes

    def _read_transcript(self, message: channel.ReadTranscript) -> Transcript | None:
        store, address = self._store, (message.delivery, message.attempt)
        if (row := store.row(f"SELECT brief FROM attempts {_OF_ATTEMPT}", *address)) is None:
            return None
        # Before the messages, so that no reply is ever seen without the message that led to it.
        query = f"SELECT at, kind, text FROM activity {_OF_ATTEMPT} ORDER BY sequence DESC LIMIT ?"
        latest = store.rows(query, *address, MAX_LOG_LINES + 1)
        activity = latest[:MAX_LOG_LINES][::-1]
        messages = [
            (at, values.unpack(store, message.delivery, data, _SENT))
            for at, data in store.rows(f"SELECT at, message FROM sent {_OF_ATTEMPT} ORDER BY rowid", *address)
        ]
        if not entry_of(_BOUND.decode(row[0]).agent.provider).asks_model:  # Nothing was sent, so show its task.
            brief = values.unpack(store, message.delivery, row[0], BRIEF)
            messages = [(min([message.began, *(at for at, _, _ in activity)]), Sent(brief.prompt, brief.instructions))]
        entries = []
        for at, sent in messages:
            when = datetime.fromtimestamp(at, UTC)
            entries += [Entry(when, "instructions", sent.instructions)] if sent.instructions else []
            entries.append(Entry(when, "prompt", sent.text))
        entries += (Entry(datetime.fromtimestamp(at, UTC), kind, text) for at, kind, text in activity)
        return Transcript(tuple(sorted(entries, key=lambda entry: entry.at)), len(latest) > MAX_LOG_LINES)

    async def _read_activity(self, message: channel.ReadActivity) -> list[channel.Activity]:
        query = """SELECT sequence, attempt, at, kind, text, pause FROM activity
            WHERE delivery = ? AND sequence > ? ORDER BY sequence LIMIT ?"""
        rows = self._store.rows(query, message.delivery, message.sequence, message.limit)
        return [
            channel.Activity(sequence, attempt, at, kind, text, pause and msgspec.json.decode(pause, type=Pause))
            for sequence, attempt, at, kind, text, pause in rows
        ]

    async def _read_spending(self, message: channel.ReadSpending) -> list[Usage]:
        query = f"SELECT delivery, {_USAGE} FROM spending WHERE {maintenance.AMONG}"
        spent = {row[0]: Usage(*row[1:]) for row in self._store.rows(query, maintenance.listed(message.deliveries))}
        return [spent.get(delivery, Usage()) for delivery in message.deliveries]

    async def _read_pauses(self, message: channel.ReadPauses) -> dict[str, Pause]:
        journal = Journal(self._store)
        return {delivery: pause for delivery in message.deliveries if (pause := journal.pause(delivery))}

    async def _read_revision(self, message: channel.ReadRevision) -> str:
        if not message.delivery:
            return maintenance.revision(self._store)
        # Whatever a turn saves, it saves with its progress, which holds its working time.
        query = "SELECT CASE WHEN open THEN progress END FROM attempts WHERE delivery = ?"
        return hashlib.sha256(repr(self._store.rows(query, message.delivery)).encode()).hexdigest()
