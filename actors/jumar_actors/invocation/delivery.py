"""Invocation's child for one Delivery as a whole: it stops its attempts, and removes its sessions at the end."""

from jumar_actors.invocation import journal
from jumar_actors.invocation.shared import InvocationParts
from jumar_actors.invocation.turn import UNSUMMED
from jumar_actors.kernel.children import Child, Children, Handlers
from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage import retirement
from jumar_actors.storage.files import remove_for_good
from jumar_schemas import address
from jumar_schemas.channels.coordinator_invocation import CancelActions, RetireActions
from jumar_schemas.channels.host_invocation import AbortActions, Failed
from jumar_schemas.ending import Retired
from jumar_schemas.reports import Usage

_ABORTED = Failed(code="aborted", why="The attempt was aborted.", retryable=False, spent=UNSUMMED)


class InvocationChild(Child):
    def __init__(self, shared: InvocationParts, children: Children) -> None:
        self._shared = shared
        self._children = children

    def handlers(self) -> Handlers:
        return {AbortActions: self._abort, CancelActions: self._cancel, RetireActions: self._retire}

    async def _abort(self, message: AbortActions) -> Usage:
        delivery = message.delivery
        await self._children.stop_jobs(delivery, lambda attempt: address.is_within(attempt, message.within))
        for attempt, brief, progress in self._shared.journal.open_attempts(delivery, message.within):
            await self._shared.clear_up(delivery, attempt, brief.agent, brief.session)
            progress.end(_ABORTED)
            await self._shared.store.write(*journal.set_progress(delivery, attempt, progress))
        return self._shared.journal.spent(delivery)

    async def _cancel(self, message: CancelActions) -> None:
        delivery = message.delivery
        await self._children.stop_jobs(delivery)
        await self._shared.services.processes.reap(delivery)
        for attempt, brief, _ in self._shared.journal.open_attempts(delivery, ""):
            await self._shared.clear_up(delivery, attempt, brief.agent, brief.session)

    async def _retire(self, message: RetireActions) -> Retired:
        delivery, store = message.delivery, self._shared.store
        folder = self._shared.services.homes.of_delivery(delivery)

        async def remove_sessions() -> None:
            await self._shared.services.processes.reap(delivery)
            await in_thread(remove_for_good, folder)

        remove = remove_sessions if folder.exists() else None
        deletions = journal.forget_sessions(delivery)
        return await retirement.retire(store, "invocation", delivery, message.authorization, deletions, remove)
