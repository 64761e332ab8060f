"""Stands before every route: Host, Origin and the token, and the headers that confine the page.

A browser sends a cookie to every port of a host, so any other local server may learn it. The cookie therefore opens
only the page's own files. Data and orders take the token, which the page keeps in storage that is bound to its port.
"""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jumar.web.logins import RENEWAL, Logins, digest
from jumar.web.replies import refusal
from jumar_schemas.errors import Refused

COOKIE_AGE = 400 * 86_400
"""The longest that browsers allow."""
RENEWAL_COOKIE = "jumar-renewal"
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
    def __init__(self, app: ASGIApp, host: str, port: int, logins: Logins) -> None:
        self._app = app
        self._host = host
        self._logins = logins
        self._cookie = f"jumar-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        printed = request.query_params.get("token", "") if scope["path"] == "/" else ""
        is_login = self._logins.is_printed(printed)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if is_login and not refused:
                    headers["set-cookie"] = _cookie(self._cookie, digest(printed), "/")
            await send(message)

        app = self._app
        if refused := self._check_sender(request):
            app = _refusal_for(request, refused)
        elif request.method == "POST" and scope["path"].startswith(RENEWAL):
            app = self._log_in(request)
        elif not (is_login or self._admits(request)):
            app = _refusal_for(request, _needs_token())
        elif printed and not is_login:
            # The page keeps any token that it finds in its address, and this one would replace a good one.
            app = RedirectResponse("/", 303)
        await app(scope, receive, with_headers)

    def _check_sender(self, request: Request) -> Refused | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not is_our_name(host, self._host):
            return Refused("forbidden", "This server does not go by that name. Use the address that it printed.")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            return Refused("forbidden", "This server takes requests only from its own page.")
        return None

    def _admits(self, request: Request) -> bool:
        if _is_file(request) and self._logins.has_digest(request.cookies.get(self._cookie, "")):
            return True
        return self._logins.admits(_token(request))

    def _log_in(self, request: Request) -> Response:
        """Gives a browser a token of its own, for the printed one or for the one that it had before a restart."""
        logins, token, path = self._logins, _token(request), request.scope["path"]
        if path == RENEWAL and (secret := logins.renewal_path(token)):
            return RedirectResponse(secret, 307)
        is_renewal = logins.may_renew(token, path, request.cookies.get(RENEWAL_COOKIE, ""))
        if not (is_renewal or logins.is_printed(token)):
            return _refusal_for(request, _needs_token())
        login = logins.new()
        reply = JSONResponse({"token": login.token})
        reply.headers.append("set-cookie", _cookie(self._cookie, digest(login.token), "/"))
        reply.headers.append("set-cookie", _cookie(RENEWAL_COOKIE, login.cookie, login.path))
        if is_renewal:
            reply.delete_cookie(RENEWAL_COOKIE, path)
        return reply


def _cookie(name: str, value: str, path: str) -> str:
    return f"{name}={value}; Path={path}; Max-Age={COOKIE_AGE}; HttpOnly; SameSite=Lax"


def _token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme == "Bearer" else ""


def _needs_token() -> Refused:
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


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
