"""The Host's child for one Delivery: it runs the Delivery, once at a time, and records the answers to its requests."""

from collections.abc import Callable
from typing import TypeVar

from jumar_actors.host import log, output
from jumar_actors.host.open_requests import OpenRequests
from jumar_actors.host.parts import HostParts
from jumar_actors.kernel.children import Child, Children, Handlers
from jumar_actors.kernel.threads import import_in_thread, in_thread
from jumar_actors.storage import retirement
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.store import Store
from jumar_schemas.channels import coordinator_host as channel
from jumar_schemas.ending import Proposal, Retired
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Answered, Requested
from jumar_schemas.reports import Pending

T = TypeVar("T")
_IS_KNOWN = (
    " UNION ALL ".join(f"SELECT 1 FROM {table} WHERE delivery = ?1" for table in ("retirements", "children", "facts"))
    + " LIMIT 1"
)


class HostChild(Child):
    def __init__(self, store: Store, parts: HostParts, children: Children) -> None:
        self._store = store
        self._parts = parts
        self._children = children
        self._open: OpenRequests | None = None

    def handlers(self) -> Handlers:
        return {
            channel.StartThread: self._start,
            channel.WatchRequests: self._watch,
            channel.RecordAnswer: self._record,
            channel.Stop: self._stop,
            channel.RetireThread: self._retire,
        }

    async def _start(self, message: channel.StartThread) -> Proposal | channel.Suspension:
        if message.plan.manifest.delivery != message.delivery:
            raise Refused("binding_mismatch", f"That is not the plan of {message.delivery}.")
        self._open = requests = OpenRequests()
        try:
            return await self._run(message, requests)
        finally:
            self._open = None
            requests.end()

    async def _run(self, message: channel.StartThread, requests: OpenRequests) -> Proposal | channel.Suspension:
        await import_in_thread("jumar_actors.host.start")  # slow to import, and `status` does not need it
        from jumar_actors.host.start import run_delivery

        if self._store.row(_IS_KNOWN, message.delivery):
            retirement.refuse_if_retired(self._store, message.delivery)
            await self._parts.processes.reap(message.delivery)
            facts = await self._read(log.Log, message.delivery)
        else:
            facts = log.Log(self._store, message.delivery, is_new=True)
        requests.begin(facts, () if message.cancelled else message.shown)
        return await run_delivery(self._parts, message, facts, requests)

    async def _watch(self, message: channel.WatchRequests) -> tuple[Pending, ...] | None:
        return await self._open.other_than(message.known) if self._open else None

    async def _read(self, read: Callable[[Store, str], T], delivery: str) -> T:
        is_large = log.is_large(self._store, delivery)
        return await in_thread(read, self._store, delivery) if is_large else read(self._store, delivery)

    async def _record(self, message: channel.RecordAnswer) -> None:
        """The first answer to a request stands."""
        delivery, request, kind = message.delivery, message.request, message.kind
        asked = await self._read(lambda store, id: list(log.read(store, id, Requested)), delivery)
        if not any((fact.pending.request, fact.pending.kind) == (request, kind) for fact in asked):
            raise Refused("unknown_request", f"{delivery} has no {kind} with the id {request}.")
        if (requests := self._open) and requests.log:
            await requests.log.once(Answered(request, message.answer))
            requests.close(request)
        elif not any(log.read(self._store, delivery, Answered, request)):
            await log.append(self._store, delivery, Answered(request, message.answer))

    async def _stop(self, message: channel.Stop) -> None:
        await self._children.stop_jobs(message.delivery)
        await self._parts.processes.reap(message.delivery)

    async def _retire(self, message: channel.RetireThread) -> Retired:
        delivery = message.delivery
        remove = (lambda: self._remove_package(delivery)) if (self._parts.packages / delivery).exists() else None
        self._parts.cancelled_while_running.discard(delivery)
        deletions = log.retirement(delivery)
        return await retirement.retire(self._store, "host", delivery, message.authorization, deletions, remove)

    async def _remove_package(self, delivery: str) -> None:
        packages = self._parts.packages
        await in_thread(output.keep, packages, delivery)
        await in_thread(remove_for_good, packages / delivery)
