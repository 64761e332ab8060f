"""The Work Core's part in a prune: which Deliveries it refers to, and its own closed Works with their folders."""

from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.maintenance import size_of
from jumar_schemas.history import PrunedWork, Spared

if TYPE_CHECKING:
    from jumar.work import Execution, WorkCore


class WorkReference(NamedTuple):
    work: str
    is_open: bool
    execution: str


class Works:
    def __init__(
        self, home: Path, core: Callable[[], "WorkCore"], admitted_at: Callable[[str], datetime | None]
    ) -> None:
        self._store = home / "work.db"
        self._folder = home / "work"
        self._core = core
        self._admitted_at = admitted_at

    def is_pruned(self, execution: "Execution") -> bool:
        """A Delivery that was admitted after the Execution had ended only has the same id."""
        if execution.provider != "delivery" or not execution.native_refs:
            return False
        admitted, ended = self._admitted_at(execution.native.native_id), execution.ended_at
        return not admitted or bool(ended and admitted > ended)

    async def references(self) -> dict[str, WorkReference]:
        """By Delivery. Each can be the Execution of one Work."""
        references = {}
        for work in await self._core().list() if self._store.exists() else ():
            for execution in await self._core().executions(work.id):
                if execution.provider == "delivery" and execution.native_refs:
                    references[execution.native.native_id] = WorkReference(work.id, work.state == "open", execution.id)
        return references

    async def reference(self, delivery: str) -> WorkReference | None:
        if not self._store.exists():
            return None
        from jumar.work.refs import Ref

        found = await self._core().find("delivery", Ref("WorkflowInstanceRef", "delivery", delivery))
        if not found or self.is_pruned(found):
            return None
        return WorkReference(found.work, (await self._core().get(found.work)).state == "open", found.id)

    async def note_outcomes(self, references: Iterable[WorkReference]) -> None:
        """So that a ledger says how its Delivery ended, when there is no longer one to ask."""
        for reference in references:
            await self._core().observe(reference.execution)

    async def prune(self, closed_before: datetime | None, dry_run: bool) -> tuple[list[PrunedWork], list[Spared]]:
        """Folders go first, so that a prune which was cut short finds them again."""
        from jumar.work.records import erase_closed

        pruned, spared = [], []
        for work in await self._core().list() if self._store.exists() else ():
            if work.state == "open" or (closed_before and work.closed_at and work.closed_at > closed_before):
                continue
            executions = await self._core().executions(work.id, observe=True)
            if active := [each.id for each in executions if each.projection.phase == "active"]:
                spared.append(Spared(work.id, f"The Work's Execution {active[0]} has not ended."))
                continue
            folders = [folder for each in executions if (folder := self._folder_of(each)) and folder.exists()]
            size = sum([await in_thread(size_of, folder) for folder in folders])
            for folder in () if dry_run else folders:
                await in_thread(remove_for_good, folder)
            pruned.append(PrunedWork(work.id, work.state, tuple(map(str, folders)), size))
        if pruned and not dry_run:
            await erase_closed(self._store, [each.work for each in pruned])
        return pruned, spared

    def _folder_of(self, execution: "Execution") -> Path | None:
        """Only one that Jumar made: an Execution that was attached lives in a folder of the user's."""
        from jumar.work.providers.requests import path_of

        if execution.origin != "started" or not execution.native_refs:
            return None
        if execution.provider == "subprocess" and (run := execution.native.metadata.get("run")):
            return self._folder / "subprocess" / str(run)
        if execution.provider == "codex":
            return self._folder / "codex" / "threads" / path_of(execution.native).name
        return None
