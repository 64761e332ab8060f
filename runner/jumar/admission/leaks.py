"""Refuses a package, inputs or labels that hold a secret from the environment, since all three are stored."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from jumar.admission.mcp_servers import secret_variables
from jumar.admission.orders import Order
from jumar.admission.workspace import git_in
from jumar_actors.kernel import signing
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Workspace
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import CommandStep, Definition, Snapshot

_WORKFLOW = re.compile(rb"\A(?=.*\bformat\W?: *\d)(?=.*\bsteps\W?:)", re.DOTALL)
"""A workflow's own file is not among its resources."""


def declared_secrets(definition: Definition) -> tuple[str, ...]:
    """The variables that any `secrets` or `withhold` names, and the tokens of MCP servers."""
    named = [name for workflow in definition.workflows for role in workflow.roles for name in role.secrets]
    named += (name for workflow in definition.workflows for name in workflow.withhold)
    steps = (step for workflow in definition.workflows for step in workflow.steps)
    named += (name for step in steps if isinstance(step, CommandStep) for name in step.secrets)
    return tuple(sorted({*(name for name in named if "/" not in name), *secret_variables(definition)}))


async def find_leaks(
    order: Order, inputs: Mapping[str, Any], environment: Environment, workspace: Workspace | None
) -> list[Refused]:
    if not environment.secrets():
        return []
    names, snapshot, refusals = environment.secret_names(), order.workflow, []
    files = {file.digest: file.path for workflow in snapshot.definition.workflows for file in workflow.files}
    in_package = "Take it out, and have the step read the variable when it runs."
    places = [
        ("invalid_input", "An input", "inputs are stored. Take it out.", _encoded(inputs)),
        ("invalid_argument", "A label", "labels are stored. Take it out.", _encoded(dict(order.labels))),
        ("invalid_package", "The package", f"packages are stored. {in_package}", _encoded(snapshot.definition)),
        *(
            ("invalid_package", f"The package's file {files[digest]}", f"packages are stored. {in_package}", data)
            for digest, data in snapshot.contents
            if digest in files
        ),
    ]
    for code, place, advice, data in places:
        for secret, name in names.items():
            if not any(form in data for form in _forms(secret)):
                continue
            if environment.is_credential(name):
                refusals.append(Refused(code, f"{place} holds a Provider's key ({name}), and {advice}"))
            elif workspace is None or not await in_git_thread(_is_public, secret, workspace, snapshot):
                refusals.append(Refused(code, f"{place} holds the secret in {name}, and {advice}"))
    return refusals


def _encoded(value: object) -> bytes:
    return msgspec.json.encode(value)


def _forms(secret: str) -> Iterator[bytes]:
    yield (plain := os.fsencode(secret))
    yield _encoded(plain.decode(errors="replace"))[1:-1]


def _is_public(secret: str, workspace: Workspace, snapshot: Snapshot) -> bool:
    """Whether the base commit has it outside the package, as it may have a test's password."""
    if "\n" in secret:
        return False
    git, own = git_in(workspace.repo), {resource.digest for resource in snapshot.definition.resources}
    search = ("grep", "--files-with-matches", "--no-color", "-z", "--fixed-strings", "-f", "-", workspace.base)
    files = git.finish(search, os.fsencode(secret))[1].split(b"\0")[:-1]
    contents = (git.run("cat-file", "blob", os.fsdecode(file)) for file in files)
    return any(signing.digest(data) not in own and not _WORKFLOW.match(data) for data in contents)
