"""What a command is for, as far as its text tells. These are guesses, and each says no when in doubt."""

import re

from jumar_actors.language.rules import databases
from jumar_schemas.channels.host_custody import Purpose
from jumar_schemas.snapshot import CallStep, Choice, Command, CommandStep, Workflow

_DOWNLOADS = re.compile(
    r"\b(curl|wget|download|gsutil|s3 (cp|sync)|git clone|(go|cargo) install)\b|\$\{?\w*(TOKEN|_KEY)"
)
_MAY_BUILD = re.compile(r"\b(make|build|compile|gen|generate|protoc|p?np[mx]|yarn|uv|pip)\b(?!/|\.(?!sh|py|m?js))")
_BUILDS_UNSEEN = re.compile(r"\bcargo build\b|\bpip3? install (?![^;&]*(-e|--editable)\b)([^;&]* )?['\"]?\.(?!\w)")
_ONLY_BUILDS = re.compile(
    r"((npm|pnpm|yarn|bun)( (ci|i|install|(run )?(build|compile|generate|codegen)))?|make( all| build)?)( -\S+)*"
    r"|((npx )?tsc|cmake (-[BS]|--build)|(cargo|go) build|uv sync|(\S+ -m |uv |\S+/)?pip3? install|cd)( [^\s;&|<>`$]+)*"
)
_INSTALLS = re.compile(r"\b(ci|i|install|sync|cargo|go)\b|\b(yarn|pnpm|bun)( -\S+)*$")


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({'|'.join(words.split())})(?![a-z])", re.IGNORECASE)


_TESTS = _words("(py|vi|c|unit|doc)?tests?(ing)? phpunit r?specs? smoke e2e jest mocha cypress playwright tox")
_CHECKS = _words("checks? verify validate")
_LINTS = _words("(es|py)?lint ruff flake8 mypy pyright typecheck tsc prettier black format fmt clippy compileall")
_SHIPS = _words("publish (?<!migrate.)deploy upload rsync scp (?<!db.)push")
_NAMED_AS_SHIPPING = _words("publish deploy upload push release ship")
_BUILDS = _words(
    "(re|pre)?build compile make bundle gen generate codegen configure pack package tsc cc gcc clang protoc javac "
    "gradlew? mvnw? cmake meson ninja webpack vite esbuild rollup babel"
)
_PREPARES = _words(
    "bootstrap install prepare setup init[a-z]* migrat[a-z]* seed load db schema sqlite3? assets dist lib bin"
)
_NO_BUILD = re.compile(r"\b(make|gradlew?|mvnw?)( -\S+)* (test|check)(?!\S)|\S*bin/|JUMAR_PACKAGE|package\.json")
"""These have such words by chance."""
_NAMED_AS_EARLIER = _words("before baseline golden expected snapshots? old orig original previous")
_WRITES_EARLIER = re.compile(rf"(>|-o|--out\S*|\b(cp|mv|tee)( \S+)*)[ =]*\S*{_NAMED_AS_EARLIER.pattern}", re.IGNORECASE)
_PLACE = re.compile(r"\w[\w./-]*[./_-][\w-]+/?(?<!\.sh)(?<!\.py)(?<!\.js)")


def purpose(step: CommandStep | CallStep) -> Purpose:
    if ships(step):
        without_folders = re.sub(r"\S*/", "", _named(step))
        # It builds for itself, or only sends commits.
        has_own = _BUILDS.search(without_folders) or re.search(r"\b(git|gh pr) ", without_folders)
        return "other" if has_own else "ship"
    is_judged = step.next is None or isinstance(step.next, Choice)
    return purpose_of_checks(_named(step)) if is_judged or _is_named_as_test(step) else "other"


def purpose_of_checks(text: str) -> Purpose:
    return "lint" if _LINTS.search(text) and not _TESTS.search(text) else "test"


def ships(step: CommandStep | CallStep) -> bool:
    """By its id first, which says the most."""
    if _TESTS.search(step.id) or _CHECKS.search(step.id):
        return False
    return bool(_NAMED_AS_SHIPPING.search(step.id) or (_SHIPS.search(text := _named(step)) and not _TESTS.search(text)))


def only_tests(step: CommandStep) -> bool:
    """What it builds on the way is not for later steps, once the files have changed."""
    return _is_named_as_test(step) and not ships(step) and (step.may_fail or not prepares(step))


def builds(step: CommandStep | CallStep) -> bool:
    """Whatever it leaves was made from the project's files."""
    return bool(_BUILDS.search(_NO_BUILD.sub("", _named(step))))


def prepares(step: CommandStep) -> bool:
    """It builds, installs or fills a database. It may do more than that, such as deploy."""
    return builds(step) or bool(_PREPARES.search(_NO_BUILD.sub("", _named(step))))


def may_run_again(step: CommandStep) -> bool:
    """Without the network and its secrets, and with its changes undone, it would do the same work."""
    return not (step.secrets or step.write or ships(step) or _NAMED_AS_EARLIER.search(step.id))


def may_have_network(step: CommandStep) -> bool:
    """Whether it is safe to run again with it. Even `make` and `npm run build` may upload something."""
    parts = (part.strip() for part in step.command.line.split("&&"))
    only_installs = only_builds(step) and all(_INSTALLS.search(part) or part.startswith("cd ") for part in parts)
    return only_installs or only_migrates(step) or (step.recovery == "restart" and prepares(step))


def makes_what_stays(command: Command, workflow: Workflow, step: str = "") -> bool:
    """It downloads, or notes how things were before the change, so that a test can compare."""
    named = f"{step} {(line := command.line)}"
    is_named_so = _NAMED_AS_EARLIER.search(named) and not (_BUILDS.search(named) or _PREPARES.search(named))
    is_download = _only_downloads(command) and not _BUILDS.search(step)
    return bool(is_download or is_named_so or _WRITES_EARLIER.search(line) or _is_compared(line, workflow))


def _is_compared(line: str, workflow: Workflow) -> bool:
    """Another command does the same work, and also reads the place where this one leaves its result."""
    start, _, last = line.strip().rpartition(" ")
    parts = (part.strip() for part in re.split("&&|;", start))
    work = next((part.rstrip(" >") for part in parts if not re.match(r"(mkdir|cd|rm) ", part)), "")
    if not (work and _PLACE.fullmatch(last)):
        return False
    own = [step.command for step in workflow.steps if isinstance(step, CommandStep)]
    others = (each.line for each in (*own, *(gate for step in workflow.steps for gate in step.gates)))
    return any(work in other and last in other and line not in other for other in others)


def _is_named_as_test(step: CommandStep | CallStep) -> bool:
    return bool(_TESTS.search(text := _named(step)) or _CHECKS.search(text) or "lint" in text)


def _only_downloads(command: Command) -> bool:
    """What it brings does not come from the project's files, and it may need a secret."""
    return bool(_DOWNLOADS.search(line := command.line)) and not _MAY_BUILD.search(line)


def setup_builds(command: Command) -> bool:
    return bool(_BUILDS.search(_NO_BUILD.sub("", command.line)))


def builds_unseen(command: Command) -> bool:
    """It puts what it makes of the project among packages or in a cache, where nobody looks for build output."""
    return bool(_BUILDS_UNSEEN.search(command.line))


def only_builds(step: CommandStep) -> bool:
    """It is a well-known install or build and nothing else."""
    if step.env or step.stdin or step.secrets or step.write or step.next is None or not stands_alone(step.command):
        return False
    return all(_ONLY_BUILDS.fullmatch(part.strip()) for part in step.command.line.split("&&"))


def only_migrates(step: CommandStep) -> bool:
    """It gives a database its schema and does nothing else."""
    line = step.command.line
    is_plain = databases.is_one_command(line) and not (step.secrets or step.write or ships(step))
    return is_plain and bool(databases.migrates(_named(step))) and not databases.resets(line)


def stands_alone(command: Command) -> bool:
    """It needs no value or file of its workflow."""
    return not re.search(r"\{[{%]|JUMAR_PACKAGE", command.line)


def _named(step: CommandStep | CallStep) -> str:
    return f"{step.id} {step.function if isinstance(step, CallStep) else step.command.line}"
