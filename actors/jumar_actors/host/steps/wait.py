"""The steps that run nothing of their own: a Workflow Wait, and a terminal."""

from pathlib import Path

from jumar_actors.host.steps import artifact_files
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language import templates, types
from jumar_actors.language.rules import artifacts
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import Commit, Requested
from jumar_schemas.snapshot import WaitStep


async def run_wait(visit: StepContext, step: WaitStep) -> Commit:
    run = visit.run
    with rendering("The text of the wait"):
        prompt = await templates.without_blocking(
            templates.render, step.prompt, await run.context(visit.frame, [step.prompt])
        )
    root = None
    if any(artifact.path is None for artifact in visit.frame.graph.workflow.artifacts):
        root = Path((await run.worktree.grant(visit.key, ())).authority.root)
        if not run.log.find(Requested, visit.key):
            await artifact_files.lay_out(visit, root)
    answer = await run.requests.ask(
        visit.key, "wait", step.id, prompt.strip(), types.from_text(step.result), step.timeout
    )
    if answer.expired:
        raise AttemptFailed("expired", "expired", "it was not answered in time")
    if why := types.problem(step.result, answer.value):
        raise AttemptFailed("failure", "invalid_result", f"the answer is not of the declared type: {why}")
    edits = await artifact_files.edited(visit, root) if root else {}
    aside = {name: text for name, text in edits.items() if name not in dict(step.produces)}
    return await _propose(visit, Draft(answer.value, artifacts=artifacts.reopened(visit.frame, aside)))


async def run_end(visit: StepContext) -> Commit:
    return await _propose(visit, Draft({}))


async def _propose(visit: StepContext, draft: Draft) -> Commit:
    async def work(_: AttemptContext) -> Draft:
        return draft

    return await run_attempts(visit, work, checked=False)
