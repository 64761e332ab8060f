"""The routes that start, fork and steer runs, and add up what they spent.

The caller names each new Delivery, so a request that is sent twice is a replay and starts nothing more.
"""

from datetime import datetime
from typing import Annotated, Any

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response

from jumar.system.home import Home
from jumar.web import replies
from jumar.web.reading import body_of, query_of
from jumar_actors.kernel.threads import in_thread
from jumar_schemas.history import Filter


class _Form(msgspec.Struct, forbid_unknown_fields=True):
    package: str
    repo: str | None = None


class _Run(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    package: str
    repo: str | None
    inputs: dict[str, Any] = {}
    agents: dict[str, str] = {}


class _Fork(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    step: str | None = None
    tell: str | None = None
    inputs: dict[str, Any] = {}


class _Tell(msgspec.Struct, forbid_unknown_fields=True):
    text: str
    step: str | None = None
    after: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """How many messages the sender had seen. If a later one is the same as this, it is this, and is not added again."""


class _Usage(msgspec.Struct, forbid_unknown_fields=True):
    id: str | None = None
    workflow: str | None = None
    repo: str | None = None
    since: datetime | None = None


class RunsApi:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._telling = anyio.Lock()

    async def choices(self, _: Request) -> Response:
        return replies.json((await self._home.offers()).choices())

    async def form(self, request: Request) -> Response:
        query, offers = query_of(request, _Form), await self._home.offers()
        return replies.json(await in_thread(offers.form, query.package, query.repo))

    async def start(self, request: Request) -> Response:
        run = await body_of(request, _Run, 'A run is {"id", "package", "repo", "inputs", "agents"}')
        notices = await self._home.admit_offered(run.id, run.package, run.repo, run.inputs, run.agents)
        return await self._begin(run.id, notices)

    async def fork(self, request: Request) -> Response:
        fork = await body_of(request, _Fork, 'A fork is {"id", "step", "tell", "inputs"}')
        await self._home.fork(request.path_params["id"], fork.step, tell=fork.tell, inputs=fork.inputs, id=fork.id)
        return await self._begin(fork.id, [])

    async def _begin(self, delivery: str, notices: list[str]) -> Response:
        """A replay must not resume what a person has stopped since."""
        outlook = await self._home.scheduler.outlook(delivery)
        if outlook.status == "ready" and not outlook.is_kept_elsewhere:
            self._home.scheduler.start(delivery)
        return replies.json({"delivery": delivery, "notices": notices}, 202)

    async def tell(self, request: Request) -> Response:
        delivery = request.path_params["id"]
        message = await body_of(request, _Tell, 'A message is {"text", "step", "after"}')
        async with self._telling:
            later = [] if message.after is None else self._home.told(delivery)[message.after :]
            if (message.text.strip(), message.step) not in ((each.text, each.step) for each in later):
                await self._home.tell(delivery, message.text, step=message.step)
        return replies.json({}, 202)

    async def related(self, request: Request) -> Response:
        home = self._home
        reference = await home.works.reference(delivery := home.resolve(request.path_params["id"]))
        forks = await home.forks(delivery)
        work = reference and await home.work.get(reference.work)
        return replies.json({"forks": forks, "work": work, "messages": home.told(delivery)})

    async def usage(self, request: Request) -> Response:
        query = query_of(request, _Usage)
        chosen = Filter(workflow=query.workflow, repo=query.repo, since=query.since)
        return replies.json(await self._home.usage(chosen, ids=None if query.id is None else [query.id]))
