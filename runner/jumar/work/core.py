"""The Work Core's operations."""

import builtins
import re
import secrets
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import anyio

from jumar.work.changes import ExecutionEdit, as_stored
from jumar.work.dispatch import Recorder
from jumar.work.lifetime import Lifetime
from jumar.work.model import Closure, Execution, Fact, Origin, State, Work, check_choice, is_abandoned, is_settled
from jumar.work.observer import ExecutionObserver
from jumar.work.provider import Observation, Provider
from jumar.work.records import NewExecution, WorkRecords, check_open
from jumar.work.refs import Ref
from jumar.work.registry import Registry
from jumar.work.spans import DriveSpan
from jumar_actors.kernel import telemetry
from jumar_actors.kernel.failures import first_error
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused
from jumar_schemas.wording import either

MAX_TEXT = 8000
MAX_OBSERVING = 8
FINAL_OBSERVE_TIMEOUT = 5.0
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")


class WorkCore:
    """`system.work`. Any number of tasks and processes may use one home at once."""

    def __init__(self, lifetime: Lifetime, redact: Callable[[str], str], tell: telemetry.Port | None) -> None:
        self._tell = tell
        self._call = lifetime.call
        self._redact = redact
        self._registry = Registry()
        self._observer = ExecutionObserver(self._registry, redact)

    def register_provider(self, key: str, provider: Provider | Callable[[], Provider]) -> None:
        """A function is called when the provider is first needed. A key that is taken is refused."""
        self._registry.add_provider(key, provider)

    def register_ref_type(self, name: str) -> None:
        self._registry.add_type(name)

    async def create(self, objective: str, *, id: str | None = None) -> Work:
        """If a Work has this `id` and the same objective already, it is returned."""
        objective = self._text("objective", objective)
        if id is None:
            words = re.findall("[a-z0-9]+", objective.lower())[:3]
            id = f"{'-'.join(words)[:24].strip('-') or 'work'}-{secrets.token_hex(3)}"
        elif not (isinstance(id, str) and _ID.fullmatch(id)):
            raise Refused("invalid_id", f"{id!r:.100} cannot be a Work's id. Use up to 80 letters, digits, - and _.")
        async with self._call() as records:
            work = await records.create(id, objective)
        if work.objective != objective:
            raise Refused("id_conflict", f"The Work {id} has another objective. Choose another id.")
        return work

    async def get(self, work: str) -> Work:
        async with self._call() as records:
            return records.work(work)

    async def list(self, state: State | None = None, *, limit: int | None = None) -> builtins.list[Work]:
        """Newest first."""
        if state is not None:
            check_choice("state", state, State)
        _check_count("limit", limit or 0)
        async with self._call() as records:
            return records.works(state, limit)

    async def close(self, work: str, state: Closure = "completed", *, reason: str | None = None) -> Work:
        """No Execution can then be added or resumed. Those that it has go on, and can be observed."""
        check_choice("closed state", state, Closure)
        return await self._set_state(work, state, reason)

    async def reopen(self, work: str, *, reason: str | None = None) -> Work:
        return await self._set_state(work, "open", reason)

    async def facts(self, work: str, *, after: int = 0) -> builtins.list[Fact]:
        """The ledger, oldest first. `after` is the position of the last fact that the caller has."""
        _check_count("after", after)
        async with self._call() as records:
            return records.facts(work, after)

    async def execution(self, execution: str) -> Execution:
        """As stored. No provider is asked."""
        async with self._call() as records:
            return as_stored(records.execution(execution)[0])

    async def find(self, provider: str, native: Ref) -> Execution | None:
        """The Execution that this native instance is, as stored."""
        async with self._call() as records:
            return (found := records.find(provider, native)) and as_stored(found)

    async def executions(self, work: str, *, observe: bool = False) -> builtins.list[Execution]:
        """Oldest first, as stored. With `observe`, those that may have changed are observed first."""
        async with self._call() as records:
            found = {each.id: as_stored(each) for each in records.executions(work)}
            slot = anyio.Semaphore(MAX_OBSERVING)

            async def observe_one(id: str) -> None:
                async with slot:
                    found[id] = await self._observer.observe(records, id)

            async with task_group() as tasks:
                for each in found.values():
                    if observe and not is_settled(each.projection):
                        tasks.start_soon(observe_one, each.id)
            return [*found.values()]

    async def observe(self, execution: str) -> Execution:
        """Ask its provider. If that fails or takes too long, it is `unknown` and `unreachable`."""
        async with self._call() as records:
            return await self._observer.observe(records, execution)

    async def start(
        self,
        work: str,
        provider: str,
        request: Mapping[str, Any] | None = None,
        *,
        parent: str | None = None,
        inputs: Sequence[Ref] = (),
        on_output: Callable[[str], object] | None = None,
    ) -> Execution:
        """Start a native instance, and drive it as far as its provider does. A failed one is returned, not raised."""
        async with self._call() as records:
            check_open(records.work(work))
            new = self._new_execution(records, work, provider, "started", parent, inputs)
            given, chosen = _request(request), self._provider(provider)
            new = new._replace(may_exist=chosen.start_is_repeatable)
            recorder = Recorder(records, self._registry, new, on_output, self._span(work, provider))
            return await self._drive(records, provider, recorder, lambda: chosen.start(given, recorder))

    async def attach(
        self,
        work: str,
        provider: str,
        request: Mapping[str, Any] | None = None,
        *,
        parent: str | None = None,
        inputs: Sequence[Ref] = (),
    ) -> Execution:
        """Record a native instance that exists already. The same one again gives the same Execution."""
        async with self._call() as records:
            new = self._new_execution(records, work, provider, "attached", parent, inputs)
            with self._provider_errors(provider):
                (native,) = self._registry.checked([await self._provider(provider).locate(_request(request))])
            execution = await records.add(new, native, lambda change: None)
            return await self._observer.observe(records, execution.id)

    async def resume(
        self,
        execution: str,
        request: Mapping[str, Any] | None = None,
        *,
        on_output: Callable[[str], object] | None = None,
    ) -> Execution:
        """Go on in the same native instance, which stays the same Execution."""
        async with self._call() as records:
            known, given = records.execution(execution)[0], _request(request)
            check_open(records.work(known.work))
            provider = self._provider(known.provider)
            if not provider.supports_resume:
                raise Refused("provider_unsupported", f"{known.provider} can never resume. Start another Execution.")
            seen = await self._observer.observe(records, execution)
            if not seen.projection.resumable_now:
                raise Refused("not_resumable", f"{execution} cannot go on now: {_why_not_resumable(seen)}")
            recorder = Recorder(records, self._registry, execution, on_output, self._span(known.work, known.provider))
            return await self._drive(records, known.provider, recorder, lambda: provider.resume(seen, given, recorder))

    async def cancel(self, execution: str) -> Execution:
        """Have its provider stop it. One that has ended for good stays as it is."""
        async with self._call() as records:
            provider = self._provider(records.execution(execution)[0].provider)
            seen = await self._observer.observe(records, execution)
            # One that was abandoned may still be running.
            if is_settled(seen.projection) and not is_abandoned(seen.projection):
                return seen
            with self._provider_errors(seen.provider):
                await provider.cancel(seen)
            return await self._observer.observe(records, execution)

    async def abandon(self, execution: str, *, reason: str | None = None) -> Execution:
        """Give it up for good: it is never observed or resumed again. This stops nothing."""
        detail = "" if reason is None else self._text("reason", reason)

        def give_up(change: ExecutionEdit) -> None:
            if is_settled(projection := change.execution.projection) and not is_abandoned(projection):
                raise Refused("already_ended", f"{execution} has ended, and its outcome stands: {projection.outcome}.")
            change.apply(Observation("terminal", "abandoned", detail=detail))

        async with self._call() as records:
            await self._observer.observe(records, execution)
            await records.edit(execution, give_up)
            return records.execution(execution)[0]

    async def link(self, execution: str, *, inputs: Sequence[Ref] = (), outputs: Sequence[Ref] = ()) -> Execution:
        """Attach Refs to what it used and what it made."""
        used, made = self._registry.checked(inputs), self._registry.checked(outputs)

        def link(change: ExecutionEdit) -> None:
            change.link("input", used)
            change.link("output", made)

        async with self._call() as records:
            await records.edit(records.execution(execution)[0].id, link)
            return as_stored(records.execution(execution)[0])

    async def _drive(
        self, records: WorkRecords, provider: str, recorder: Recorder, run: Callable[[], Awaitable[None]]
    ) -> Execution:
        try:
            with self._provider_errors(provider):
                await run()
        except BaseException as error:
            if recorder.execution:
                if recorder.span:
                    recorder.span.ended(None, error.code if isinstance(error, Refused) else "interrupted")
                with anyio.move_on_after(FINAL_OBSERVE_TIMEOUT, shield=True), suppress(Refused):
                    await self._observer.observe(records, recorder.execution)
            raise
        if not recorder.execution:
            raise Refused("provider_error", f"The provider {provider} returned without calling dispatch.begin.")
        execution = await self._observer.observe(records, recorder.execution)
        if recorder.span:
            recorder.span.ended(execution)
        return execution

    def _span(self, work: str, provider: str) -> DriveSpan | None:
        return DriveSpan(self._tell, work, provider) if self._tell else None

    async def _set_state(self, work: str, state: State, reason: str | None) -> Work:
        reason = None if reason is None else self._text("reason", reason)
        async with self._call() as records:
            return await records.set_state(records.work(work).id, state, reason)

    def _new_execution(
        self, records: WorkRecords, work: str, provider: str, origin: Origin, parent: str | None, inputs: Sequence[Ref]
    ) -> NewExecution:
        parent = None if parent is None else records.execution(parent)[0].id
        return NewExecution(records.work(work).id, provider, origin, parent, self._registry.checked(inputs))

    def _provider(self, key: str) -> Provider:
        with self._provider_errors(key):
            return self._registry.provider(key)

    @contextmanager
    def _provider_errors(self, provider: str) -> Iterator[None]:
        try:
            yield
        except Refused:
            raise
        except Exception as error:
            if isinstance(refusal := first_error(error), Refused):
                raise refusal from None
            why = self._observer.describe(error)
            raise Refused("provider_error", f"The provider {provider} failed: {why}") from error

    def _text(self, what: str, text: str) -> str:
        if not isinstance(text, str) or not text.strip() or text != text.encode(errors="replace").decode():
            raise Refused("invalid_argument", f"The {what} must be UTF-8 text, and not empty.")
        if len(text) > MAX_TEXT:
            raise Refused("invalid_argument", f"The {what} has {len(text)} characters. Shorten it to {MAX_TEXT}.")
        return self._redact(text.strip())


def _request(request: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not isinstance(request, Mapping | None):
        raise Refused("invalid_request", f"A request must be a mapping, not a {type(request).__name__}.")
    return request or {}


def _check_count(what: str, count: int) -> None:
    if type(count) is not int or not 0 <= count < 2**63:
        raise Refused("invalid_argument", f"{what} must be a whole number of at least 0, not {count!r:.80}.")


def _why_not_resumable(execution: Execution) -> str:
    detail = f" ({execution.detail.rstrip('.')})" if execution.detail else ""
    projection = execution.projection
    see = either(f"See: jumar work show {execution.work}", f"See the Executions of {execution.work}.")
    advice = "Start another Execution." if is_settled(projection) else see
    return f"it is {projection.outcome or projection.phase}{detail}. {advice}"
