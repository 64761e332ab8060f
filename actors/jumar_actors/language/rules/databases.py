"""Which commands migrate a database, and which services are one. These are guesses from their texts."""

import re

from jumar_schemas.channels.host_custody import Migrates
from jumar_schemas.snapshot import Service

_APPLIES_MIGRATIONS = re.compile(
    r"\b(alembic( \S+){0,2}|flask db) upgrade\b|\bprisma (migrate|db push)\b|\bdrizzle-kit (migrate|push)\b"
    r"|\b(manage\.py|django-admin|knex|flyway|sqlx|artisan|make|just|p?npm( run)?|yarn) migrate\b"
    r"|\b(db:(migrate|prepare|push)|ecto\.migrate|migration:run|migration run|(dbmate|goose)( \S+)* up)\b"
)
_LOADS_SCHEMA = re.compile(
    r"\b(psql|mysql|mariadb)\b[^;&|]*\.sql\b|\.sql *\| *(psql|mysql|mariadb)\b|\bdb:s(etup|chema:load)"
)
_RESETS = re.compile(
    r"\b(dropdb|drop (database|schema)|downgrade base|migrate (reset|\w+ zero)|force-reset)\b|:(reset|drop|fresh)\b",
    re.IGNORECASE,
)
_STORES_DATA = re.compile(
    r"(?<![\w-])(postgres(ql)?|pg_ctl|mysqld?|mariadbd?|(redis|valkey|rabbitmq)(-server)?|mongo(d|db)?|memcached"
    r"|kafka|elasticsearch|minio|localstack)(?![\w./-]|://)"
)
_LIVE = re.compile(r"(?<![a-z])(prod|production|staging|live)(?![a-z])", re.IGNORECASE)


def migrates(line: str) -> Migrates | None:
    """How it migrates a database that tests may use."""
    if _LIVE.search(line):
        return None
    if _LOADS_SCHEMA.search(line) or resets(line):
        return "everything"
    return "what is new" if _APPLIES_MIGRATIONS.search(line) else None


def resets(line: str) -> bool:
    return bool(_RESETS.search(line))


def is_one_command(line: str) -> bool:
    return not re.search(r"[;&|`\n]|\$\(", re.sub(r"^cd \S+ *&&", "", line.strip()))


def runs_project(service: Service) -> bool:
    """Whether it must restart when the files change. A database would only lose its data."""
    return not stores_data(service) if service.restart is None else service.restart


def stores_data(service: Service) -> bool:
    server = re.split("&&|;", service.run.line)[-1]  # a migration or a wait may come first
    return service.name in ("db", "database") or bool(_STORES_DATA.search(f"{service.name} {server}"))
