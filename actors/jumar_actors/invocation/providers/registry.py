"""The closed set of Providers, chosen by exact key. An adapter is imported when it is first needed."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from jumar_actors.invocation.providers.base import Provider, Settings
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
        named = (given.api_key_env for given in self._settings.values() if given.api_key_env)
        self.credentials = tuple(dict.fromkeys((*(name for entry in ENTRIES for name in entry.credentials), *named)))

    def chosen(self, key: str) -> tuple[Provider, Settings]:
        """A real Provider, and its settings with the choice between a key and the login made."""
        entry = _entry(key)
        provider = _adapter(entry)
        settings = self._settings.get(key) or provider.settings_type()
        if settings.login:
            return provider, settings
        if settings.api_key_env:
            return provider, msgspec.structs.replace(settings, login=False)
        variable = provider.key_variable(settings, entry.credentials)
        login = provider.login if _may_log_in(settings) and not _key_in(variable) else None
        if login and provider.holds_login(login.path()):
            return provider, msgspec.structs.replace(settings, login=True)
        return provider, msgspec.structs.replace(settings, api_key_env=variable)

    def bind(self, provider: str, model: str) -> Agent:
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
        raise Refused("credential_missing", f"The Provider {agent.provider} {lack.why}. Mend it: {lack.mend}")
    return Realm(provider, settings, program, _key_in(settings.api_key_env), provider.login_files(settings))


class Lack(NamedTuple):
    why: str
    mend: str


def missing_credential(provider: Provider, settings: Settings) -> Lack | None:
    if (variable := settings.api_key_env) and not _key_in(variable):
        other = f"  # or: {provider.login.command}" if provider.login and _may_log_in(settings) else ""
        return Lack(f"needs an API key, and {variable} is not set", f"export {variable}=...{other}")
    for file in provider.login_files(settings):
        if not provider.holds_login(file):
            mend = provider.login.command if provider.login else "log in with the agent's own program"
            return Lack(f"is to use your login, and there is none at {file}", mend)
    return None


@functools.lru_cache(maxsize=256)
def credentials_of(agent: Agent) -> tuple[str, ...]:
    """The variables that hold this agent's credential, whatever jumar.toml says by now."""
    defaults = [name for entry in ENTRIES if entry.key == agent.provider for name in entry.credentials]
    named = types.from_text(agent.settings).get("api_key_env")
    return tuple(dict.fromkeys([*defaults, named] if named else defaults))


def logins_of(agent: Agent) -> tuple[Path, ...]:
    if agent.provider == SCRIPT:
        return ()
    provider, settings = _thaw(agent)
    return provider.login_files(settings)


def _may_log_in(settings: Settings) -> bool:
    """Unasked, a login goes only to its own vendor."""
    return settings.login is None and not settings.base_url


def _thaw(agent: Agent) -> tuple[Provider, Settings]:
    provider = _adapter(_entry(agent.provider))
    return provider, msgspec.json.decode(agent.settings, type=provider.settings_type)


def _key_in(variable: str | None) -> str:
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
    def bad(why: str) -> Refused:
        return Refused("invalid_config", f"{source}: [providers.{key}]: {why}")

    if key == SCRIPT:
        raise bad("this Provider has no settings. Remove the table.")
    provider = _adapter(_entry(key, f"{source}: "))
    kind = provider.settings_type
    for name in table if isinstance(table, Mapping) else ():
        if name not in kind.__struct_fields__:
            raise bad(f"there is no setting {name!r}. {spelling.hint(name, kind.__struct_fields__)}")
    try:
        settings = msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise bad(f"{error}.") from None
    # Neither value is quoted back, since the likely mistake is a key pasted into it.
    if settings.api_key_env is not None and not _is_variable(settings.api_key_env):
        raise bad("`api_key_env` must be the name of an environment variable, not the key itself.")
    if settings.base_url is not None and not _is_plain_url(settings.base_url):
        raise bad("`base_url` must look like http://127.0.0.1:8080 or https://HOST/PATH, with no password or query.")
    if settings.login and settings.api_key_env:
        raise bad("`login` and `api_key_env` are two ways in. Keep one.")
    if objection := provider.objection(settings):
        raise bad(objection)
    if settings.command is not None:
        words = (settings.command,) if isinstance(settings.command, str) else settings.command
        if not words or not words[0] or any("\0" in word for word in words):
            raise bad("`command` must name a program, or be a list of a program and its arguments.")
        program = os.path.expanduser(words[0])
        if os.sep in program:
            # Never from the current folder, which is as a rule the repository.
            program = os.path.join(os.path.dirname(os.path.abspath(source)), program)
        settings = msgspec.structs.replace(settings, command=(program, *words[1:]))
    return settings


def _is_variable(text: str) -> bool:
    """Some keys are made only of what a name may hold, but no name has so long a run with digits in it."""
    looks_random = any(len(part) >= 20 and not part.isalpha() for part in text.split("_"))
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text)) and not looks_random


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return (
            url.scheme in ("http", "https")
            and bool(url.hostname)
            and url.port != 0
            and not ("@" in url.netloc or url.query or url.fragment or " " in text)
            and text.isprintable()
        )
    except ValueError:
        return False
