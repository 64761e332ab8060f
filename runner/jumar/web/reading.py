"""A request's query and body as checked values."""

from typing import TypeVar

import msgspec
from starlette.requests import Request

from jumar_schemas.errors import Refused

T = TypeVar("T")

MAX_BODY = 17 << 20
"""Room for the largest value that an answer may be."""


def query_of(request: Request, kind: type[T]) -> T:
    given = {name: text.split(",") if name == "status" else text for name, text in request.query_params.items()}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refused("invalid_argument", f"The query is wrong: {error}") from None


async def body_of(request: Request, kind: type[T], expected: str) -> T:
    """`expected` says what the route takes."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY:
            raise Refused("too_large", "That is too long to send. Shorten it.")
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Refused("invalid_argument", f"{expected}: {error}") from None
