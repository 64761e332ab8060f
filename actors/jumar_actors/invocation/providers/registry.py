"""The closed set of Providers, chosen by exact key. An adapter is imported when it is first needed."""

import functools
import os
import re
from collections.abc import Mapping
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
    credential: str
    """The variable that holds its key unless `api_key_env` names another."""


ENTRIES = (Entry("dsh", "dsh:Dsh", "DEEPSEEK_API_KEY"),)


class Realm(NamedTuple):
    """All that it takes to start an agent."""

    provider: Provider
    settings: Settings
    program: tuple[str, ...]
    key: str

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
        self.credentials = tuple(dict.fromkeys((*(entry.credential for entry in ENTRIES), *named)))

    def bind(self, provider: str, model: str) -> Agent:
        if provider == SCRIPT:
            return Agent(SCRIPT, model)
        entry = _entry(provider)
        settings = self._settings.get(provider) or _adapter(entry).settings_type()
        settings = msgspec.structs.replace(settings, api_key_env=settings.api_key_env or entry.credential)
        agent = Agent(provider, model, types.to_text(settings))
        open_realm(agent)
        return agent

    def check_needs(self, agent: Agent, tools: tuple[Tool, ...], ask: bool, keep: bool, cost: bool) -> None:
        if agent.provider == SCRIPT:
            return
        provider = _adapter(_entry(agent.provider))
        lacks = [f"has no tool {tool!r} (take it out of `tools`)" for tool in tools if tool not in provider.tools]
        if ask and not provider.asks:
            lacks.append("cannot ask questions (remove `ask`)")
        if keep and not provider.keeps_sessions:
            lacks.append("cannot go on in a session (remove `session: keep`)")
        if cost and not provider.reports_cost:
            lacks.append("never reports cost (give the budget in `tokens`, not `cost`)")
        if lacks:
            why = f"The Provider {agent.provider} {', and '.join(lacks)}. Or bind another agent."
            raise Refused("provider_unsupported", why)


def open_realm(agent: Agent) -> Realm:
    """Find a real agent's program and key, by its frozen settings alone."""
    entry = _entry(agent.provider)
    provider = _adapter(entry)
    settings = msgspec.json.decode(agent.settings, type=provider.settings_type)
    program = provider.locate(settings)
    variable = settings.api_key_env or entry.credential
    if not (key := os.environ.get(variable, "").strip()):
        raise Refused(
            "credential_missing",
            f"The Provider {agent.provider} needs an API key, and {variable} is not set. Set it: export {variable}=...",
        )
    return Realm(provider, settings, program, key)


@functools.lru_cache(maxsize=256)
def credentials_of(agent: Agent) -> tuple[str, ...]:
    """The variables that hold this agent's credential, whatever jumar.toml says by now."""
    defaults = [entry.credential for entry in ENTRIES if entry.key == agent.provider]
    named = types.from_text(agent.settings).get("api_key_env")
    return tuple(dict.fromkeys([*defaults, named] if named else defaults))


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
    kind = _adapter(_entry(key, f"{source}: ")).settings_type
    for name in table if isinstance(table, Mapping) else ():
        if name not in kind.__struct_fields__:
            raise bad(f"there is no setting {name!r}. {spelling.hint(name, kind.__struct_fields__)}")
    try:
        settings = msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise bad(f"{error}.") from None
    # Neither value is quoted back, since the likely mistake is a key pasted into it.
    if settings.api_key_env is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", settings.api_key_env):
        raise bad("`api_key_env` must be the name of an environment variable, not the key itself.")
    if settings.base_url is not None and not _is_plain_url(settings.base_url):
        raise bad("`base_url` must look like http://127.0.0.1:8080 or https://HOST/PATH, with no password or query.")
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
