"""A `merge` step. Custody opens the merge as a savepoint, and the step's own save commits it if it is clean."""

from functools import partial

from jumar_actors.host.steps.agent import scripted_reply
from jumar_actors.host.steps.context import AttemptContext, StepContext, StepWork
from jumar_actors.kernel.tasks import committing
from jumar_actors.language import templates
from jumar_actors.language.rules import merges
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_custody import MergeIn, MergeSource, ResolveRef, Violation
from jumar_schemas.facts import SavepointSet
from jumar_schemas.snapshot import MergeStep


async def prepare(visit: StepContext, step: MergeStep) -> StepWork:
    if script := dict(visit.run.plan.manifest.stand_ins).get(step.id):
        return StepWork(partial(_reply, step, script))
    return StepWork(partial(_propose, step, await _choose(visit, step)))


async def _reply(step: MergeStep, script: Agent, attempt: AttemptContext) -> Draft:
    result = await scripted_reply(attempt, step, script, f"merge {step.taken}", step.result)
    return Draft(result, skips_gates=not result["clean"])


async def _choose(visit: StepContext, step: MergeStep) -> list[MergeSource]:
    """Before any attempt, so that a wrong choice has no effect."""
    run, frame = visit.run, visit.frame
    context = await run.context(frame, [step.ref or (templates.as_template(step.select) if step.select else "")])
    if step.ref is None:
        path = [commit.step for commit in run.log.commits[frame.key] if not commit.event]
        return await templates.without_blocking(merges.sources, frame, step, context, path)
    with rendering("The ref to merge"):
        ref = (await templates.without_blocking(templates.render, step.ref, context)).strip()
    if not ref or not ref.isprintable() or len(ref) > 1000:
        raise AttemptFailed("failure", "invalid_selection", f"{step.ref} gives {ref[:200]!r}, which is not a ref")
    with committing():
        found = await run.parts.workspaces.call(
            ResolveRef(run.delivery, run.plan.manifest, visit.key, ref, run.worktree.savepoint)
        )
    if isinstance(found, Violation):
        raise AttemptFailed("failure", "invalid_selection", found.why)
    return [found]


async def _propose(step: MergeStep, sources: list[MergeSource], attempt: AttemptContext) -> Draft:
    run, key = attempt.visit.run, f"{attempt.key}/merged"
    if not run.log.find(SavepointSet, key):
        if attempt.is_resumed and not await run.worktree.has_saved(attempt.key):
            raise AttemptFailed("restart", "restarted", "it was interrupted, and starts again from the last savepoint")
        named = ", ".join(f"{each.name} at {each.commit[:12]}" for each in sources[:5]) or "nothing"
        run.emit("activity", step.id, f"merges {named}{' and more' if sources[5:] else ''}", attempt.key)
        order = MergeIn(run.delivery, run.plan.manifest, attempt.capability, tuple(sources), not step.commit)
        with committing():
            merged = await run.parts.workspaces.call(order)
        if isinstance(merged, Violation):
            raise AttemptFailed("failure", "out_of_scope", merged.why)
        taken = tuple((each.name, each.commit) for each in sources)
        await run.log.add(SavepointSet(key, merged.savepoint, merged=taken))
    attempt.capability = await run.worktree.grant(f"{attempt.key}/gates", ())
    conflicts = [path.decode(errors="backslashreplace") for path in run.worktree.conflicts]
    return Draft({"clean": not conflicts, "conflicts": conflicts}, skips_gates=bool(conflicts))
