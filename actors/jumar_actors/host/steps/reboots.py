"""An attempt that was open when the machine went down. Its files were not synced, so they may be half written."""

from jumar_actors.host.log import Log
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock
from jumar_schemas import address
from jumar_schemas.facts import Began, Intent, PauseBegan, Produced, Requested, SavepointSet
from jumar_schemas.snapshot import MergeStep


async def may_keep_torn_files(log: Log, attempt: str) -> bool:
    """Whether the machine went down between a rejected attempt's work and its rollback. Ask before the rollback."""
    key = f"{attempt}/torn"
    if has_rebooted(log, attempt) and not log.find(SavepointSet, attempt):
        await log.once(Intent(key))
    return bool(log.find(Intent, key))


def has_rebooted(log: Log, attempt: str) -> bool:
    """Since the attempt began, and since its files were last checked."""
    began = log.find(Began, attempt)
    return began is not None and began.boot != clock.boot() and not log.find(Intent, _key(attempt))


async def check_files(attempt: AttemptContext) -> None:
    """After a reboot, return only if the attempt's files are known to be whole, or a person takes them as they are."""
    run, step = attempt.visit.run, attempt.visit.step
    is_action = step.kind.is_action and attempt.label is None
    is_writing = run.log.writer == attempt.key and run.log.files is None
    # A merge that was saved is only opened by that. Its step checks all files once more, and would fail on torn ones.
    is_saved = is_writing and not isinstance(step, MergeStep) and await run.worktree.has_saved(attempt.key)
    if (is_writing and not is_saved) or (is_action and _is_producing(attempt)):
        name = attempt.name
        await attempt.recover(
            _key(attempt.key),
            known=f"{name} had begun, and the machine went down before its files were saved.",
            unknown=f"whether all that it wrote in {attempt.root} reached the disk.",
            options={
                "continue": f"take the files as they are, and go on from where {name} had got to",
                "restart": f"roll {name} back and run it again, even if it had finished",
            },
        )
    await run.log.add(Intent(_key(attempt.key)))


def _is_producing(attempt: AttemptContext) -> bool:
    """While an agent waits for an answer or is paused, its Artifacts are on disk."""
    log = attempt.visit.run.log
    questions = (each for each in log.each(Requested) if each.pending.kind == "question")
    is_waiting = any(
        address.parent(idle.key) == attempt.key and not log.find(Intent, f"{idle.key}/answered")
        for idle in (*questions, *log.each(PauseBegan))
    )
    return bool(attempt.visit.step.produces) and not is_waiting and not log.find(Produced, attempt.key)


def _key(attempt: str) -> str:
    return f"{attempt}/boot/{clock.boot()}"
