"""Renews the user's login from outside the sandbox, for a program that may only read it.

The program renews a login by making a new file beside it. With no mounts, to allow that would open the whole folder,
with the user's settings and hooks. A program that cannot take the lock there spends no token, and reads the new file.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.providers.adapter import Launch
from jumar_actors.providers.claude.stream import applied_model
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.homes import read_login
from jumar_actors.providers.link import open_link

MARGIN = 280.0
"""The program renews a token only in its last five minutes."""
INTERVAL = 2.0
RETRY_INTERVAL = 30.0
TIMEOUT = 60.0


def is_due(login: Path) -> bool:
    match read_login(login):
        case {"claudeAiOauth": {"expiresAt": int(end) | float(end), "refreshToken": str(token)}} if token:
            return end / 1000 - clock.now() < MARGIN
    return False


@asynccontextmanager
async def kept_fresh(launch: Launch, argv: Sequence[str], variables: Mapping[str, str]) -> AsyncIterator[None]:
    """The program renews a login as it starts, so `argv` is started and given no work."""

    async def renew_if_due() -> float:
        """Gives the seconds until the next look."""
        if not (launch.spawn_outside and is_due(launch.logins[0])):
            return INTERVAL
        # A refresh token is good for one use, so the program must get to store the next one.
        with committing(), anyio.move_on_after(TIMEOUT), suppress(AgentError):
            async with launch.spawn_outside(argv, launch.home, variables) as child, open_link(child) as link:
                await applied_model(link)
        return RETRY_INTERVAL

    async def keep_renewing(wait: float) -> None:
        while True:
            await anyio.sleep(wait)
            wait = await renew_if_due()

    first = await renew_if_due()
    async with task_group() as tasks:
        tasks.start_soon(keep_renewing, first)
        yield
        tasks.cancel_scope.cancel()
