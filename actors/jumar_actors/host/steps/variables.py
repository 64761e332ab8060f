"""The variables that a step's programs get, and the file by which `setup` adds to them."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from jumar_actors.host.run import Run
from jumar_actors.language import templates
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_actors.system.secret_values import secrets_of
from jumar_schemas.workspace import STEP_COMMITTER

MAX_ARGUMENT = 128 * 1024 - 1
"""Linux's limit on one argument or variable."""
MAX_EXPORTED = 1 << 20


async def of_workspace(run: Run, frame: Frame, *, leads_there: bool = True) -> dict[str, str]:
    """An inner workflow's variables override an outer one's, and in each, `$JUMAR_ENV` overrides `env`.

    Without `leads_there`, it leaves out those that may lead to the workspace's programs.
    """
    declared: dict[str, str] = {}
    if (workspace := run.plan.manifest.workspace) and workspace.in_place:
        declared["GIT_COMMITTER_NAME"] = STEP_COMMITTER
    ports: dict[str, int] = {}
    for level in run.surroundings.levels(frame):
        if env := level.frame.graph.workflow.env:
            context = await run.context(level.frame, [text for _, text in env])
            with rendering("A value of env"):
                declared |= await templates.without_blocking(templates.render_each, env, context)
            check_passable(f"{name}={value}" for name, value in declared.items())
        ports |= level.ports
        declared |= run.surroundings.exported(level, ports) if leads_there else {}
        declared |= {name: str(port) for name, port in level.ports.items()}
    return await run.surroundings.redirected(declared) if leads_there else declared


async def of_program(
    run: Run, frame: Frame, step: str, root: Path, own: dict[str, str], secrets: Collection[str] = ()
) -> dict[str, str]:
    """The whole environment of a command, a Gate or a service. Of what is withheld, it gets only its `secrets`."""
    await run.environment.refresh()
    run.environment.read_files()
    given = {"JUMAR_DELIVERY": run.delivery, "JUMAR_STEP": step, "JUMAR_PACKAGE": str(await run.package(frame))}
    withheld = {name for level in run.surroundings.levels(frame) for name in level.frame.graph.workflow.withhold}
    # An agent can leave a program in node_modules/.bin, and that must not be the `gh` which gets the token.
    workspace = await of_workspace(run, frame, leads_there=withheld.isdisjoint(secrets))
    shell = run.environment.for_child()
    whole = shell | workspace | own | given | {"PWD": str(root)}
    if not (denied := withheld.difference(secrets)):
        return whole
    values = [value for name in denied for value in secrets_of(name, shell.get(name, ""), is_declared=True)]
    return {
        name: value
        for name, value in whole.items()
        if name in secrets or not (name in denied or any(secret in value for secret in values))
    }


def check_passable(texts: Iterable[str]) -> None:
    if any("\0" in text or len(text.encode()) > MAX_ARGUMENT for text in texts):
        why = "an argument or variable holds a NUL or is over 128 KiB. Pass that value through stdin"
        raise AttemptFailed("failure", "invalid_argument", why)


def read_exported(file: Path) -> dict[str, str]:
    """Blocking. A line is never quoted in an error, since it may hold a secret."""
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_EXPORTED + 1)
        if len(data) > MAX_EXPORTED:
            raise _unreadable("it is over 1 MiB")
        lines = re.split(r"\r\n?|\n", data.decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (UnicodeDecodeError, IsADirectoryError):
        raise _unreadable("it is not UTF-8 text") from None
    exported = {}
    for number, line in enumerate(lines, 1):
        if pair := re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", line):
            check_passable([line])
            exported[pair[1]] = pair[2]
        elif line.strip() and not line.startswith("#"):
            raise _unreadable(f"line {number} is not NAME=VALUE")
    return exported


def _unreadable(why: str) -> AttemptFailed:
    advice = 'Write each variable on one line, as in: echo "NAME=$value" >> "$JUMAR_ENV"'
    return AttemptFailed("failure", "invalid_argument", f"$JUMAR_ENV cannot be read: {why}. {advice}")
