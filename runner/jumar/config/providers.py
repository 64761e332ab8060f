"""The Providers that `--agent` and jumar.toml may name."""

from jumar_actors.providers.catalog import BY_KEY, PROGRAMS

PROVIDERS = tuple(BY_KEY)
PROGRAM_PROVIDERS = PROGRAMS
