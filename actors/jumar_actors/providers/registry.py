"""The closed set of Providers, chosen by exact key. An adapter is imported when it is first needed."""

import functools
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from jumar_actors.kernel import signing
from jumar_actors.language import spelling, types
from jumar_actors.providers.adapter import Adapter, Admitted, ProviderSettings
from jumar_actors.providers.catalog import ENTRIES, ProviderEntry
from jumar_actors.providers.homes import LoginEnvironment
from jumar_actors.providers.settings import URL_FORM, is_plain_url, parse_settings
from jumar_actors.system.environment import Environment, is_secret_name, secrets_in
from jumar_schemas.activation import Agent
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Tool

SCRIPT = "script"
CHOOSES_UNSEEN = "acp"
"""The only Provider that may be bound to `default` without telling which model that is."""
NO_KEY = "none"
"""For a local server that asks for none."""


class Realm(NamedTuple):
    """All that it takes to start an agent."""

    provider: Adapter
    settings: ProviderSettings
    program: tuple[str, ...]
    key: str
    """Empty if there is none."""
    logins: tuple[Path, ...]

    def variables(self) -> dict[str, str]:
        """What the program gets beyond a clean environment, before the adapter adds its own."""
        users, passed = self.provider.user_variables(), (*self.provider.passes(self.settings), *self.settings.pass_env)
        return {name: users[name] for name in passed if name in users} | self.settings.env

    def __repr__(self) -> str:
        return f"<Realm {self.program[0]}>"


class Providers:
    """The Providers as one jumar.toml sets them up. Only admission reads this; a Runner goes by what was frozen."""

    def __init__(self, settings: Mapping[str, Any], source: str) -> None:
        self.keys = _keys()
        for key in self.keys:
            if self.keys.count(key) > 1:
                raise Refused("invalid_config", f"Two Providers have the key {key!r}.")
        if not isinstance(settings, Mapping):
            raise Refused("invalid_config", f"{source}: `providers` must be a table, such as [providers.dsh].")
        self._settings = {key: _parse(key, table, source) for key, table in settings.items()}
        named = [given.api_key_env for given in self._settings.values() if given.api_key_env]
        named += (name for given in self._settings.values() for name in given.pass_env if is_secret_name(name))
        self.credentials = tuple(dict.fromkeys((*(name for entry in ENTRIES for name in entry.credentials), *named)))

    def chosen(self, key: str) -> tuple[Adapter, ProviderSettings]:
        """A real Provider, and its settings with the endpoint and the choice between a key and the login made."""
        entry = _entry(key)
        provider = _adapter(entry)
        settings = provider.settle(self._settings.get(key) or provider.settings_type())
        (variable, gateway), endpoint = _shell_gateway(provider, settings), provider.endpoint_for(settings)
        if gateway and not settings.base_url and endpoint and endpoint.variable == variable:
            if not is_plain_url(gateway):
                raise Refused("invalid_config", f"{variable} {URL_FORM} Fix it, or unset it.")
            settings = replace(settings, base_url=gateway, admitted=Admitted(endpoint_from_shell=True))
        settings = _with_credential(provider, settings, entry.credentials)
        if _gateway(provider, settings) == gateway.rstrip("/"):
            settings = replace(settings, admitted=replace(settings.admitted, key_mark=_key_mark(provider, settings)))
        return provider, settings

    def bind(self, provider: str, model: str) -> Agent:
        """It starts no program. `readiness` asks the program itself."""
        if provider == SCRIPT:
            return Agent(SCRIPT, model)
        agent = Agent(provider, model, types.to_text(self.chosen(provider)[1]))
        open_realm(agent)
        return agent

    def check_needs(self, agent: Agent, tools: tuple[Tool, ...], ask: bool, keep: bool, cost: bool) -> None:
        if agent.provider == SCRIPT:
            return
        provider, settings = _thaw(agent)
        offered = provider.tools(settings)
        lacks = [f"has no tool {tool!r} (take it out of `tools`)" for tool in tools if tool not in offered]
        if ask and not provider.resumes(settings):
            lacks.append("cannot ask questions (remove `ask`)")
        if keep and not provider.resumes(settings):
            lacks.append("cannot go on in a session (remove `session: keep`)")
        if agent.effort and not provider.takes_effort(settings):
            lacks.append("cannot be told an effort (remove `effort`)")
        if cost and not provider.reports_cost(settings):
            lacks.append("does not report cost (give the budget in `tokens`, not `cost`)")
        if lacks:
            why = f"The Provider {agent.provider} {', and '.join(lacks)}. Or bind another agent."
            raise Refused("provider_unsupported", why)


def open_realm(agent: Agent) -> Realm:
    """Find a real agent's program and credential, by its frozen settings alone."""
    provider, settings = _thaw(agent)
    program = provider.locate(settings)
    if lack := missing_credential(provider, settings):
        raise lack.refusal(agent.provider)
    return realm_of(provider, settings, program)


def realm_of(provider: Adapter, settings: ProviderSettings, program: tuple[str, ...]) -> Realm:
    key = _value(provider, settings.api_key_env)
    if settings.base_url and not key and not settings.login and provider.needs_key(settings):
        key = NO_KEY
    return Realm(provider, settings, program, key, provider.login_files(settings))


class SetupFault(NamedTuple):
    why: str
    mend: str
    code: str = "credential_missing"

    def refusal(self, provider: str) -> Refused:
        return Refused(self.code, f"The Provider {provider} {self.why}. Mend it: {self.mend}")


def missing_credential(provider: Adapter, settings: ProviderSettings) -> SetupFault | None:
    if (variable := settings.api_key_env) and not _value(provider, variable):
        other = ""
        if provider.login and _may_log_in(provider, settings):
            other = f"  # or: {provider.login.command}"
        elif provider.endpoint and settings.admitted.endpoint_from_shell and settings.login is None:
            other = f"  # or: unset {provider.endpoint.variable}, or set login = true to send your login there"
        return SetupFault(f"needs an API key, and {variable} is not set", f"export {variable}=...{other}")
    if lack := _other_endpoint(provider, settings):
        return lack
    if provider.login and settings.login:
        why = f"is to use your login, and there is none at {provider.login.path()}"
        return None if provider.find_login() else SetupFault(why, provider.login.command)
    for file in provider.login_files(settings):
        if not provider.holds_login(file):
            return SetupFault(
                f"is to use your login, and there is none at {file}", "log in with the agent's own program"
            )
    return None


def _with_credential(provider: Adapter, settings: ProviderSettings, known: tuple[str, ...]) -> ProviderSettings:
    if settings.api_key_env:
        return replace(settings, login=False)
    if settings.login:
        return settings
    variable = provider.key_variable(settings, known)
    if variable and not _value(provider, variable):
        if _may_log_in(provider, settings) and provider.find_login():
            return replace(settings, login=True)
        # A shell's own proxy on this machine may be meant to get the login.
        if _is_local(settings) and not (settings.admitted.endpoint_from_shell and provider.find_login()):
            return replace(settings, login=False)
    return replace(settings, api_key_env=variable)


def _is_local(settings: ProviderSettings) -> bool:
    return bool(re.fullmatch(r"localhost|::1|127(\.\d+){3}", urlsplit(settings.base_url or "").hostname or ""))


def _other_endpoint(provider: Adapter, settings: ProviderSettings) -> SetupFault | None:
    """A shell's key is for that shell's endpoint, so it must not go to another one."""
    endpoint, frozen = provider.endpoint_for(settings), _gateway(provider, settings)
    variable, gateway = _shell_gateway(provider, settings)
    if not endpoint or frozen == gateway.rstrip("/"):
        return None
    if _key_mark(provider, settings) in (None, settings.admitted.key_mark):
        return None
    why = f"is to reach {frozen or endpoint.vendor_host}, but by {variable} your key is for another server"
    mend = f"export {endpoint.variable}={shlex.quote(frozen)}" if frozen else f"unset {variable}"
    return SetupFault(why, f"{mend}  # and export the key for {frozen or endpoint.vendor_host}")


def _gateway(provider: Adapter, settings: ProviderSettings) -> str:
    return "" if provider.is_vendors(url := settings.base_url or "") else url.rstrip("/")


def _shell_gateway(provider: Adapter, settings: ProviderSettings) -> tuple[str, str]:
    """The variable that names it, and its URL. That is empty if the shell has no gateway."""
    if not (endpoint := provider.endpoint_for(settings)):
        return "", ""
    if endpoint == provider.endpoint and not _value(provider, endpoint.variable):
        # The shell may be set up for a gateway in front of a cloud.
        other = provider.endpoint_for(provider.settle(provider.settings_type()))
        endpoint = other if other and _value(provider, other.variable) else endpoint
    url = _value(provider, endpoint.variable)
    return endpoint.variable, "" if provider.is_vendors(url) else url


def _key_mark(provider: Adapter, settings: ProviderSettings) -> str | None:
    """Of the secrets that belong with the shell's endpoint. None if there are none."""
    names = [settings.api_key_env, *filter(is_secret_name, provider.passes(settings))]
    if settings.base_url and not settings.admitted.endpoint_from_shell:
        if _gateway(provider, settings):
            return None  # jumar.toml names both the gateway and its key.
        if not any(settings.api_key_env in entry.credentials for entry in ENTRIES):
            del names[0]
    has_endpoint = provider.endpoint or provider.endpoint_for(settings)
    values = [value for name in names if (value := _value(provider, name))] if has_endpoint else []
    return signing.digest(os.fsencode("\0".join(values)))[:8] if values else None


def _passed_secrets(provider: Adapter, settings: ProviderSettings) -> Iterator[str]:
    return filter(is_secret_name, (*provider.passes(settings), *settings.pass_env))


@functools.lru_cache(maxsize=256)
def credentials_of(agent: Agent) -> tuple[str, ...]:
    """The variables that hold this agent's credentials, whatever jumar.toml says by now."""
    if agent.provider == SCRIPT:
        return ()
    provider, settings = _thaw(agent)
    names = (*_entry(agent.provider).credentials, settings.api_key_env, *_passed_secrets(provider, settings))
    return tuple(dict.fromkeys(filter(None, names)))


def hiding(environment: Environment, agent: Agent) -> Environment:
    """The environment that blanks all of a real agent's credentials, wherever they are kept."""
    return hiding_for(environment.also_hiding(credentials_of(agent)), *_thaw(agent))


def hiding_for(environment: Environment, provider: Adapter, settings: ProviderSettings) -> Environment:
    names = filter(None, (settings.api_key_env, *_passed_secrets(provider, settings)))
    values = [part for name in names for part in secrets_in(name, _value(provider, name))]
    return LoginEnvironment(environment, provider.login_files(settings), (*values, *provider.login_secrets(settings)))


def with_default_model(agent: Agent, model: str) -> Agent:
    settings = _thaw(agent)[1]
    settings = replace(settings, admitted=replace(settings.admitted, default_model=True))
    return replace(agent, model=model, settings=types.to_text(settings))


def was_default(agent: Agent) -> bool:
    return agent.provider != SCRIPT and _thaw(agent)[1].admitted.default_model


def _may_log_in(provider: Adapter, settings: ProviderSettings) -> bool:
    """Unasked, a login goes only to its own vendor."""
    return settings.login is None and (not settings.base_url or provider.is_vendors(settings.base_url))


def _thaw(agent: Agent) -> tuple[Adapter, ProviderSettings]:
    provider = _adapter(_entry(agent.provider))
    return provider, msgspec.json.decode(agent.settings, type=provider.settings_type)


def _value(provider: Adapter, variable: str | None) -> str:
    return provider.user_variables().get(variable, "").strip() if variable else ""


def _keys() -> tuple[str, ...]:
    return tuple(entry.key for entry in ENTRIES)


def _entry(key: str, where: str = "") -> ProviderEntry:
    for entry in ENTRIES:
        if entry.key == key:
            return entry
    raise Refused("unknown_provider", f"{where}There is no Provider {key!r}. {spelling.hint(key, _keys())}")


@functools.cache
def _adapter(entry: ProviderEntry) -> Adapter:
    provider: Adapter = resolve_name(f"{__package__}.{entry.target}")()
    return provider


def _parse(key: str, table: Any, source: str) -> ProviderSettings:
    if key == SCRIPT:
        raise Refused(
            "invalid_config", f"{source}: [providers.{key}]: this Provider has no settings. Remove the table."
        )
    entry = _entry(key, f"{source}: ")
    return parse_settings(key, _adapter(entry), entry.credentials, table, source)
