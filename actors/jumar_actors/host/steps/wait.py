"""The steps that run nothing of their own: a Workflow Wait, and a terminal."""

from pathlib import Path

from jumar_actors.host.steps import drafts
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.site import AttemptContext, StepContext
from jumar_actors.language import templates, types
from jumar_actors.language.rules import artifacts
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import Commit, Requested
from jumar_schemas.snapshot import WaitStep


async def run_wait(site: StepContext, step: WaitStep) -> Commit:
    run = site.run
    with rendering("The text of the wait"):
        prompt = await templates.without_blocking(
            templates.render, step.prompt, await run.context(site.frame, [step.prompt])
        )
    root = None
    if any(artifact.path is None for artifact in site.frame.graph.workflow.artifacts):
        root = Path((await run.worktree.grant(site.key, ())).authority.root)
        if not run.log.find(Requested, site.key):
            await drafts.lay_out(site, root)
    answer = await run.people.ask(site.key, "wait", step.id, prompt.strip(), types.from_text(step.result), step.timeout)
    if answer.expired:
        raise AttemptFailed("expired", "expired", "it was not answered in time")
    if why := types.problem(step.result, answer.value):
        raise AttemptFailed("failure", "invalid_result", f"the answer is not of the declared type: {why}")
    edits = await drafts.edited(site, root) if root else {}
    aside = {name: text for name, text in edits.items() if name not in dict(step.produces)}
    return await _propose(site, Draft(answer.value, artifacts=artifacts.reopened(site.frame, aside)))


async def run_end(site: StepContext) -> Commit:
    return await _propose(site, Draft({}))


async def _propose(site: StepContext, draft: Draft) -> Commit:
    async def work(_: AttemptContext) -> Draft:
        return draft

    return await run_attempts(site, work, checked=False)
