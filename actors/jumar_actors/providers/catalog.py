"""The one list of Providers. It imports none of them, so that reading it is quick enough for a shell's Tab."""

from typing import NamedTuple


class ProviderEntry(NamedTuple):
    key: str
    target: str
    """`module:Class` in this package: an `Adapter` for an agent's program, else an `AgentProvider`."""
    vendor: str | None = None
    """Its `gen_ai.provider.name`, if that is not the key."""
    prefixes: tuple[str, ...] = ()
    """Of the variables that steer its program. No agent inherits them, and no workflow sets them."""
    credentials: tuple[str, ...] = ()
    """The variables in which its program looks for a key. No command and no other agent gets them."""
    starts_program: bool = True
    """It has settings in jumar.toml and a row in `doctor`, and its turns get the workspace's variables."""
    asks_model: bool = True
    """Its turns are paid for: they count against `max_agents`, share pauses, and back off after a failure."""


_CLAUDE_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_CODEX_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY")
_COPILOT_KEYS = ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY")
ENTRIES = (  # In the order in which `init` tries them.
    ProviderEntry("dsh", "dsh.provider:Dsh", "deepseek", ("DSH_", "DEEPSEEK_"), ("DEEPSEEK_API_KEY",)),
    ProviderEntry("codex", "codex.provider:Codex", "openai", ("OPENAI_", "CODEX_"), _CODEX_KEYS),
    ProviderEntry("claude", "claude.provider:Claude", "anthropic", ("ANTHROPIC_", "CLAUDE"), _CLAUDE_KEYS),
    ProviderEntry("copilot", "copilot.provider:Copilot", None, ("COPILOT_",), _COPILOT_KEYS),
    ProviderEntry("acp", "acp.provider:Acp"),
    ProviderEntry("script", "script:ScriptProvider", starts_program=False, asks_model=False),
)
BY_KEY = {entry.key: entry for entry in ENTRIES}
PROGRAMS = tuple(entry.key for entry in ENTRIES if entry.starts_program)
PREFIXES = tuple(prefix for entry in ENTRIES for prefix in entry.prefixes)


def entry_of(key: str) -> ProviderEntry:
    """For a key that admission has bound. Any but Jumar's own is an agent of the embedding program."""
    return BY_KEY.get(key) or ProviderEntry(key, "in_process:InProcessProvider", starts_program=False)
