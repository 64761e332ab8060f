"""The attempt loop that every kind of step runs in: try, and either commit whole or roll back."""

import functools
import itertools
from collections.abc import Callable

import anyio

from jumar_actors.host.steps import artifact_files, builds, isolation, pauses, reboots, shared_files
from jumar_actors.host.steps.acceptance import accept
from jumar_actors.host.steps.context import AttemptContext, StepContext, StepWork
from jumar_actors.host.steps.setup import set_up
from jumar_actors.host.steps.stopping import hold_if_draining
from jumar_actors.kernel import clock
from jumar_actors.language import durations
from jumar_actors.language.rules import decide, selection
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.channels.host_invocation import AbortActions
from jumar_schemas.facts import Began, Commit, Finished, Rejected
from jumar_schemas.reports import Error
from jumar_schemas.snapshot import Budget

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0
_NO_BUDGET = Budget()
_FIXABLE = ("out_of_scope", "gate_failed", "ignored_files", "unfinished_merge")
"""Rejections that an agent can fix in the session that did the work."""


async def run_attempts(visit: StepContext, work: StepWork) -> Commit:
    """Raises `AttemptFailed` with an event."""
    run, failures, rejection, undone = visit.run, 0, visit.rejection, None
    checked = (work.checked or bool(visit.step.gates)) and run.worktree.exists and not visit.shared
    tries, was_asked = work.tries, False
    for number in itertools.count(1):
        key = address.attempt(visit.key, number)
        if not (rejected := run.log.find(Rejected, key)):
            started = clock.now()
            try:
                commit = await _try(visit, number, work, rejection, undone, checked)
            except AttemptFailed as failed:
                # A rollback rebuilds a deleted worktree for the next try. With no try left, ask instead of failing.
                if checked and failures + 1 >= tries and failed.then == "retry":
                    await run.worktree.ask_if_gone(visit.key, visit.step.id)
                rejected = await _reject(visit, key, failed, failures, checked)
            if run.spans and not run.log.find(Finished, visit.key):
                run.spans.attempt(visit.step.id, key, started, rejected.error.code if rejected else None)
            if not rejected:
                return commit
        is_torn = rejected.rolls_back and await reboots.may_keep_torn_files(run.log, key)
        kept = await _undo(visit, rejected)
        rejection = rejected.error.message
        undone = kept or undone if rejected.then == "retry" and not is_torn else None
        # The first rejection for ignored files only asks whether they are wanted, so it uses up no attempt.
        is_question = rejected.error.code == "ignored_files" and not was_asked
        was_asked |= is_question
        failures += rejected.then != "restart" and not is_question
        if rejected.then not in ("retry", "restart") or failures >= tries:
            event = "failure" if rejected.then in ("retry", "restart") else rejected.then
            after = f" (after {failures} attempts)" if failures > 1 else ""
            whose = f"all of {visit.step.id}" if visit.step.workflow is not None else "it"
            where = f"\nWhat {whose} had changed is kept at {kept}" if kept else ""
            if kept and run.worktree.is_in_place:
                where += f"\nSo is what you edited meanwhile. Get a file back with: git restore --source={kept} PATH"
            raise AttemptFailed(event, rejected.error.code, rejection + after + where)
        if (pause := rejected.retry_at - clock.now()) > 0:
            await anyio.sleep(pause)
    raise AssertionError


async def _try(
    visit: StepContext, number: int, work: StepWork, rejection: str | None, undone: str | None, checked: bool
) -> Commit:
    run, step, key = visit.run, visit.step, address.attempt(visit.key, number)
    scope = () if visit.shared else selection.scope(visit.frame, step)
    began = run.log.find(Began, key)
    if not began and run.parts.drain.is_on and step.kind.does_work:
        await hold_if_draining(run)
    if not began and not visit.shared:
        # If the rollback before this was done by an earlier run, this run has not yet checked the files.
        await run.worktree.confirm(visit.key, step.id)
        if run.log.rebuilds:
            await set_up(visit)
    if not began and run.budget != _NO_BUDGET and visit.is_budgeted:
        decide.check_budget(run.budget, run.log.spent, run.log.worked)
    capability = await run.worktree.grant(key, scope, selection.also_writes(visit.frame, step))
    attempt = AttemptContext(visit, key, capability, rejection, undone=undone, is_resumed=bool(began))
    if not began:
        if visit.frame.graph.workflow.artifacts:
            await artifact_files.lay_out(visit, attempt.root)
        if not _needs_no_start_fact(visit):
            began = Began(key, run.log.savepoint, run.log.worked, checked and bool(scope), clock.boot())
            await run.log.add(began)
        run.emit("attempt", step.id, f"attempt {number}" if number > 1 else "", key)
    elif reboots.has_rebooted(run.log, key):
        await artifact_files.lay_out(visit, attempt.root, again=True)
        await reboots.check_files(attempt)
    if step.kind.has_inner_steps:
        await builds.before_shared_work(attempt)
    is_watched = checked and shared_files.needs_watching(visit)
    propose = functools.partial(shared_files.watched, work.propose) if is_watched else work.propose
    if not (limits := began and _time_limits(visit, began)):
        return await accept(attempt, await propose(attempt), checked)
    async with run.log.clock.limit(lambda: min(time_left() for time_left, _ in limits)):
        return await accept(attempt, await propose(attempt), checked)
    raise min(limits, key=lambda limit: limit[0]())[1]


def _needs_no_start_fact(visit: StepContext) -> bool:
    """True if nothing will ever read its `Began` fact, which saves a write."""
    run, step = visit.run, visit.step
    is_plain = step.kind.is_action and not step.produces and step.on.cancelled == "cancelled"
    return is_plain and not run.worktree.exists and run.budget == _NO_BUDGET


def _time_limits(visit: StepContext, began: Began) -> list[tuple[Callable[[], float], AttemptFailed]]:
    """How to find the time that is left of each, and what to raise when none is.

    Agents and commands keep their own timeouts, which leave out the wait for a free slot.
    """
    run, step, log = visit.run, visit.step, visit.run.log
    limits: list[tuple[Callable[[], float], AttemptFailed]] = []
    if (timeout := step.timeout) and step.kind.has_inner_steps:
        late = AttemptFailed("failure", "timeout", f"it timed out after {durations.show(timeout)}")
        limits.append((lambda: began.worked + timeout + pauses.paused_time(log, began.key) - log.worked, late))
    if (budget := run.budget.time) and visit.key == run.root.visit and visit.is_budgeted:
        limits.append((lambda: budget - log.worked, decide.out_of_time(budget)))
    return limits


async def _reject(visit: StepContext, key: str, failed: AttemptFailed, failures: int, checked: bool) -> Rejected:
    run = visit.run
    retry_at = clock.now() + min(FIRST_BACKOFF * 2 ** min(failures, 10), LONGEST_BACKOFF) if failed.backs_off else 0
    began = run.log.find(Began, key)
    rolls_back = began is not None and (checked or (began.savepoint != run.log.savepoint and not visit.shared))
    error = Error(failed.error.code, run.environment.redact(failed.error.message))
    rejected = Rejected(key, error, failed.then, rolls_back, retry_at, run.log.spent, error.code in _FIXABLE)
    await run.log.add(rejected)
    if visit.step.kind.is_action or failed.then == "retry":
        run.emit("rejected", visit.step.id, error.message, key)
    return rejected


async def _undo(visit: StepContext, rejected: Rejected) -> str | None:
    run = visit.run
    run.open_requests.withdraw(rejected.key)
    run.log.note_spent(await run.parts.actions.call(AbortActions(run.delivery, rejected.key)))
    if run.log.isolated:
        await isolation.close_all(visit, rejected.key)
    if not rejected.rolls_back:
        return None
    # Half of a merge must not be kept as a person's edits, since it may have conflict markers.
    await run.worktree.ask_before_rollback(rejected, visit.step.id, may_keep=visit.step.kind.name != "merge")
    # A sub-workflow's own steps have moved the savepoint, and are undone with it.
    began = run.log.find(Began, rejected.key) if visit.step.kind.saves_inner_steps else None
    to = began.savepoint if began else None
    return await run.worktree.restore(rejected.key, visit.step.id, rejected.error.message, to)
