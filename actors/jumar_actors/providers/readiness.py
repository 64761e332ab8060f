"""Asks an agent's program about its own set-up. Admission and `jumar doctor` both go by this, so they agree."""

import re
import secrets
import tempfile
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.providers.adapter import VERSION_TIMEOUT, Launch
from jumar_actors.providers.errors import AgentError
from jumar_actors.providers.homes import Homes, clean_environment
from jumar_actors.providers.registry import Realm, SetupFault, hiding_for
from jumar_actors.system.environment import Environment
from jumar_actors.system.processes import ChildProcess

T = TypeVar("T")


@dataclass
class Findings:
    version: str | None = None
    default_model: str | None = None
    no_default: str = "it does not tell"
    """Why there is no `default_model`. That refuses only a binding to `default`."""
    lack: SetupFault | None = None


async def ask_program(
    key: str, realm: Realm, home: Path, environment: Environment, *, version: bool = False, model: bool = False
) -> Findings:
    """It starts the program only for what must be checked, and for the `version` or the `model` if asked to."""
    provider, settings, found = realm.provider, realm.settings, Findings()
    if not (version or model or provider.oldest or settings.login):
        return found
    with tempfile.TemporaryDirectory(prefix="probe-", dir=home) as scratch:
        launch = _launch(realm, Path(scratch), Homes(home / "invocation").cache(key), environment)
        if version or provider.oldest:
            found.version = await provider.version(settings, realm.program, launch.spawn, launch.home, launch.cache)
        if found.version and provider.oldest and _numbers(found.version) < _numbers(provider.oldest):
            why = f"is version {found.version}, and the oldest that works is {provider.oldest}"
            mend = f"upgrade {realm.program[0]}" if settings.command else provider.install
            found.lack = SetupFault(why, mend, "provider_unavailable")
            return found
        hide = hiding_for(environment, provider, settings).redact
        if provider.login and settings.login:
            try:
                if not await _in_time(provider.logged_in(launch)):
                    found.lack = SetupFault("is not logged in", provider.login.command)
            except AgentError as error:
                why = f"cannot tell whether it is logged in ({hide(str(error)).rstrip('.')})"
                found.lack = SetupFault(why, f"check that {realm.program[0]} works by itself", "provider_unavailable")
        if model and not found.lack:
            try:
                found.default_model = await _in_time(provider.default_model(launch))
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
        mark = f"JUMAR_CHILD_{secrets.token_hex(8)}"
        variables = {**clean_environment(environment, scratch), **realm.variables(), **added, mark: "1"}
        # The shell waits for one line, so that the process is still there to be traced.
        command = ["/bin/sh", "-c", 'read -r _ && exec "$@"', "jumar", *argv]
        with clock.outside():
            with cleaning_up():
                process = await anyio.open_process(command, cwd=folder, env=variables, start_new_session=True)
            child = ChildProcess(process, mark, folder)
            try:
                await child.stdin.send(b"\n")
                yield child
            finally:
                await child.kill()
                with anyio.move_on_after(1, shield=True), suppress(OSError, anyio.BrokenResourceError):
                    await process.aclose()

    return Launch(
        program=realm.program,
        model="",
        settings=realm.settings,
        key=realm.key,
        instructions="",
        tools=(),
        own_tools=(),
        writes=False,
        root=scratch,
        home=scratch,
        cache=cache,
        spawn=spawn,
        logins=realm.logins,
    )
