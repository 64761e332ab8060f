"""Asks a provider for an Execution's state, and records the answer unless a newer one came first."""

import functools
import logging
from collections.abc import Callable

import anyio

from jumar.work.changes import ExecutionEdit, as_stored
from jumar.work.model import Execution, is_abandoned
from jumar.work.provider import Observation
from jumar.work.records import WorkRecords
from jumar.work.refs import one_line
from jumar.work.registry import Registry
from jumar_actors.kernel.failures import first_error
from jumar_schemas.errors import Refused

log = logging.getLogger(__name__)

MAX_DETAIL = 300
MAX_TRIES = 3


class ExecutionObserver:
    def __init__(self, registry: Registry, redact: Callable[[str], str]) -> None:
        self._registry = registry
        self._redact = redact

    async def observe(self, records: WorkRecords, id: str) -> Execution:
        for _ in range(MAX_TRIES):
            execution, revision = records.execution(id)
            # If this process lacks the provider, it cannot ask, and so has nothing to record.
            if is_abandoned(execution.projection) or not self._registry.has(execution.provider):
                break
            apply = functools.partial(ExecutionEdit.apply, seen=await self._ask(execution))
            if recorded := await records.edit(id, apply, revision=revision):
                return recorded
        return as_stored(records.execution(id)[0])

    def describe(self, raised: Exception) -> str:
        error = first_error(raised)
        text = str(error) if isinstance(error, Refused) else f"{type(error).__name__}: {error}"
        return one_line(self._redact(text), MAX_DETAIL)

    async def _ask(self, execution: Execution) -> Observation:
        try:
            return await self._answer(execution)
        except Exception as error:
            log.debug("could not observe %s", execution.id, exc_info=True)
            return Observation("unknown", freshness="unreachable", detail=self.describe(error))

    async def _answer(self, execution: Execution) -> Observation:
        if not execution.native_refs:
            return Observation("unknown", freshness="unreachable", detail="its provider has not said what it started")
        provider = self._registry.provider(execution.provider)
        with anyio.move_on_after(provider.observe_timeout):
            seen = await provider.observe(execution)
            if not isinstance(seen, Observation):
                raise TypeError(f"observe must give a jumar.work.Observation, and gave a {type(seen).__name__}")
            return Observation(
                seen.phase,
                seen.outcome,
                seen.resumable_now and bool(provider.supports_resume),
                seen.freshness,
                detail=one_line(self._redact(seen.detail), MAX_DETAIL),
                native_refs=self._registry.checked(seen.native_refs),
                inputs=self._registry.checked(seen.inputs),
                outputs=self._registry.checked(seen.outputs),
            )
        raise TimeoutError(f"no answer in {provider.observe_timeout:g} s")
