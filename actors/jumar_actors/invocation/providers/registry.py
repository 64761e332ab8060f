"""The closed set of Providers, chosen by exact key. An adapter is imported when it is first needed."""

import functools
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from jumar_actors.invocation.providers.base import Admitted, Provider, Settings
from jumar_actors.invocation.providers.settings import URL_FORM, is_plain_url, parse_settings
from jumar_actors.kernel import signing
from jumar_actors.kernel.environment import is_secret_name
from jumar_actors.language import spelling, types
from jumar_schemas.activation import Agent
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Tool

SCRIPT = "script"


class Entry(NamedTuple):
    key: str
    adapter: str
    credentials: tuple[str, ...]
    """The variables in which its program looks for a key. No command and no other agent gets them."""


ENTRIES = (
    Entry("dsh", "dsh:Dsh", ("DEEPSEEK_API_KEY",)),
    Entry("codex", "codex:Codex", ("OPENAI_API_KEY", "CODEX_API_KEY")),
    Entry("copilot", "copilot:Copilot", ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY")),
    Entry("claude", "claude:Claude", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")),
    Entry("acp", "acp:Acp", ()),
)


class Realm(NamedTuple):
    """All that it takes to start an agent."""

    provider: Provider
    settings: Settings
    program: tuple[str, ...]
    key: str
    """Empty if there is none."""
    logins: tuple[Path, ...]

    def variables(self) -> dict[str, str]:
        """What the program gets beyond a clean environment, before the adapter adds its own."""
        passed = (*self.provider.passes(self.settings), *self.settings.pass_env)
        return {name: os.environ[name] for name in passed if name in os.environ} | self.settings.env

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

    def chosen(self, key: str) -> tuple[Provider, Settings]:
        """A real Provider, and its settings with the endpoint and the choice between a key and the login made."""
        entry = _entry(key)
        provider = _adapter(entry)
        settings = provider.settle(self._settings.get(key) or provider.settings_type())
        if not settings.base_url and (url := _shell_gateway(provider, settings)):
            assert provider.endpoint
            if not is_plain_url(url):
                raise Refused("invalid_config", f"{provider.endpoint.variable} {URL_FORM} Fix it, or unset it.")
            settings = replace(settings, base_url=url, admitted=Admitted(endpoint_from_shell=True))
        if settings.api_key_env:
            return provider, replace(settings, login=False)
        if settings.login:
            return provider, settings
        variable = provider.key_variable(settings, entry.credentials)
        if variable and not _value(variable) and _may_log_in(provider, settings) and provider.find_login():
            return provider, replace(settings, login=True)
        return provider, replace(settings, api_key_env=variable)

    def bind(self, provider: str, model: str) -> Agent:
        """It starts no program. `readiness` asks the program itself."""
        if provider == SCRIPT:
            return Agent(SCRIPT, model)
        adapter, settings = self.chosen(provider)
        if _follows_shell(adapter, settings):
            settings = replace(settings, admitted=replace(settings.admitted, key_mark=_key_mark(adapter, settings)))
        agent = Agent(provider, model, types.to_text(settings))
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
    if lack := missing_credential(provider, settings) or _other_endpoint(provider, settings):
        raise lack.refusal(agent.provider)
    return realm_of(provider, settings, program)


def realm_of(provider: Provider, settings: Settings, program: tuple[str, ...]) -> Realm:
    return Realm(provider, settings, program, _value(settings.api_key_env), provider.login_files(settings))


class Lack(NamedTuple):
    why: str
    mend: str
    code: str = "credential_missing"

    def refusal(self, provider: str) -> Refused:
        return Refused(self.code, f"The Provider {provider} {self.why}. Mend it: {self.mend}")


def missing_credential(provider: Provider, settings: Settings) -> Lack | None:
    if (variable := settings.api_key_env) and not _value(variable):
        other = ""
        if provider.login and _may_log_in(provider, settings):
            other = f"  # or: {provider.login.command}"
        elif provider.endpoint and settings.admitted.endpoint_from_shell and settings.login is None:
            other = f"  # or: unset {provider.endpoint.variable}, or set login = true to send your login there"
        return Lack(f"needs an API key, and {variable} is not set", f"export {variable}=...{other}")
    if provider.login and settings.login:
        why = f"is to use your login, and there is none at {provider.login.path()}"
        return None if provider.find_login() else Lack(why, provider.login.command)
    for file in provider.login_files(settings):
        if not provider.holds_login(file):
            return Lack(f"is to use your login, and there is none at {file}", "log in with the agent's own program")
    return None


def _other_endpoint(provider: Provider, settings: Settings) -> Lack | None:
    """A shell's key is for that shell's endpoint, so it must not go to another one that was frozen."""
    frozen, now = settings.base_url or "", _shell_gateway(provider, settings)
    if not _follows_shell(provider, settings) or frozen.rstrip("/") == now.rstrip("/"):
        return None
    if _key_mark(provider, settings) in (None, settings.admitted.key_mark):
        return None
    assert provider.endpoint
    variable, vendor = provider.endpoint
    why = f"was admitted for {frozen or vendor}, but by {variable} this shell's key is for another server"
    mend = f"export {variable}={shlex.quote(frozen)}" if frozen else f"unset {variable}"
    return Lack(why, f"{mend}  # and export the key for it. Or use this shell's server in a fork: jumar fork")


def _follows_shell(provider: Provider, settings: Settings) -> bool:
    return bool(provider.endpoint) and (not settings.base_url or settings.admitted.endpoint_from_shell)


def _shell_gateway(provider: Provider, settings: Settings) -> str:
    url = _value(provider.endpoint.variable) if provider.endpoint and provider.uses_endpoint(settings) else ""
    return "" if provider.is_vendors(url) else url


def _key_mark(provider: Provider, settings: Settings) -> str | None:
    values = [value for name in (settings.api_key_env, *_passed_secrets(provider, settings)) if (value := _value(name))]
    return signing.digest(os.fsencode("\0".join(values)))[:8] if values else None


def _passed_secrets(provider: Provider, settings: Settings) -> Iterator[str]:
    return filter(is_secret_name, (*provider.passes(settings), *settings.pass_env))


@functools.lru_cache(maxsize=256)
def credentials_of(agent: Agent) -> tuple[str, ...]:
    """The variables that hold this agent's credentials, whatever jumar.toml says by now."""
    if agent.provider == SCRIPT:
        return ()
    provider, settings = _thaw(agent)
    names = (*_entry(agent.provider).credentials, settings.api_key_env, *_passed_secrets(provider, settings))
    return tuple(dict.fromkeys(filter(None, names)))


def logins_of(agent: Agent) -> tuple[Path, ...]:
    if agent.provider == SCRIPT:
        return ()
    provider, settings = _thaw(agent)
    return provider.login_files(settings)


def _may_log_in(provider: Provider, settings: Settings) -> bool:
    """Unasked, a login goes only to its own vendor."""
    return settings.login is None and (not settings.base_url or provider.is_vendors(settings.base_url))


def _thaw(agent: Agent) -> tuple[Provider, Settings]:
    provider = _adapter(_entry(agent.provider))
    return provider, msgspec.json.decode(agent.settings, type=provider.settings_type)


def _value(variable: str | None) -> str:
    return os.environ.get(variable, "").strip() if variable else ""


def _keys() -> tuple[str, ...]:
    return (*(entry.key for entry in ENTRIES), SCRIPT)


def _entry(key: str, where: str = "") -> Entry:
    for entry in ENTRIES:
        if entry.key == key:
            return entry
    raise Refused("unknown_provider", f"{where}There is no Provider {key!r}. {spelling.hint(key, _keys())}")


@functools.cache
def _adapter(entry: Entry) -> Provider:
    provider: Provider = resolve_name(f"{__package__}.{entry.adapter}")()
    return provider


def _parse(key: str, table: Any, source: str) -> Settings:
    if key == SCRIPT:
        raise Refused(
            "invalid_config", f"{source}: [providers.{key}]: this Provider has no settings. Remove the table."
        )
    entry = _entry(key, f"{source}: ")
    return parse_settings(key, _adapter(entry), entry.credentials, table, source)
