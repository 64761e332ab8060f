"""A Workflow Wait: its result is a person's answer."""

from pathlib import Path

from jumar_actors.host.steps import artifact_files
from jumar_actors.host.steps.context import StepContext
from jumar_actors.language import templates, types
from jumar_actors.language.rules import artifacts
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import Requested
from jumar_schemas.snapshot import WaitStep


async def ask(visit: StepContext, step: WaitStep) -> Draft:
    """Raises `Suspended` until there is an answer."""
    run, schema = visit.run, types.from_text(step.result)
    context = await run.context(visit.frame, [step.prompt])
    with rendering("The text of the wait"):
        prompt = await templates.without_blocking(templates.render, step.prompt, context)
    root = None
    if any(artifact.path is None for artifact in visit.frame.graph.workflow.artifacts):
        root = Path((await run.worktree.grant(visit.key, ())).authority.root)
        if not run.log.find(Requested, visit.key):
            await artifact_files.lay_out(visit, root)
    answer = await run.requests.ask(visit.key, "wait", step.id, prompt.strip(), schema, step.timeout)
    if answer.expired:
        raise AttemptFailed("expired", "expired", "it was not answered in time")
    if why := types.problem(step.result, answer.value):
        raise AttemptFailed("failure", "invalid_result", f"the answer is not of the declared type: {why}")
    edits = await artifact_files.edited(visit, root) if root else {}
    not_produced = {name: text for name, text in edits.items() if name not in dict(step.produces)}
    try:
        return Draft(answer.value, artifacts=artifacts.reopened(visit.frame, not_produced))
    except AttemptFailed as failed:
        raise AttemptFailed("failure", failed.error.code, failed.error.message) from None  # a wait has no second try
