"""Listens, opens the home, and serves until it is told to stop."""

import errno
import logging
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import uvicorn

from jumar.config.location import home_path
from jumar.config.values import Config
from jumar.factory.wiring import open_home
from jumar.scheduler import Scope, is_asked_for
from jumar.web.guard import Guard
from jumar.web.logins import Logins
from jumar.web.routes import application
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.errors import Refused

GRACE = 2
"""Seconds that requests under way get to end in."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The caller handles signals, since it must interrupt its Deliveries before the process ends."""
        yield


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise Refused("invalid_argument", f"--port takes a number from 0 to 65535, not {port}.")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Refused(
                "port_in_use", f"Port {port} of {host} is in use. Choose another, or any free one: jumar serve --port 0"
            ) from None
        why = getattr(error, "strerror", None) or error
        raise Refused(
            "cannot_listen", f"Cannot listen on {host!r}, port {port}: {why}. See: jumar serve --help"
        ) from None
    # asyncio leaves this out on a socket that was made without naming TCP, and each reply would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(
    listener: socket.socket,
    host: str,
    announce: Callable[[str], None],
    until: Callable[[], Awaitable[object]],
    drain: float,
    on_drain: Callable[[], None],
) -> list[str]:
    """`announce` gets the address with its token. Gives the Deliveries that stopping has interrupted."""
    port = listener.getsockname()[1]
    logins = Logins(home_path(), port)
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    async with open_home(Config(engine="native")) as home, task_group() as tasks:
        home.scheduler.begin(Scope(is_asked_for, detaches=True))
        server = _Server(
            uvicorn.Config(
                Guard(application(home), host, port, logins),
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=GRACE,
            )
        )

        async def stop_when_told() -> None:
            home.scheduler.stop(for_good=(is_ctrl_c := await until() == signal.SIGINT))
            if drain and not is_ctrl_c:
                tasks.start_soon(drain_then_stop)
                await until()  # a second signal does not wait
            server.should_exit = True

        async def drain_then_stop() -> None:
            on_drain()
            await home.drain(drain)
            server.should_exit = True

        tasks.start_soon(stop_when_told)
        announce(f"http://{_as_in_a_url(host)}:{port}/?token={logins.token}")
        await server.serve([listener])
        driven = home.scheduler.driven()
        tasks.cancel_scope.cancel()
    return driven


def _as_in_a_url(host: str) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host
