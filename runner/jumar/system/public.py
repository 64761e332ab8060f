"""What `jumar.open` gives: the Runner, and the operations that lie outside it."""

import builtins
import functools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from jumar.admission import messages
from jumar.admission.admit import Admission
from jumar.admission.labels import checked_labels
from jumar.admission.orders import ForkOrder, Order
from jumar.history import extracts
from jumar.history.overview import overview
from jumar.history.reader import History
from jumar.inbox import answers
from jumar.inbox.store import StoredInbox
from jumar.inbox.unlisted import with_unlisted
from jumar.notify.notifier import Notifier
from jumar.prune.orders import order_of
from jumar.prune.pruner import Pruner
from jumar.prune.works import Works
from jumar.runner import Runner
from jumar.scheduler import Scheduler
from jumar.system.abandoned import undone_if_cancelled
from jumar.system.fork_work import fork_in_work
from jumar_actors.language import models
from jumar_schemas.activation import Activation, EngineKey
from jumar_schemas.calls import Model
from jumar_schemas.errors import Refused
from jumar_schemas.events import StoredEvent
from jumar_schemas.history import ArtifactVersion, Diff, Filter, Logs, Page, PruneReport, Row, ServiceLog
from jumar_schemas.overview import DeliveryCounts, Overview
from jumar_schemas.reports import Report, Status, Summary
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.usage import UsageReport
from jumar_schemas.workspace import SandboxMode

if TYPE_CHECKING:
    from jumar.work import WorkCore

T = TypeVar("T")


@dataclass(frozen=True)
class Parts:
    """What the factory hands to a System."""

    admission: Admission
    runner_for: Callable[[EngineKey], Runner]
    """Makes each Runner when it is first needed."""
    inbox: StoredInbox
    history: History
    pruner: Pruner
    make_work: Callable[[], "WorkCore"]
    scheduler: Scheduler
    works: Works
    notifier: Notifier | None


class System:
    def __init__(self, parts: Parts) -> None:
        self.runner = parts.runner_for(parts.admission.engine)
        self._parts = parts

    @functools.cached_property
    def work(self) -> "WorkCore":
        """The Work Core: goals, and the Deliveries and other runs that advance them."""
        return self._parts.make_work()

    async def admit(
        self,
        workflow: Snapshot,
        *,
        inputs: Mapping[str, Any] | Model | None = None,
        repo: str | os.PathLike[str] | None = ".",
        agent: str | Mapping[str, str] | None = None,
        id: str | None = None,
        base: str | None = None,
        publish: str | None = None,
        in_place: bool = False,
        copy: Sequence[str] = (),
        effort: str | Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        sandbox: SandboxMode | None = None,
    ) -> Activation:
        """Check and freeze all that a Delivery needs, and make its worktree. Nothing runs yet.

        `repo=None` admits one with no workspace. With an `id` that is known, the same package, inputs and bindings give
        the same activation again. Raises `Refused`, having made nothing. With no `id`, a cancelled call leaves nothing.
        """
        agents, efforts = _by_selector(agent), _by_selector(effort)
        copied = (copy,) if isinstance(copy, str) else tuple(copy)
        order = Order(
            workflow,
            inputs or {},
            repo,
            agents,
            id,
            base,
            publish,
            in_place,
            copied,
            efforts=efforts,
            labels={} if labels is None else labels,
            sandbox=sandbox,
        )
        return self._told(await self._admitted(lambda: self._parts.admission.admit(order), id))

    async def fork(
        self,
        source: str,
        step: str | None = None,
        *,
        tell: str | None = None,
        inputs: Mapping[str, Any] | Model | None = None,
        work: str | None = None,
        id: str | None = None,
        workflow: Snapshot | None = None,
        agent: str | Mapping[str, str] | None = None,
        effort: str | Mapping[str, str] | None = None,
        sandbox: SandboxMode | None = None,
    ) -> Activation:
        """Admit a new Delivery that starts just before the latest visit of `step` in `source`, and has its engine.

        `workflow`, `agent` and `effort` replace those of the source. With a message to `tell` its first agent, or with
        new `inputs`, the fork of a Delivery that has ended goes on from the result, and `step` may be left out. It
        joins `work`, else its source's Work. Raises `Refused`, having made nothing.
        """
        order = ForkOrder(
            source,
            step,
            id,
            workflow,
            _by_selector(agent),
            _by_selector(effort),
            inputs=models.plain(inputs or {}),
            tell=tell,
            inner_changes=self._parts.history.inner_changes,
            sandbox=sandbox,
        )
        admission, works = self._parts.admission, self._parts.works
        admit = functools.partial(self._admitted, lambda: admission.fork(order), id)
        fork = await fork_in_work(admit, work, works, lambda: self.work, admission.emit)
        return self._told(fork)

    async def _admitted(self, admit: Callable[[], Awaitable[Activation]], id: str | None) -> Activation:
        """A caller that chose the id can find the Delivery again."""
        return await (admit() if id is not None else undone_if_cancelled(admit, self._take_back))

    async def _take_back(self, activation: Activation) -> None:
        """By way of a cancellation, since a scheduler may have begun it."""
        with suppress(Refused):
            await self._parts.runner_for(activation.manifest.engine).cancel(activation.delivery)
            await self.prune(ids=[activation.delivery])

    def _told(self, news: T) -> T:
        self._parts.scheduler.wake()
        return news

    async def activation(self, id: str) -> Activation:
        """The activation of a Delivery that was admitted in this home, for `execute` to resume."""
        return await self._parts.admission.prepared(self._parts.admission.records.activation(id))

    async def resume(self, id: str) -> Report:
        """Drive a Delivery of this home to its next stable point, as `execute` does, on the engine that it began on."""
        activation = await self.activation(id)
        return await self._parts.runner_for(activation.manifest.engine).execute(activation)

    async def wait(self, id: str) -> Report:
        """The report at a Delivery's next stable point, whichever process drives it there. It drives nothing itself.

        Cancelling the call leaves the Delivery as it is. Raises `Refused` if `drive=True` could not start it.
        """
        return await self._parts.scheduler.wait(self._parts.history.activation(id).delivery)

    async def answer(self, id: str, value: Any, request: str | None = None) -> str:
        """Record an answer or a recovery order for the next `execute`, and give the id of its request.

        `request` is needed when several are open. The same answer twice is accepted; anything else that does not fit
        raises `Refused` and changes nothing. For a question with a `briefing`, `{"ask_back": TEXT}` asks the agent.
        """
        requests = await self._parts.history.requests(id)
        requests = await with_unlisted(self._parts.admission.history, id, requests, request)
        return self._told(await answers.record(self._parts.inbox, id, requests, value, request))

    def events(self, id: str, *, after: int = 0) -> AsyncIterator[StoredEvent]:
        """All that has happened in a Delivery and all that will, in order, whichever process drives it.

        It begins behind the event whose `seq` is `after`, and ends with `settled`.
        """
        return self._parts.history.events(id, after)

    async def logs(
        self,
        id: str,
        *,
        step: str | None = None,
        attempt: int | None = None,
        key: str | None = None,
        tail: int | None = None,
        since: Logs | None = None,
    ) -> Logs:
        """Each attempt so far, with its prompts, its activity and the output of its programs.

        `step` and `attempt` choose a part, as does the `key` of a visit or an attempt. `tail` keeps only so many bytes
        of each output. With an earlier result as `since`, attempts that have not changed are not read again.
        """
        return await extracts.logs(self._parts.history, id, step, attempt, key, tail, since)

    async def diff(
        self,
        id: str,
        *,
        step: str | None = None,
        attempt: int | None = None,
        key: str | None = None,
        limit: int | None = None,
    ) -> Diff:
        """What a Delivery has committed so far, or what the chosen part changed, even if that was rolled back.

        `limit` is in bytes of patch, for each visit. With 0 it gives only the files and their counts of lines.
        """
        return await extracts.diff(self._parts.history, id, step, attempt, key, limit)

    async def artifacts(self, id: str) -> builtins.list[ArtifactVersion]:
        """Every version of an Artifact that a step committed, oldest first."""
        return await self._parts.history.artifacts(id)

    async def prune(
        self,
        *,
        older_than: timedelta | float | str | datetime | None = None,
        ids: Sequence[str] | None = None,
        statuses: Sequence[Status] | None = None,
        workflow: str | None = None,
        repo: str | os.PathLike[str] | None = None,
        all: bool = False,
        works: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> PruneReport:
        """Delete the settled Deliveries that meet all that is given. A number as `older_than` is in seconds.

        With no choice at all, or with an empty list as one, it only finishes what an earlier prune began.
        """
        flags = {"all": all, "works": works, "force": force, "dry_run": dry_run}
        return await self._parts.pruner.prune(order_of(older_than, ids, statuses, workflow, repo, **flags))

    async def tell(self, id: str, text: str, *, step: str | None = None) -> None:
        """Record a message for the agent that is at work, or else the next one. With `step`, only for that step's.

        It reaches the agent whichever process drives the Delivery. Raises `Refused` if that has ended.
        """
        activation = await self.activation(id)
        status = (await self._parts.history.requests(id)).status
        await messages.record(self._parts.admission, activation, status, text, step)

    async def list(
        self,
        status: Status | None = None,
        *,
        limit: int | None = None,
        labels: Mapping[str, str] | None = None,
        before: str | None = None,
        search: str | None = None,
    ) -> builtins.list[Summary]:
        """The Deliveries in this home that have all of `labels`, newest first.

        `search` is a text that must be in the id, the workflow's name, the branch, an input or a label.
        For the next page, give the id of this page's last as `before`.
        """
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise Refused("invalid_argument", f"`limit` is a whole number from 0 on, or None. It is {limit!r:.80}.")
        chosen = Filter(
            statuses=() if status is None else (status,),
            labels=checked_labels({} if labels is None else labels),
            search=search,
        )
        return await self._parts.history.summaries(chosen, limit, before)

    async def page(
        self,
        chosen: Filter | None = None,
        *,
        limit: int | None = 100,
        before: int | str | None = None,
        order: Literal["admitted", "ended"] = "admitted",
    ) -> Page:
        """As `list`, with each one's title, step, requests and spending. `before` is a page's `next`, or an id.

        With `order="ended"` it has only those that have ended, the latest to end first.
        """
        history, chosen = self._parts.history, chosen or Filter()
        position = history.position(before) if isinstance(before, str) else before
        if order == "admitted":
            return await history.page(chosen, limit=limit, before=position)
        if order != "ended" or limit is None or limit < 1:
            raise Refused("invalid_argument", '`order` is "admitted", or "ended" with a `limit` from 1 on.')
        return await history.ended(chosen, limit=limit, before=position)

    async def counts(self, chosen: Filter | None = None) -> DeliveryCounts:
        """How many of the chosen Deliveries have each status. The filter's own statuses play no part."""
        statuses, asking = await self._parts.history.count_matching(chosen or Filter())
        return DeliveryCounts(statuses, asking, **self._parts.history.choices())

    async def overview(self, id: str) -> Overview:
        """What a Delivery is and how far it has come, without its logs and diffs."""
        return await overview(self._parts.history, id)

    async def revision(self, id: str | None = None) -> str:
        """A text that differs once the Delivery, or with None the home, has changed. Take it before you read."""
        return await self._parts.history.revision(id)

    async def forks(self, id: str) -> tuple[Row, ...]:
        """The Deliveries that were forked from this one, newest first."""
        return await self._parts.history.forks(id)

    async def services(self, id: str) -> builtins.list[ServiceLog]:
        """Each service that a Delivery has started, with the end of its output."""
        return await self._parts.history.services(id)

    async def usage(self, chosen: Filter | None = None, *, ids: Sequence[str] | None = None) -> UsageReport:
        """Where the time, tokens and money of the chosen Deliveries went, by workflow, step and agent."""
        among = None if ids is None else [self._parts.history.activation(id).delivery for id in ids]
        return await self._parts.history.usage(chosen or Filter(), among)

    def resolve(self, prefix: str) -> str:
        """The id itself if the home has it, or else the only id that starts so. Raises `Refused`."""
        return self._parts.history.resolve(prefix)


def _by_selector(given: str | Mapping[str, str] | None) -> Mapping[str, str]:
    return {"*": given} if isinstance(given, str) else given or {}
