"""Asks an agent's program about its own set-up. Admission and `jumar doctor` both go by this, so they agree."""

import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio

from jumar_actors.providers.adapter import VERSION_TIMEOUT, Launch
from jumar_actors.providers.credentials import Realm, SetupFault, hiding_for
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.homes import Homes, clean_environment
from jumar_actors.system.environment import Environment
from jumar_actors.system.processes import ChildProcess, held_child

T = TypeVar("T")


@dataclass
class Findings:
    version: str | None = None
    default_model: str | None = None
    no_default: str = "it does not tell"
    """Why there is no `default_model`. That refuses only a binding to `default`."""
    fault: SetupFault | None = None


async def ask_program(
    key: str,
    realm: Realm,
    home: Path,
    environment: Environment,
    *,
    version: bool = False,
    model: bool = False,
    mcp_urls: bool = False,
) -> Findings:
    """It starts the program only for what must be checked, and for the `version` or the `model` if asked to."""
    adapter, settings, found = realm.adapter, realm.settings, Findings()
    if not (version or model or mcp_urls or adapter.oldest or settings.login):
        return found
    with tempfile.TemporaryDirectory(prefix="probe-", dir=home) as scratch:
        launch = _launch(realm, Path(scratch), Homes(home / "invocation").cache(key), environment)
        if version or adapter.oldest:
            found.version = await adapter.version(launch)
        if found.version and adapter.oldest and _numbers(found.version) < _numbers(adapter.oldest):
            why = f"is version {found.version}, and the oldest that works is {adapter.oldest}"
            fix = f"upgrade {realm.program[0]}" if settings.command else adapter.install
            found.fault = SetupFault(why, fix, "provider_unavailable")
            return found
        hide = hiding_for(environment, adapter, settings).redact
        if adapter.login and settings.login:
            try:
                if not await _in_time(adapter.logged_in(launch)):
                    found.fault = SetupFault("is not logged in", adapter.login.command)
            except AgentError as error:
                why = f"cannot tell whether it is logged in ({hide(str(error)).rstrip('.')})"
                found.fault = SetupFault(why, f"check that {realm.program[0]} works by itself", "provider_unavailable")
        if mcp_urls and not found.fault:
            # A program that does not answer is left to fail at its turn, which says why.
            with suppress(AgentError):
                if not await _in_time(adapter.takes_mcp_urls(launch)):
                    why, fix = (
                        "cannot reach an MCP server by `url`",
                        "give the server a `command`, or bind another agent",
                    )
                    found.fault = SetupFault(why, fix, "provider_unsupported")
        if model and not found.fault:
            try:
                found.default_model = await _in_time(adapter.default_model(launch))
            except AgentError as error:
                found.no_default = hide(str(error)).rstrip(".")
    return found


async def _in_time(question: Awaitable[T]) -> T:
    with anyio.move_on_after(VERSION_TIMEOUT):
        return await question
    raise AgentError(f"it gave no answer within {VERSION_TIMEOUT:.0f}s", retryable=True)


def _numbers(version: str) -> list[int]:
    """A release candidate counts as its release."""
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]


def _launch(realm: Realm, scratch: Path, cache: Path, environment: Environment) -> Launch:
    @asynccontextmanager
    async def spawn(argv: Sequence[str], folder: Path, added: Mapping[str, str]) -> AsyncIterator[ChildProcess]:
        """No Delivery owns it, so it is not recorded. It has no work, and ends with its input."""
        variables = {**clean_environment(environment, scratch), **realm.variables(), **added}
        async with held_child(argv, folder, variables) as child:
            await child.stdin.send(b"\n")
            yield child

    return Launch(realm.program, realm.settings, scratch, scratch, cache, spawn, realm.key, realm.logins)
