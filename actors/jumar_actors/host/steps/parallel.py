"""A parallel step: branches that see none of each other's results, and commit together."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace

from jumar_actors.host.steps import isolation, shared_files
from jumar_actors.host.steps.barrier import run_together
from jumar_actors.host.steps.context import AttemptContext, StepContext, StepWork
from jumar_actors.kernel import clock
from jumar_actors.language import templates
from jumar_actors.language.rules import selection
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.facts import Commit, Finished
from jumar_schemas.snapshot import CommandStep, ParallelStep, Step
from jumar_schemas.workspace import Changes


async def prepare(
    visit: StepContext, step: ParallelStep, run_step: Callable[[StepContext], Awaitable[Commit]]
) -> StepWork:
    run, frame = visit.run, visit.frame
    context = await run.context(frame, [templates.as_template(step.select)] if step.select else [])
    selected = await templates.without_blocking(selection.branches, frame, step, context)
    branches = [frame.graph.steps[branch] for branch in selected]

    changes: Changes = dict.fromkeys(step.branches) if step.isolate else {}

    async def run_isolated(branch: StepContext) -> Commit:
        ended = await isolation.run(branch, branch.key, lambda own: run_step(replace(branch, run=own, shared=False)))
        changes[branch.step.id] = ended.change
        assert ended.commit
        return ended.commit

    async def run_branch(attempt: AttemptContext, branch: Step) -> Commit | None:
        inner = StepContext(run, frame, branch, address.branch(attempt.key, branch.id), True, attempt.rejection)
        started = clock.now()
        try:
            commit = await (run_isolated if step.isolate else run_step)(inner)
        except AttemptFailed as failed:
            await _report_once(inner, started, failed)
            if branch.required or failed.error.code == "budget_exhausted":
                why = f"branch {branch.id}: {failed.error.message}"
                raise AttemptFailed(failed.then, failed.error.code, why) from None
            return None
        await _report_once(inner, started, commit)
        return commit

    async def run_alone(attempt: AttemptContext, branch: Step) -> Commit | None:
        commit = await run_branch(attempt, branch)
        await shared_files.check_files(attempt)  # so that no branch reads another's forbidden edit
        return commit

    takes_turns = step.max_concurrency == 1 and run.worktree.exists and not (visit.shared or step.isolate)

    async def propose(attempt: AttemptContext) -> Draft:
        pieces = [functools.partial(run_alone if takes_turns else run_branch, attempt, branch) for branch in branches]
        if step.isolate:
            isolation.begin(visit)
        ends = await run_together(pieces, step.max_concurrency, run, hold_places=step.isolate)
        if step.isolate:
            await isolation.close_all(visit, attempt.key)
        commits = [commit for commit in ends if commit]
        passed = selection.joined(step.join, [commit.result for commit in commits])
        draft = Draft({"passed": passed, "selected": selected}, branches=dict.fromkeys(step.branches), changes=changes)
        for commit in commits:
            draft.branches[commit.step] = commit.result
            draft.routings += commit.routings
            draft.state |= commit.state or {}
            draft.artifacts |= commit.artifacts or {}
        return draft

    if step.isolate:
        return StepWork(propose, checked=False)
    # It is not known which branch changed a file, so all run again, as long as each has attempts left.
    return StepWork(propose, min((branch.attempts for branch in branches if branch.kind.does_work), default=1))


async def _report_once(branch: StepContext, started: float, end: AttemptFailed | Commit) -> None:
    run = branch.run
    if run.log.find(Finished, branch.key):
        return
    await run.log.add(Finished(branch.key))
    if run.spans:
        run.spans.step(branch.frame, branch.step, branch.key, started, end.error)
    if isinstance(end, Commit):
        has_failed = isinstance(branch.step, CommandStep) and not end.result["passed"]
        run.emit("committed", branch.step.id, f"{'(passed: false) ' if has_failed else ''}at the barrier", branch.key)
    elif not branch.step.required:
        run.emit("raised", branch.step.id, f"{end.then}, but not required: {end.error.message}", branch.key)
