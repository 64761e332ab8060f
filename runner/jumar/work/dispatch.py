"""Records one call of a provider's `start` or `resume`, as the provider reports it."""

import logging
from collections.abc import Callable, Sequence

from jumar.work.changes import ExecutionEdit
from jumar.work.model import is_abandoned
from jumar.work.provider import Observation
from jumar.work.records import NewExecution, WorkRecords
from jumar.work.refs import Ref
from jumar.work.registry import Registry
from jumar.work.spans import DriveSpan
from jumar_actors.kernel.tasks import committing
from jumar_schemas.errors import Refused

log = logging.getLogger(__name__)


class Recorder:
    """`subject` is a `NewExecution` for `start`, and an Execution's id for `resume`."""

    def __init__(
        self,
        records: WorkRecords,
        registry: Registry,
        subject: NewExecution | str,
        on_output: Callable[[str], object] | None,
        span: DriveSpan | None,
    ) -> None:
        self.span = span
        self._records = records
        self._registry = registry
        self._new = subject if isinstance(subject, NewExecution) else None
        self._on_output = on_output
        self._has_begun = False
        self.execution = subject if isinstance(subject, str) else None

    async def begin(self, native: Ref | None = None, *, inputs: Sequence[Ref] = ()) -> None:
        named, given = self._registry.checked([] if native is None else [native]), self._registry.checked(inputs)
        is_first = not self._has_begun

        def edit(change: ExecutionEdit) -> None:
            change.link("native", named)
            change.link("input", given)
            if is_first:
                if is_abandoned(change.execution.projection):
                    raise Refused("not_resumable", f"{change.execution.id} was abandoned. Start another Execution.")
                change.add_fact("execution_dispatched", note="start" if self._new else "resume")

        # Shielded, so that it is recorded if and only if this returns.
        with committing():
            if self.execution:
                await self._records.edit(self.execution, edit, needs_open=is_first)
            else:
                assert self._new
                self.execution = (await self._records.add(self._new, named[0] if named else None, edit)).id
        self._has_begun = True
        if is_first and self.span and self.execution:
            self.span.begun(self.execution)

    async def running(self) -> None:
        if not self._has_begun:
            await self.begin()
        assert self.execution
        await self._records.edit(self.execution, lambda change: change.apply(Observation("active")))

    def say(self, text: str) -> None:
        try:
            if self._on_output:
                self._on_output(text)
        except Exception:
            log.exception("on_output raised, and gets no more")
            self._on_output = None
