"""Every route. `guard` has let a request in before it comes here."""

import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from jumar.history.artifacts import compare
from jumar.system.home import Home
from jumar.web import replies, views
from jumar.web.reading import body_of, query_of
from jumar.web.runs import RunsApi
from jumar.work.model import State, is_settled
from jumar_actors.kernel.failures import as_refusal
from jumar_actors.kernel.threads import in_thread
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter
from jumar_schemas.reports import Status

ASSETS = Path(__file__).with_name("assets")
PAGE_OF_PATCH = 1 << 20
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_Limit = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class _Deliveries(msgspec.Struct, forbid_unknown_fields=True):
    status: tuple[Status, ...] = ()
    or_asking: bool = False
    workflow: str | None = None
    repo: str | None = None
    search: str | None = None
    order: Literal["admitted", "ended"] = "admitted"
    count_matching: bool = False
    """The counts are then of those that pass the filter, and not of the whole home."""
    limit: _Limit = 50
    before: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None


class _Works(msgspec.Struct, forbid_unknown_fields=True):
    state: State | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=2**62)] = 50


class _Work(msgspec.Struct, forbid_unknown_fields=True):
    observe: Literal["deliveries", "all"] | None = None


class _Keyed(msgspec.Struct, forbid_unknown_fields=True):
    key: str


class _Attempt(_Keyed):
    whole: bool = False
    """All of each output, and not only its end."""


class _Compared(msgspec.Struct, forbid_unknown_fields=True):
    """Two places in `versions`."""

    old: Annotated[int, msgspec.Meta(ge=0)]
    new: Annotated[int, msgspec.Meta(ge=0)]


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    request: Annotated[str, msgspec.Meta(min_length=1)]
    """Always named, so that an answer typed for one request can never reach a later one."""
    value: Any
    was_sent: bool = False
    """The page got no reply, and the request has closed. It only asks whether this is the answer that stands."""


class _Api:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._scheduler = home.scheduler

    async def deliveries(self, request: Request) -> Response:
        home, query = self._home, query_of(request, _Deliveries)

        async def read() -> dict[str, Any]:
            chosen = Filter(
                statuses=query.status,
                or_asking=query.or_asking,
                workflow=query.workflow,
                repo=query.repo,
                search=query.search,
            )
            page = await home.page(chosen, limit=query.limit, before=query.before, order=query.order)
            counts = (await home.counts(chosen if query.count_matching else None)).to_dict()
            return {"rows": page.rows, "next": page.next, "counts": counts.pop("statuses"), **counts}

        return await replies.unless_known(request, await home.revision(), read)

    async def delivery(self, request: Request) -> Response:
        delivery, scheduler = self._home.resolve(request.path_params["id"]), self._scheduler

        async def read() -> dict[str, Any]:
            report = await self._home.inspect(delivery)
            here = {"duty": scheduler.duty(delivery), "trouble": scheduler.error(report)}
            return await views.delivery(self._home, report) | here

        return await replies.unless_known(request, f"{scheduler.revision}-{await self._home.revision(delivery)}", read)

    async def attempt(self, request: Request) -> Response:
        delivery, query = request.path_params["id"], query_of(request, _Attempt)
        revision = await self._home.revision(delivery)
        read = functools.partial(views.attempt, self._home, delivery, query.key, query.whole)
        return await replies.unless_known(request, revision, read)

    async def diff(self, request: Request) -> Response:
        key = query_of(request, _Keyed).key if request.query_params else None
        diff = await self._home.diff(request.path_params["id"], key=key, limit=PAGE_OF_PATCH)
        return replies.json(views.diff(diff))

    async def artifacts(self, request: Request) -> Response:
        versions = await self._home.artifacts(request.path_params["id"])
        if not request.query_params:
            return replies.json({"versions": versions})
        if max((query := query_of(request, _Compared)).old, query.new) >= len(versions):
            raise Refused("invalid_argument", f"It has {len(versions)} versions of Artifacts, counted from 0.")
        old, new = (versions[index].version.text for index in (query.old, query.new))
        return replies.json({"patch": await in_thread(compare, old, new)})

    async def services(self, request: Request) -> Response:
        return replies.json({"services": await self._home.services(request.path_params["id"])})

    async def answer(self, request: Request) -> Response:
        answer = await body_of(request, _Answer, 'An answer is {"request": ID, "value": JSON}')
        await self._home.answer(delivery := request.path_params["id"], answer.value, answer.request)
        if not answer.was_sent and not (outlook := await self._scheduler.outlook(delivery)).is_kept_elsewhere:
            self._scheduler.start(delivery, max_pause=outlook.max_pause)
        return replies.json({}, 202)

    async def resume(self, request: Request) -> Response:
        outlook = await self._scheduler.outlook(delivery := await self._known(request))
        if outlook.status == "running" and not self._scheduler.duty(delivery):
            raise Refused("busy", f"Another process is driving {delivery}.")
        if not (outlook.is_kept_elsewhere and outlook.cause):
            self._scheduler.start(delivery, max_pause=outlook.max_pause)
        return replies.json({}, 202)

    async def cancel(self, request: Request) -> Response:
        self._scheduler.start(await self._known(request), "cancelling")
        return replies.json({}, 202)

    async def _known(self, request: Request) -> str:
        delivery: str = request.path_params["id"]
        await self._home.revision(delivery)  # refuses an id that the home does not have
        return delivery

    async def works(self, request: Request) -> Response:
        query = query_of(request, _Works)
        works = await self._home.work.list(query.state, limit=query.limit + 1)
        return replies.json({"works": works[: query.limit], "more": len(works) > query.limit})

    async def work(self, request: Request) -> Response:
        core, id, observe = self._home.work, request.path_params["id"], query_of(request, _Work).observe
        executions = [
            await core.observe(each.id)
            if observe == "deliveries" and each.provider == "delivery" and not is_settled(each.projection)
            else each
            for each in await core.executions(id, observe=observe == "all")
        ]
        found = {"work": await core.get(id), "executions": executions, "facts": await core.facts(id)}
        return replies.json(found | {"pruned": [each.id for each in executions if self._home.works.is_pruned(each)]})


def application(home: Home) -> Starlette:
    api, runs = _Api(home), RunsApi(home)
    # Read once, so that no request ever names a path on disk.
    files = {
        path.relative_to(ASSETS).as_posix(): (path.read_bytes(), _MEDIA[path.suffix])
        for path in ASSETS.rglob("*")
        if path.suffix in _MEDIA
    }

    async def file(request: Request) -> Response:
        if not (found := files.get(request.path_params.get("name", "index.html"))):
            raise HTTPException(404)
        return Response(found[0], media_type=found[1])

    app = Starlette(
        routes=[
            _route("GET", "/", file),
            _route("GET", "/assets/{name:path}", file),
            _route("GET", "/api/deliveries", api.deliveries),
            _route("GET", "/api/deliveries/{id}", api.delivery),
            _route("GET", "/api/deliveries/{id}/attempt", api.attempt),
            _route("GET", "/api/deliveries/{id}/diff", api.diff),
            _route("GET", "/api/deliveries/{id}/artifacts", api.artifacts),
            _route("POST", "/api/deliveries/{id}/answer", api.answer),
            _route("POST", "/api/deliveries/{id}/resume", api.resume),
            _route("POST", "/api/deliveries/{id}/cancel", api.cancel),
            _route("POST", "/api/deliveries", runs.start),
            _route("POST", "/api/deliveries/{id}/fork", runs.fork),
            _route("POST", "/api/deliveries/{id}/tell", runs.tell),
            _route("GET", "/api/deliveries/{id}/related", runs.related),
            _route("GET", "/api/deliveries/{id}/services", api.services),
            _route("GET", "/api/start", runs.choices),
            _route("GET", "/api/start/form", runs.form),
            _route("GET", "/api/usage", runs.usage),
            _route("GET", "/api/works", api.works),
            _route("GET", "/api/works/{id}", api.work),
        ],
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.router.redirect_slashes = False
    return app


def _route(method: str, path: str, handler: Callable[[Request], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(request)
        except HTTPException:
            raise
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:  # noqa: BLE001 - the page gets a message, never a traceback
            return replies.refusal(as_refusal(error))

    return Route(path, endpoint, methods=[method])


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = "not_found" if error.status_code == 404 else "method_not_allowed"
    reply = replies.refusal(Refused(code, f"There is no route {request.method} {request.scope['path']!r:.200}."))
    reply.headers.update(error.headers or {})
    return reply
