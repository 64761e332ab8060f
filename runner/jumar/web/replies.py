"""Values and refusals as HTTP."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from jumar_schemas.errors import Refused

_STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_large": 413,
    "storage_error": 500,
    "internal_error": 500,
}


def json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


async def unless_known(request: Request, revision: str, read: Callable[[], Awaitable[Any]]) -> Response:
    """The page asks again every second, and mostly has the answer already."""
    tag = f'"{revision}"'
    reply = Response(status_code=304) if request.headers.get("if-none-match") == tag else json(await read())
    reply.headers["etag"] = tag
    return reply


def refusal(refused: Refused) -> Response:
    code = refused.code
    status = _STATUSES.get(code) or {"invalid": 400, "unknown": 404}.get(code.partition("_")[0], 409)
    return json({"error": {"code": code, "message": refused.message.encode(errors="replace").decode()}}, status)
