"""What `jumar.open` gives: the Runner, and the operations that lie outside it."""

import builtins
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, get_args

from jumar import answers
from jumar.admission.admit import Admission, Order
from jumar.admission.records import Records
from jumar.inbox import StoredInbox
from jumar.runner import Runner
from jumar_actors.language.spelling import hint
from jumar_schemas.activation import Activation
from jumar_schemas.channels.operator import CoordinatorRecords, ReadRequests, ReadStatuses
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Status, Summary
from jumar_schemas.snapshot import Snapshot

if TYPE_CHECKING:
    from jumar.work import WorkCore

_STATUSES = tuple(status for group in get_args(Status) for status in get_args(group))


class System:
    def __init__(
        self,
        runner: Runner,
        admission: Admission,
        records: Records,
        inbox: StoredInbox,
        coordinator: CoordinatorRecords,
        make_work: Callable[["System"], "WorkCore"],
    ) -> None:
        self.runner = runner
        self._admission = admission
        self._records = records
        self._inbox = inbox
        self._coordinator = coordinator
        self._make_work = make_work

    @functools.cached_property
    def work(self) -> "WorkCore":
        """The Work Core: goals, and the Deliveries and other runs that advance them."""
        return self._make_work(self)

    async def admit(
        self,
        workflow: Snapshot,
        *,
        inputs: Mapping[str, Any] | None = None,
        repo: str | os.PathLike[str] | None = ".",
        agent: str | Mapping[str, str] | None = None,
        id: str | None = None,
        base: str | None = None,
        publish: str | None = None,
        in_place: bool = False,
        copy: Sequence[str] = (),
    ) -> Activation:
        """Check and freeze all that a Delivery needs, and make its worktree. Nothing runs yet.

        `repo=None` admits one with no workspace. With an `id` that is known, the same package, inputs and bindings give
        the same activation again. Raises `Refused`, having made nothing.
        """
        agents = {"*": agent} if isinstance(agent, str) else agent or {}
        copied = (copy,) if isinstance(copy, str) else tuple(copy)
        return await self._admission.admit(
            Order(workflow, inputs or {}, repo, agents, id, base, publish, in_place, copied)
        )

    async def activation(self, id: str) -> Activation:
        """The activation of a Delivery that was admitted in this home, for `execute` to resume."""
        return await self._admission.prepared(self._records.activation(id))

    async def answer(self, id: str, value: Any, request: str | None = None) -> str:
        """Record an answer or a recovery order for the next `execute`, and give the id of its request.

        `request` is needed when several are open. The same answer twice is accepted; anything else that does not fit
        raises `Refused` and changes nothing.
        """
        requests = await self._coordinator.call(ReadRequests(self._records.activation(id).delivery))
        return await answers.record(self._inbox, id, requests, value, request)

    async def list(self, status: Status | None = None, *, limit: int | None = None) -> builtins.list[Summary]:
        """The Deliveries in this home, newest first."""
        if status is not None and status not in _STATUSES:
            raise Refused("invalid_argument", f"There is no status {status!r}. {hint(str(status), _STATUSES)}")
        found: list[Summary] = []
        for page in self._records.pages():
            statuses = await self._coordinator.call(ReadStatuses("", tuple(row[0] for row in page)))
            found += (
                Summary(delivery, state, workflow, repo, datetime.fromtimestamp(admitted_ms / 1000, UTC))
                for (delivery, workflow, repo, admitted_ms), state in zip(page, statuses, strict=True)
                if status in (None, state)
            )
            if limit is not None and len(found) >= limit:
                break
        return found[:limit]
