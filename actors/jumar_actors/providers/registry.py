"""Binds agents to the Providers of `catalog`, by exact key. An adapter is imported when it is first needed."""

import functools
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any

import msgspec
from msgspec.structs import replace

from jumar_actors.language import spelling, types
from jumar_actors.providers.adapter import Adapter, ProviderSettings
from jumar_actors.providers.catalog import BY_KEY, ENTRIES, ProviderEntry, entry_of
from jumar_actors.providers.credentials import Realm, missing_credential, realm_of, secret_variables, with_access
from jumar_actors.providers.settings import parse_settings
from jumar_actors.system.environment import is_secret_name
from jumar_schemas.activation import Agent
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Tool

IN_PROCESS = '{"in_process":true}'
"""The settings of an agent of the embedding program."""


class Providers:
    """The Providers as one jumar.toml sets them up. Only admission reads this; a Runner goes by what was frozen."""

    def __init__(self, settings: Mapping[str, Any], source: str, in_process: Sequence[str] = ()) -> None:
        self.in_process = in_process
        self.keys = (*(entry.key for entry in ENTRIES), *in_process)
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
        """A program's adapter, and its settings as admission would freeze them."""
        adapter = adapter_of(key)
        settings = self._settings.get(key) or adapter.settings_type()
        return adapter, with_access(adapter, settings, entry_of(key).credentials)

    def bind(self, provider: str, model: str) -> Agent:
        """Finds the program and its credential, but starts nothing. `readiness` asks the program itself."""
        if provider in self.in_process:
            return Agent(provider, model, IN_PROCESS)
        agent = Agent(provider, model, types.to_text(self.chosen(provider)[1]))
        return replace(agent, program=open_realm(agent).describe_program())

    def check_needs(
        self, agent: Agent, tools: tuple[Tool, ...], ask: bool, keep: bool, cost: bool, mcp: bool = False
    ) -> None:
        if not (entry := entry_of(agent.provider)).asks_model:
            return
        lacks, resumes = list[str](), False
        for_mcp: str | None = "remove `mcp`"
        if entry.starts_program:
            adapter, settings = frozen_setup(agent)
            offered, resumes, for_mcp = adapter.tools(settings), adapter.resumes(settings), adapter.mcp_advice(settings)
            lacks += (f"has no tool {tool!r} (take it out of `tools`)" for tool in tools if tool not in offered)
            if agent.effort and not adapter.takes_effort(settings):
                lacks.append("cannot be told an effort (remove `effort`)")
            if cost and not adapter.reports_cost(settings):
                lacks.append("does not report cost (give the budget in `tokens`, not `cost`)")
        if ask and not resumes:
            lacks.append("cannot ask questions (remove `ask`)")
        if keep and not resumes:
            lacks.append("cannot go on in a session (remove `session: keep`)")
        if mcp and for_mcp:
            lacks.append(f"cannot use MCP servers ({for_mcp})")
        if lacks:
            why = f"The Provider {agent.provider} {', and '.join(lacks)}. Or bind another agent."
            raise Refused("provider_unsupported", why)


def open_realm(agent: Agent) -> Realm:
    """Find an agent's program and credential, by its frozen settings alone."""
    adapter, settings = frozen_setup(agent)
    program = adapter.locate(settings, agent.program.path if agent.program else None)
    if fault := missing_credential(adapter, settings):
        raise fault.refusal(agent.provider)
    return realm_of(adapter, settings, program)


@functools.lru_cache(maxsize=256)
def credentials_of(agent: Agent) -> tuple[str, ...]:
    """The variables that hold this agent's credentials, whatever jumar.toml says by now."""
    entry = entry_of(agent.provider)
    own = secret_variables(*frozen_setup(agent)) if entry.starts_program else ()
    return tuple(dict.fromkeys((*entry.credentials, *own)))


def with_default_model(agent: Agent, model: str) -> Agent:
    settings = frozen_setup(agent)[1]
    settings = replace(settings, admitted=replace(settings.admitted, default_model=True))
    return replace(agent, model=model, settings=types.to_text(settings))


def was_default(agent: Agent) -> bool:
    return entry_of(agent.provider).starts_program and frozen_setup(agent)[1].admitted.default_model


def frozen_setup(agent: Agent) -> tuple[Adapter, ProviderSettings]:
    adapter = adapter_of(agent.provider)
    return adapter, msgspec.json.decode(agent.settings, type=adapter.settings_type)


def own_entry(key: str, where: str = "") -> ProviderEntry:
    if key not in BY_KEY:
        raise Refused("unknown_provider", f"{where}There is no Provider {key!r}. {spelling.hint(key, BY_KEY)}")
    return BY_KEY[key]


def load(entry: ProviderEntry) -> Any:
    return resolve_name(f"{__package__}.{entry.target}")


@functools.cache
def adapter_of(key: str) -> Adapter:
    adapter: Adapter = load(own_entry(key))()
    return adapter


def _parse(key: str, table: Any, source: str) -> ProviderSettings:
    if not (entry := own_entry(key, f"{source}: ")).starts_program:
        why = f"{source}: [providers.{key}]: this Provider has no settings. Remove the table."
        raise Refused("invalid_config", why)
    return parse_settings(key, adapter_of(key), entry.credentials, table, source)
