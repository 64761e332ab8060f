"""Stands before every route: Host, Origin and the token, and the headers that confine the page.

A browser sends a cookie to every port of a host, so any other local server may learn it. The cookie therefore opens
only the page's own files. Data and orders take the token, which the page keeps in storage that is bound to its port.
"""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jumar.web.replies import refusal
from jumar_schemas.errors import Refused

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def is_our_name(header: str, listening_on: str) -> bool:
    """Another site can point a name of its own at this machine, but no bare address. A tunnel may alter the port."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    if "@" in header or "/" in header:
        return False
    if is_loopback(name) or name == listening_on.lower():
        return True
    return not is_loopback(listening_on) and (_address(name) is not None or name == socket.gethostname().lower())


class Guard:
    def __init__(self, app: ASGIApp, host: str, port: int, token: str) -> None:
        self._app = app
        self._host = host
        self._token = token
        self._cookie = f"jumar-{port}"
        self._cookie_value = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_login = scope["path"] == "/" and _same(request.query_params.get("token"), self._token)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if is_login and not refused:
                    headers["set-cookie"] = f"{self._cookie}={self._cookie_value}; Path=/; HttpOnly; SameSite=Lax"
            await send(message)

        refused = self._check(request, is_login)
        await (_refusal_for(request, refused) if refused else self._app)(scope, receive, with_headers)

    def _check(self, request: Request, is_login: bool) -> Refused | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not is_our_name(host, self._host):
            return Refused("forbidden", "This server does not go by that name. Use the address that it printed.")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return Refused("forbidden", "This server takes requests only from its own page.")
        if is_login or _same(request.headers.get("authorization"), f"Bearer {self._token}"):
            return None
        if _is_file(request) and _same(request.cookies.get(self._cookie), self._cookie_value):
            return None
        return Refused("unauthorized", "This needs the token. Open the whole address that `jumar serve` printed.")


def _is_file(request: Request) -> bool:
    path: str = request.scope["path"]
    return path == "/" or path.startswith("/assets/")


def _refusal_for(request: Request, refused: Refused) -> Response:
    reply = refusal(refused)
    if _is_file(request):
        reply = PlainTextResponse(refused.message, reply.status_code)
    if refused.code == "unauthorized":
        reply.headers["www-authenticate"] = "Bearer"
    return reply


def _same(given: str | None, secret: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
