"""The files of an attempt whose agent is not running, as it waits for an answer or is paused.

They are noted, so that a resume can tell whether an edit by hand, or a loss of power, has changed them.
"""

from jumar_actors.host import folders
from jumar_actors.host.steps.site import AttemptContext
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import artifacts
from jumar_schemas.facts import Intent, Seen


async def note_files(attempt: AttemptContext, key: str) -> None:
    run, frame = attempt.site.run, attempt.site.frame
    if _is_alone(attempt):
        await run.log.once(Seen(key, (await run.worktree.look()).files))
    if produced := attempt.site.step.produces:
        paths = [artifacts.path_of(frame, artifacts.declared(frame, name)) for name, _ in produced]
        await in_thread(folders.sync_artifacts, attempt.root, paths)


async def free_files(attempt: AttemptContext, key: str) -> None:
    """The agent is about to run again."""
    log = attempt.site.run.log
    if _is_alone(attempt):
        await log.once(Seen(f"{key}/answered", None))
    if attempt.site.step.produces:
        await log.once(Intent(f"{key}/answered"))


def _is_alone(attempt: AttemptContext) -> bool:
    return attempt.site.run.worktree.exists and not attempt.site.shared
