"""How an agent's program reaches its model: which endpoint, and which key or login."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from jumar_actors.kernel import signing
from jumar_actors.providers.adapter import Adapter, Admitted, ProviderSettings
from jumar_actors.providers.catalog import ENTRIES
from jumar_actors.providers.homes import LoginEnvironment
from jumar_actors.providers.settings import URL_FORM, is_plain_url
from jumar_actors.system.environment import Environment, is_secret_name
from jumar_actors.system.secret_values import secrets_in
from jumar_schemas.activation import AgentProgram
from jumar_schemas.errors import Refused

NO_KEY = "none"
"""Stands in for a key, for a local server that asks for none."""


class Realm(NamedTuple):
    """All that it takes to start an agent's program."""

    adapter: Adapter
    settings: ProviderSettings
    program: tuple[str, ...]
    key: str
    """Empty if there is none."""
    logins: tuple[Path, ...]

    def variables(self) -> dict[str, str]:
        """What the program gets beyond a clean environment, before the adapter adds its own."""
        users, passed = self.adapter.user_variables(), _passed(self.adapter, self.settings)
        return {name: users[name] for name in passed if name in users} | self.settings.env

    def describe_program(self) -> AgentProgram:
        with suppress(OSError):
            status = os.stat(self.program[0])
            return AgentProgram(self.program[0], f"{status.st_size} {status.st_mtime_ns}")
        return AgentProgram(self.program[0], "")

    def __repr__(self) -> str:
        return f"<Realm {self.program[0]}>"


def with_access(adapter: Adapter, settings: ProviderSettings, known: tuple[str, ...]) -> ProviderSettings:
    """The settings with the endpoint chosen, and a key or the login. `known` are the usual variables for a key."""
    settings = adapter.freeze(settings)
    (variable, gateway), endpoint = _shell_gateway(adapter, settings), adapter.endpoint_for(settings)
    if gateway and not settings.base_url and endpoint and endpoint.variable == variable:
        if not is_plain_url(gateway):
            raise Refused("invalid_config", f"{variable} {URL_FORM} Fix it, or unset it.")
        settings = replace(settings, base_url=gateway, admitted=Admitted(endpoint_from_shell=True))
    elif settings.base_url and not settings.api_key_env:
        settings = replace(settings, admitted=Admitted(usual_key=True))
    settings = _with_credential(adapter, settings, known)
    if _gateway(adapter, settings) == gateway.rstrip("/"):
        settings = replace(settings, admitted=replace(settings.admitted, key_mark=_key_mark(adapter, settings)))
    return settings


def realm_of(adapter: Adapter, settings: ProviderSettings, program: tuple[str, ...]) -> Realm:
    key = _value(adapter, settings.api_key_env)
    if settings.base_url and not key and not settings.login and adapter.needs_key(settings):
        key = NO_KEY
    return Realm(adapter, settings, program, key, adapter.login_files(settings))


class SetupFault(NamedTuple):
    why: str
    fix: str
    code: str = "credential_missing"

    def refusal(self, provider: str) -> Refused:
        return Refused(self.code, f"The Provider {provider} {self.why}. To fix it: {self.fix}")


def missing_credential(adapter: Adapter, settings: ProviderSettings) -> SetupFault | None:
    if (variable := settings.api_key_env) and not _value(adapter, variable):
        other = ""
        if adapter.login and _may_log_in(adapter, settings):
            other = f"  # or: {adapter.login.command}"
        elif adapter.endpoint and settings.admitted.endpoint_from_shell and settings.login is None:
            other = f"  # or: unset {adapter.endpoint.variable}, or set login = true to send your login there"
        return SetupFault(f"needs an API key, and {variable} is not set", f"export {variable}=...{other}")
    if fault := _other_endpoint(adapter, settings):
        return fault
    why = "is to use your login, and there is none at"
    if adapter.login and settings.login:
        return None if adapter.find_login() else SetupFault(f"{why} {adapter.login.path()}", adapter.login.command)
    for file in adapter.login_files(settings):
        if not adapter.holds_login(file):
            return SetupFault(f"{why} {file}", "log in with the agent's own program")
    return None


def _with_credential(adapter: Adapter, settings: ProviderSettings, known: tuple[str, ...]) -> ProviderSettings:
    if settings.api_key_env:
        return replace(settings, login=False)
    if settings.login:
        return settings
    variable = adapter.key_variable(settings, known)
    if variable and not _value(adapter, variable):
        if _may_log_in(adapter, settings) and adapter.find_login():
            return replace(settings, login=True)
        # A shell's own proxy on this machine may be meant to get the login.
        if _is_local(settings) and not (settings.admitted.endpoint_from_shell and adapter.find_login()):
            return replace(settings, login=False)
    return replace(settings, api_key_env=variable)


def _is_local(settings: ProviderSettings) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(settings.base_url or "").hostname or ""))


def _other_endpoint(adapter: Adapter, settings: ProviderSettings) -> SetupFault | None:
    """A shell's key is for that shell's endpoint, so it must not go to another one."""
    endpoint, frozen = adapter.endpoint_for(settings), _gateway(adapter, settings)
    variable, gateway = _shell_gateway(adapter, settings)
    if not endpoint or frozen == gateway.rstrip("/"):
        return None
    if _key_mark(adapter, settings) in (None, settings.admitted.key_mark):
        return None
    target, state = frozen or endpoint.vendor_host, "differs" if _value(adapter, variable) else "is not set"
    why = f"is to reach {target}, but {variable} {state}, so your key is for another server"
    fix = f"export {endpoint.variable}={shlex.quote(frozen)}" if frozen else f"unset {variable}"
    other = "; or, for a new run, name that key with api_key_env in jumar.toml" if settings.admitted.usual_key else ""
    return SetupFault(why, f"{fix}  # and export the key for {target}{other}")


def _gateway(adapter: Adapter, settings: ProviderSettings) -> str:
    return "" if adapter.is_vendors(url := settings.base_url or "") else url.rstrip("/")


def _shell_gateway(adapter: Adapter, settings: ProviderSettings) -> tuple[str, str]:
    """The variable that names the shell's gateway, and its URL, which is empty if there is no gateway."""
    if not (endpoint := adapter.endpoint_for(settings)):
        return "", ""
    if endpoint == adapter.endpoint and not _value(adapter, endpoint.variable):
        # The shell may be set up for a gateway in front of a cloud.
        other = adapter.endpoint_for(adapter.freeze(adapter.settings_type()))
        endpoint = other if other and _value(adapter, other.variable) else endpoint
    url = _value(adapter, endpoint.variable)
    return endpoint.variable, "" if adapter.is_vendors(url) else url


def _key_mark(adapter: Adapter, settings: ProviderSettings) -> str | None:
    """A short digest of the secrets that belong with the shell's endpoint. None if there are none."""
    names = [settings.api_key_env, *filter(is_secret_name, adapter.passed_variables(settings))]
    if settings.base_url and not settings.admitted.endpoint_from_shell:
        if _gateway(adapter, settings):
            if not _shell_gateway(adapter, settings)[1]:
                return None  # Only jumar.toml names a gateway, so the secrets are meant for that one.
            is_shells_key = settings.admitted.usual_key
        else:
            is_shells_key = any(settings.api_key_env in entry.credentials for entry in ENTRIES)
        names = names if is_shells_key else names[1:]
    has_endpoint = adapter.endpoint or adapter.endpoint_for(settings)
    values = [value for name in names if (value := _value(adapter, name))] if has_endpoint else []
    return signing.digest(os.fsencode("\0".join(values)))[:8] if values else None


def _passed(adapter: Adapter, settings: ProviderSettings) -> tuple[str, ...]:
    return (*adapter.passed_variables(settings), *settings.pass_env)


def secret_variables(adapter: Adapter, settings: ProviderSettings) -> Iterator[str]:
    return filter(None, (settings.api_key_env, *filter(is_secret_name, _passed(adapter, settings))))


def hiding_for(environment: Environment, adapter: Adapter, settings: ProviderSettings) -> Environment:
    values = [part for name in secret_variables(adapter, settings) for part in secrets_in(name, _value(adapter, name))]
    return LoginEnvironment(environment, adapter.login_files(settings), (*values, *adapter.login_secrets(settings)))


def _may_log_in(adapter: Adapter, settings: ProviderSettings) -> bool:
    """Unless `login = true` is set, a login goes only to its own vendor."""
    return settings.login is None and (not settings.base_url or adapter.is_vendors(settings.base_url))


def _value(adapter: Adapter, variable: str | None) -> str:
    return adapter.user_variables().get(variable, "").strip() if variable else ""
