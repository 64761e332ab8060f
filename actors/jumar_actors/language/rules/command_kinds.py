"""What a command is for, as far as its text tells. These are guesses, and each says no when in doubt."""

import re
import shlex

from jumar_schemas.snapshot import Command, CommandStep, Service

_DOWNLOADS = re.compile(
    r"\b(curl|wget|download|gsutil|s3 (cp|sync)|git clone|(go|cargo) install)\b|\$\{?\w*(TOKEN|_KEY)"
)
_MAY_BUILD = re.compile(r"\b(make|build|compile|gen|generate|protoc|p?np[mx]|yarn|uv|pip)\b(?![/.])")
_BUILDS_UNSEEN = re.compile(r"\bcargo build\b|\bpip3? install (?![^;&]*(-e|--editable)\b)([^;&]* )?['\"]?\.(?!\w)")
_ONLY_BUILDS = re.compile(
    r"((npm|pnpm|yarn|bun)( (ci|i|install|(run )?(build|compile|generate|codegen)))?|make( all| build)?)( -\S+)*"
    r"|((npx )?tsc|cmake (-[BS]|--build)|(cargo|go) build|uv sync|(\S+ -m |uv |\S+/)?pip3? install|cd)( [^\s;&|<>`$]+)*"
)
_STORES_DATA = re.compile(
    r"(?<![\w-])(postgres(ql)?|pg_ctl|mysqld?|mariadbd?|(redis|valkey|rabbitmq)(-server)?|mongo(d|db)?|memcached"
    r"|kafka|elasticsearch|minio|localstack)(?![\w./-]|://)"
)


def only_downloads(command: Command) -> bool:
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


def stands_alone(command: Command) -> bool:
    """It needs no value or file of its workflow."""
    return not re.search(r"\{[{%]|JUMAR_PACKAGE", _line(command))


def runs_project(service: Service) -> bool:
    """Whether it must restart when the files change. A database would only lose its data."""
    if service.restart is not None:
        return service.restart
    server = re.split("&&|;", _line(service.run))[-1]  # a migration or a wait may come first
    return not (service.name in ("db", "database") or _STORES_DATA.search(f"{service.name} {server}"))


def _line(command: Command) -> str:
    return command.shell or shlex.join(command.argv)
