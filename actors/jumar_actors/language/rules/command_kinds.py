"""What a command is for, as far as its text tells. These are guesses, and each says no when in doubt."""

import re
import shlex

from jumar_schemas.channels.host_custody import Migrates, Purpose
from jumar_schemas.snapshot import CallStep, Choice, Command, CommandStep, Service

_DOWNLOADS = re.compile(
    r"\b(curl|wget|download|gsutil|s3 (cp|sync)|git clone|(go|cargo) install)\b|\$\{?\w*(TOKEN|_KEY)"
)
_MAY_BUILD = re.compile(r"\b(make|build|compile|gen|generate|protoc|p?np[mx]|yarn|uv|pip)\b(?![/.])")
_BUILDS_UNSEEN = re.compile(r"\bcargo build\b|\bpip3? install (?![^;&]*(-e|--editable)\b)([^;&]* )?['\"]?\.(?!\w)")
_ONLY_BUILDS = re.compile(
    r"((npm|pnpm|yarn|bun)( (ci|i|install|(run )?(build|compile|generate|codegen)))?|make( all| build)?)( -\S+)*"
    r"|((npx )?tsc|cmake (-[BS]|--build)|(cargo|go) build|uv sync|(\S+ -m |uv |\S+/)?pip3? install|cd)( [^\s;&|<>`$]+)*"
)
_APPLIES_MIGRATIONS = re.compile(
    r"\b(alembic( \S+){0,2}|flask db) upgrade\b|\bprisma (migrate|db push)\b|\bdrizzle-kit (migrate|push)\b"
    r"|\b(manage\.py|django-admin|knex|flyway|sqlx|artisan|make|just|p?npm( run)?|yarn) migrate\b"
    r"|\b(db:(migrate|prepare|push)|ecto\.migrate|migration:run|migration run|(dbmate|goose)( \S+)* up)\b"
)
_LOADS_SCHEMA = re.compile(
    r"\b(psql|mysql|mariadb)\b[^;&|]*\.sql\b|\.sql *\| *(psql|mysql|mariadb)\b|\bdb:s(etup|chema:load)"
)
_STORES_DATA = re.compile(
    r"(?<![\w-])(postgres(ql)?|pg_ctl|mysqld?|mariadbd?|(redis|valkey|rabbitmq)(-server)?|mongo(d|db)?|memcached"
    r"|kafka|elasticsearch|minio|localstack)(?![\w./-]|://)"
)


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words.split())})(?![a-z])", re.IGNORECASE)


_TESTS = _words(
    "(py|vi|c|unit|doc)?tests?(ing)? phpunit r?specs? checks? verify validate lint smoke e2e "
    "jest mocha cypress playwright tox"
)
_SHIPS = _words("publish (?<!migrate.)deploy upload rsync scp (?<!db.)push")
_NAMED_AS_SHIPPING = _words("publish deploy upload push release ship pack package archive")
_BUILDS = _words(
    "(re|pre)?build compile make bundle gen generate codegen configure bootstrap install prepare setup init[a-z]* "
    "migrat[a-z]* seed load db schema sqlite3? assets dist lib bin tsc cc gcc clang protoc javac gradlew? mvnw? cmake "
    "meson ninja webpack vite esbuild rollup babel"
)
_MAKE_TEST = re.compile(r"\b(make|gradlew?|mvnw?)( -\S+)* (test|check)(?!\S)|\S*bin/")
_NAMED_AS_EARLIER = _words("before baseline golden expected snapshots? old orig original previous")
_WRITES_EARLIER = re.compile(rf"(>|-o|--out\S*|\b(cp|mv|tee)( \S+)*)[ =]*\S*{_NAMED_AS_EARLIER.pattern}", re.IGNORECASE)


def purpose(step: CommandStep | CallStep) -> Purpose:
    """By its id first, which says the most."""
    text = step.function if isinstance(step, CallStep) else _line(step.command)
    if _TESTS.search(step.id):
        return "test"
    if _NAMED_AS_SHIPPING.search(step.id) or (_SHIPS.search(text) and not _TESTS.search(text)):
        return "ship"
    is_judged = step.next is None or isinstance(step.next, Choice)
    return "test" if is_judged or _TESTS.search(text) else "other"


def only_tests(step: CommandStep) -> bool:
    """What it builds on the way is not for later tests."""
    return step.may_fail or (purpose(step) == "test" and not _BUILDS.search(_MAKE_TEST.sub("", _named(step))))


def seems_to_build(step: CommandStep) -> bool:
    """It may do more than that, such as deploy."""
    return not (step.secrets or step.write or purpose(step) == "ship") and bool(_BUILDS.search(_named(step)))


def makes_what_stays(command: Command, step: str = "") -> bool:
    """It downloads, or notes how things were before the change, so that a test can compare."""
    named = f"{step} {(line := _line(command))}"
    is_for_comparing = _NAMED_AS_EARLIER.search(named) and not _BUILDS.search(named)
    return _only_downloads(command) or bool(is_for_comparing or _WRITES_EARLIER.search(line))


def migrates(line: str) -> Migrates | None:
    if _LOADS_SCHEMA.search(line):
        return "everything"
    return "what is new" if _APPLIES_MIGRATIONS.search(line) else None


def _only_downloads(command: Command) -> bool:
    """What it brings does not come from the project's files, and it may need a secret."""
    return bool(_DOWNLOADS.search(line := _line(command))) and not _MAY_BUILD.search(line)


def builds_unseen(command: Command) -> bool:
    """It puts what it makes of the project among packages or in a cache, where nobody looks for build output."""
    return bool(_BUILDS_UNSEEN.search(_line(command)))


def only_builds(step: CommandStep) -> bool:
    """It is a well-known install or build and nothing else, so it is safe to run again."""
    if step.env or step.stdin or step.secrets or step.write or step.next is None or not stands_alone(step.command):
        return False
    return all(_ONLY_BUILDS.fullmatch(part.strip()) for part in _line(step.command).split("&&"))


def only_migrates(step: CommandStep) -> bool:
    """It applies what is new and does nothing else, so it is safe to run again."""
    last = re.sub(r"^cd \S+ *&&", "", _line(step.command).strip())
    is_plain = not (step.secrets or step.write or re.search(r"[;&|`\n]|\$\(|prod", f"{step.id} {last}"))
    return is_plain and migrates(last) == "what is new" and purpose(step) != "ship"


def stands_alone(command: Command) -> bool:
    """It needs no value or file of its workflow."""
    return not re.search(r"\{[{%]|JUMAR_PACKAGE", _line(command))


def runs_project(service: Service) -> bool:
    """Whether it must restart when the files change. A database would only lose its data."""
    if service.restart is not None:
        return service.restart
    server = re.split("&&|;", _line(service.run))[-1]  # a migration or a wait may come first
    return not (service.name in ("db", "database") or _STORES_DATA.search(f"{service.name} {server}"))


def _named(step: CommandStep) -> str:
    return f"{step.id} {_line(step.command)}"


def _line(command: Command) -> str:
    return command.shell or shlex.join(command.argv)
