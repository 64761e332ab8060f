"""Refuses at the start what a later step could not do here, so that no agent is paid for it first."""

import re
from collections.abc import Container
from pathlib import Path

from jumar.admission.workspace import git_in
from jumar_actors.kernel.threads import in_git_thread
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Definition, MergeStep
from jumar_schemas.wording import option

_MERGE_TREE_SINCE = (2, 38)


async def check_repository(definition: Definition, root: Path | None, scripted: Container[str]) -> None:
    """Raises `Refused`. A script's reply stands in for the steps in `scripted`."""
    steps = [step for workflow in definition.workflows for step in workflow.steps]
    merge = next((step.id for step in steps if isinstance(step, MergeStep) and step.id not in scripted), None)
    isolated = next((step.id for step in steps if step.isolate), None)
    if root is None and (isolated or merge):
        what = f"{isolated} has isolate: true" if isolated else f"{merge} is a merge"
        why = f"The step {what}, which needs a repository. Name one with {option('--repo')}."
        raise Refused("not_a_repository", why)
    if root and merge:
        said = await in_git_thread(git_in(root).line, "version")
        if tuple(map(int, re.findall(r"\d+", said)[:2])) < _MERGE_TREE_SINCE:
            why = (
                f"The step {merge} is a merge, which needs git 2.38 or later, and this is {said}. Install a newer git."
            )
            raise Refused("unsupported_repository", why)
