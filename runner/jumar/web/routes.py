"""Every route. `guard` has let a request in before it comes here."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from jumar.system.home import Home
from jumar.web import replies, views
from jumar.work.model import State, is_settled
from jumar_actors.kernel.failures import as_refusal
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter
from jumar_schemas.reports import Status

T = TypeVar("T")

ASSETS = Path(__file__).with_name("assets")
MAX_BODY = 17 << 20
"""Room for the largest value that an answer may be."""
PAGE_OF_PATCH = 1 << 20
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_Limit = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class _Deliveries(msgspec.Struct, forbid_unknown_fields=True):
    status: tuple[Status, ...] = ()
    or_asking: bool = False
    workflow: str | None = None
    repo: str | None = None
    limit: _Limit = 50
    before: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None


class _Works(msgspec.Struct, forbid_unknown_fields=True):
    state: State | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=2**62)] = 50


class _Work(msgspec.Struct, forbid_unknown_fields=True):
    observe: Literal["deliveries", "all"] | None = None


class _Keyed(msgspec.Struct, forbid_unknown_fields=True):
    key: str


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    request: Annotated[str, msgspec.Meta(min_length=1)]
    """Always named, so that an answer typed for one request can never reach a later one."""
    value: Any


class _Api:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._scheduler = home.scheduler

    async def deliveries(self, request: Request) -> Response:
        history, query = self._home.history, _query(request, _Deliveries)

        async def read() -> dict[str, Any]:
            chosen = Filter(statuses=query.status, or_asking=query.or_asking, workflow=query.workflow, repo=query.repo)
            page = await history.page(chosen, limit=query.limit, before=query.before)
            counted = {"counts": await history.counts(), "asking": await history.count_asking()}
            return {"rows": page.rows, "next": page.next, **counted, **history.choices()}

        return await replies.unless_known(request, await history.revision(), read)

    async def delivery(self, request: Request) -> Response:
        delivery, scheduler = self._home.history.resolve(request.path_params["id"]), self._scheduler

        async def read() -> dict[str, Any]:
            report = await self._home.inspect(delivery)
            here = {"duty": scheduler.duty(delivery), "trouble": scheduler.error(report)}
            return await views.delivery(self._home, report) | here

        return await replies.unless_known(
            request, f"{scheduler.revision}-{await self._home.history.revision(delivery)}", read
        )

    async def attempt(self, request: Request) -> Response:
        delivery, key = request.path_params["id"], _query(request, _Keyed).key
        revision = await self._home.history.revision(delivery)
        return await replies.unless_known(request, revision, lambda: views.attempt(self._home, delivery, key))

    async def diff(self, request: Request) -> Response:
        key = _query(request, _Keyed).key if request.query_params else None
        diff = await self._home.diff(request.path_params["id"], key=key, limit=PAGE_OF_PATCH)
        return replies.json({"files": diff.files, "is_cut": diff.is_cut, "note": diff.note})

    async def artifacts(self, request: Request) -> Response:
        return replies.json({"versions": await self._home.artifacts(request.path_params["id"])})

    async def answer(self, request: Request) -> Response:
        try:
            answer = msgspec.json.decode(await _body(request), type=_Answer)
        except (ValueError, RecursionError) as error:
            raise Refused("invalid_argument", f'An answer is {{"request": ID, "value": JSON}}: {error}') from None
        await self._home.answer(delivery := request.path_params["id"], answer.value, answer.request)
        if not (outlook := await self._scheduler.outlook(delivery)).is_kept_elsewhere:
            self._scheduler.start(delivery, max_pause=outlook.max_pause)
        return replies.json({}, 202)

    async def resume(self, request: Request) -> Response:
        outlook = await self._scheduler.outlook(delivery := self._known(request))
        if outlook.status == "running" and not self._scheduler.duty(delivery):
            raise Refused("busy", f"Another process is driving {delivery}.")
        if not (outlook.is_kept_elsewhere and outlook.cause):
            self._scheduler.start(delivery, max_pause=outlook.max_pause)
        return replies.json({}, 202)

    async def cancel(self, request: Request) -> Response:
        self._scheduler.start(self._known(request), "cancelling")
        return replies.json({}, 202)

    def _known(self, request: Request) -> str:
        return self._home.history.activation(request.path_params["id"]).delivery

    async def works(self, request: Request) -> Response:
        query = _query(request, _Works)
        works = await self._home.work.list(query.state, limit=query.limit + 1)
        return replies.json({"works": works[: query.limit], "more": len(works) > query.limit})

    async def work(self, request: Request) -> Response:
        core, id, observe = self._home.work, request.path_params["id"], _query(request, _Work).observe
        executions = [
            await core.observe(each.id)
            if observe == "deliveries" and each.provider == "delivery" and not is_settled(each.projection)
            else each
            for each in await core.executions(id, observe=observe == "all")
        ]
        return replies.json({"work": await core.get(id), "executions": executions, "facts": await core.facts(id)})


def application(home: Home) -> Starlette:
    api = _Api(home)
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


def _query(request: Request, kind: type[T]) -> T:
    given = {name: text.split(",") if name == "status" else text for name, text in request.query_params.items()}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refused("invalid_argument", f"The query is wrong: {error}") from None


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY:
            raise Refused("too_large", "That is too long for an answer. Shorten it.")
    return bytes(body)
