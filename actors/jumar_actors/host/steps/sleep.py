"""A step that lets time pass. Its start is on disk, so after a stop it sleeps only for what is left."""

from datetime import datetime

from jumar_actors.host.steps import idle_files, pauses
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock
from jumar_actors.language.rules.context import Draft
from jumar_schemas.snapshot import SleepStep


async def propose(step: SleepStep, attempt: AttemptContext) -> Draft:
    run = attempt.visit.run
    until = run.log.first_recorded(attempt.key, clock.now()) + step.seconds
    if until > clock.now():
        shown = datetime.fromtimestamp(until).astimezone()
        run.emit("activity", step.id, f"sleeps until {shown:%Y-%m-%d %H:%M:%S}", attempt.key)
        asleep = run.parts.asleep
        asleep[run.delivery] += 1
        try:
            await pauses.rest(run, until)
        finally:
            asleep[run.delivery] -= 1
            if not asleep[run.delivery]:
                del asleep[run.delivery]
        await idle_files.check_files(attempt)
    return Draft({})
