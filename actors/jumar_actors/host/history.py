"""The Host's answers to questions about a Delivery's history. It cannot advance one."""

import textwrap
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import msgspec

from jumar_actors.host import log, output
from jumar_actors.host.parts import HostParts
from jumar_actors.kernel import clock
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import inheritance
from jumar_actors.language.places import step_at
from jumar_actors.storage import maintenance, values
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.store import Store, damaged
from jumar_schemas import address
from jumar_schemas.base import Message
from jumar_schemas.channels import records as channel
from jumar_schemas.channels.coordinator_host import Asleep, InspectThread, Orphan, ReadOrphans, ReadSleeps
from jumar_schemas.ending import Progress
from jumar_schemas.facts import Commit, Intent, SleepChosen
from jumar_schemas.snapshot import TERMINALS, CommandStep, SleepStep

M = TypeVar("M", bound=Message[Any])

_OUTERMOST_COMMITS = f"SELECT fact FROM facts WHERE delivery = ? AND kind = 'Commit' AND {address.IS_OUTERMOST_SQL}"


class _Transition(msgspec.Struct):
    """A `Commit`, with its results not yet decoded, and without its state and Artifacts."""

    step: str
    target: str
    event: str | None = None
    result: msgspec.Raw = msgspec.Raw(b"null")
    branches: msgspec.Raw = msgspec.Raw(b"null")


_TRANSITION = msgspec.json.Decoder(_Transition)
_JSON = msgspec.json.Decoder()


class HostHistory(Child):
    def __init__(self, store: Store, parts: HostParts) -> None:
        self._store = store
        self._packages = parts.packages
        self._resolver = parts.resolver
        self._processes = parts.processes

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._store),
            InspectThread: self._without_blocking(self._progress),
            ReadOrphans: self._orphans,
            ReadSleeps: self._without_blocking(self._sleeps),
            channel.ReadCommits: self._without_blocking(self._commits),
            channel.ReadFacts: self._without_blocking(self._facts),
            channel.ReadPositions: lambda message: [self._position(delivery) for delivery in message.deliveries],
            channel.ReadFactsAfter: self._facts_after,
            channel.ReadOutput: lambda m: in_thread(output.read, self._packages, m.delivery, m.key, m.start, m.size),
            channel.ReadFirstAsked: lambda message: in_thread(self._first_asked, message),
            channel.Weigh: self._weigh,
            channel.Erase: self._erase,
            channel.ReadRevision: self._revision,
        }

    def _without_blocking(self, read: Callable[[M], Any]) -> Callable[[M], Coroutine[Any, Any, Any]]:
        """A fork always gets a thread, since the size of what it inherits is not known until that is read."""

        async def handle(message: M) -> Any:
            is_fork = self._resolver.activation(message.delivery).manifest.fork
            is_large = is_fork or log.is_large(self._store, message.delivery)
            return await in_thread(read, message) if is_large else read(message)

        return handle

    def _progress(self, message: InspectThread) -> Progress:
        """A report has only the latest result of each step, so no other is decoded."""
        delivery, latest = message.delivery, {}
        progress = log.progress(inheritance.commits(self._resolver, delivery))
        for (data,) in self._store.rows(f"{_OUTERMOST_COMMITS} ORDER BY sequence", delivery):
            if not (transition := self._transition(delivery, data)).event:
                progress.path.append(transition.step)
                latest[transition.step] = (transition.result, transition.branches)
        for step, encoded in latest.items():
            result, branches = (values.unpack(self._store, delivery, bytes(each), _JSON) for each in encoded)
            progress.results.update(log.results_of(step, result, branches))
        return progress

    async def _orphans(self, message: ReadOrphans) -> tuple[Orphan, ...]:
        """A program is recorded under the key of its intent. A service has none."""

        def needs_ruling(key: str) -> bool:
            step = step_at(self._resolver.activation(message.delivery).definition, key)
            return isinstance(step, CommandStep) and step.recovery == "intervene" and not address.is_gate(key)

        return tuple(
            Orphan(textwrap.shorten(intent.command, 120, placeholder=" ..."), pid, needs_ruling(key))
            for key, pid in await self._processes.running(message.delivery)
            for intent in log.read(self._store, message.delivery, Intent, key)
        )

    def _sleeps(self, message: ReadSleeps) -> tuple[Asleep, ...]:
        """A sleep that was cut short has a Commit at its own visit, or at one around it."""
        delivery, definition = message.delivery, self._resolver.activation(message.delivery).definition
        ended = "SELECT 1 FROM facts WHERE delivery = ? AND key = ? AND kind = 'Commit'"
        chosen = {fact.key: fact for fact in log.read(self._store, delivery, SleepChosen)}
        return tuple(
            Asleep([*address.levels(key)][-1].visit, step.id, at + sleep.seconds, sleep.why)
            for key, at in self._store.rows("SELECT key, at FROM facts WHERE delivery = ? AND kind = 'Began'", delivery)
            if isinstance(step := step_at(definition, key), SleepStep)
            and at + (sleep := chosen.get(key, SleepChosen(key, step.seconds))).seconds > clock.now()
            and not any(self._store.row(ended, delivery, level.visit) for level in address.levels(key))
        )

    def _commits(self, message: channel.ReadCommits) -> list[Commit]:
        delivery = message.delivery
        return [*inheritance.commits(self._resolver, delivery), *log.read(self._store, delivery, Commit)]

    def _facts(self, message: channel.ReadFacts) -> list[channel.TimedFact]:
        delivery, within = message.delivery, message.within
        admitted = self._resolver.activation(delivery).manifest.admitted_ms / 1000
        inherited = inheritance.commits(self._resolver, delivery)
        query = "SELECT key, at, fact FROM facts WHERE delivery = ? AND key >= ? AND key < ? ORDER BY sequence"
        return [channel.TimedFact(admitted, each) for each in inherited if address.is_within(each.key, within)] + [
            channel.TimedFact(at, values.unpack(self._store, delivery, data, log.FACT))
            for key, at, data in self._store.rows(query, delivery, *address.bounds(within))
            if address.is_within(key, within)
        ]

    async def _facts_after(self, message: channel.ReadFactsAfter) -> list[channel.TimedFact]:
        store, delivery = self._store, message.delivery
        query = "SELECT at, fact, sequence FROM facts WHERE delivery = ? AND sequence > ? ORDER BY sequence LIMIT ?"

        def decode() -> list[channel.TimedFact]:
            return [channel.TimedFact(at, values.unpack(store, delivery, data, log.FACT), n) for at, data, n in rows]

        rows = store.rows(query, delivery, message.sequence, message.limit)
        return await in_thread(decode) if rows else []

    def _first_asked(self, message: channel.ReadFirstAsked) -> float | None:
        query = f"""SELECT min(at) FROM (SELECT at FROM facts WHERE {maintenance.AMONG} AND kind = 'Requested'
            AND json_extract(CAST(fact AS TEXT), '$.pending.request') IN (SELECT value FROM json_each(?))
            UNION ALL SELECT max(at) FROM facts WHERE {maintenance.AMONG} GROUP BY delivery)"""
        lists = map(maintenance.listed, (message.deliveries, message.requests, message.stuck))
        first: float | None = self._store.row(query, *lists)[0]
        return first

    async def _weigh(self, message: channel.Weigh) -> dict[str, int]:
        def sizes() -> Counter[str]:
            folders = {each: output.kept_folder(self._packages, each) for each in message.deliveries}
            return Counter({each: maintenance.size_of(folder) for each, folder in folders.items()})

        return Counter(maintenance.weigh(self._store, message.deliveries)) + await in_thread(sizes)

    async def _erase(self, message: channel.Erase) -> None:
        """Only a retired Delivery has such a folder."""
        for delivery in message.deliveries:
            if (folder := output.kept_folder(self._packages, delivery)).exists():
                await in_thread(remove_for_good, folder)
        await maintenance.erase_retired(self._store, message.deliveries)

    def _position(self, delivery: str) -> channel.Position:
        query = "SELECT at, key FROM facts WHERE delivery = ? ORDER BY sequence DESC LIMIT 1"
        at, key = self._store.row(query, delivery) or (0, "")
        setup, ended = address.setup_level(key), "SELECT 1 FROM facts WHERE delivery = ? AND key = ?"
        is_setting_up = setup is not None and not self._store.row(ended, delivery, setup[0].visit)
        if (row := self._store.row(f"{_OUTERMOST_COMMITS} ORDER BY sequence DESC LIMIT 1", delivery)) is None:
            return channel.Position(None, at, is_setting_up)
        last = self._transition(delivery, row[0])
        return channel.Position(last.step if last.target in TERMINALS else last.target, at, is_setting_up)

    def _transition(self, delivery: str, data: bytes) -> _Transition:
        try:
            return _TRANSITION.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise damaged(self._store.path, f"a record of {delivery} cannot be read ({error})") from error

    def _revision(self, message: channel.ReadRevision) -> str:
        if not message.delivery:
            return maintenance.revision(self._store)
        latest = self._store.row("SELECT max(sequence) FROM facts WHERE delivery = ?", message.delivery)[0]
        return f"{latest} {output.revision(self._packages, message.delivery)}"
