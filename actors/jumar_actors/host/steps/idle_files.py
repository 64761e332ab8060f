"""The files of an attempt whose agent is not running, as it waits for an answer or is paused.

Their state is stored, so that a resume can tell whether an edit by hand, or a loss of power, has changed them.
"""

from jumar_actors.host import folders
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import artifacts
from jumar_schemas.facts import FilesObserved, Intent


async def note_files(attempt: AttemptContext, key: str) -> None:
    run, frame = attempt.visit.run, attempt.visit.frame
    if _is_alone(attempt):
        await run.log.once(FilesObserved(key, (await run.worktree.look()).files))
    if produced := attempt.visit.step.produces:
        paths = [artifacts.path_of(frame, artifacts.declared(frame, name)) for name, _ in produced]
        await in_thread(folders.sync_artifacts, attempt.root, paths)


async def check_files(attempt: AttemptContext) -> None:
    """After a pause in this process. An edit by hand must not count as the agent's."""
    if _is_alone(attempt):
        await attempt.visit.run.worktree.confirm_again(attempt.visit.key, attempt.visit.step.id)


async def free_files(attempt: AttemptContext, key: str) -> None:
    """The agent is about to run again."""
    log = attempt.visit.run.log
    if _is_alone(attempt):
        await log.once(FilesObserved(f"{key}/answered", None))
    if attempt.visit.step.produces:
        await log.once(Intent(f"{key}/answered"))


def _is_alone(attempt: AttemptContext) -> bool:
    return attempt.visit.run.worktree.exists and not attempt.visit.shared
