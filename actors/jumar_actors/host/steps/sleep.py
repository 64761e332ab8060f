"""A step that lets time pass. Its start is on disk, so after a stop it sleeps only for what is left."""

from datetime import datetime

from jumar_actors.host.steps import idle_files, pauses
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock, fault_points
from jumar_actors.language import durations, templates
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.facts import SleepChosen
from jumar_schemas.snapshot import SleepStep

MAX_REASON = 500


async def propose(step: SleepStep, attempt: AttemptContext) -> Draft:
    run = attempt.visit.run
    chosen = await _choose(step, attempt)
    until = run.log.first_recorded(attempt.key, clock.now()) + chosen.seconds
    if until > clock.now():
        shown = datetime.fromtimestamp(until).astimezone()
        words = f"{chosen.why} (until {shown:%H:%M:%S})" if chosen.why else f"sleeps until {shown:%Y-%m-%d %H:%M:%S}"
        run.emit("activity", step.id, words, attempt.key)
        await fault_points.reach(step.id)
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


async def _choose(step: SleepStep, attempt: AttemptContext) -> SleepChosen:
    run, seconds = attempt.visit.run, step.seconds
    if not (step.text or step.why):
        return SleepChosen(attempt.key, seconds)
    context = await run.context(attempt.visit.frame, [step.text or "", step.why or ""])
    if step.text:
        with rendering("The duration"):
            text = await templates.without_blocking(templates.render, step.text, context)
        try:
            seconds = durations.parse(text.strip()[:100])
        except ValueError as error:
            raise AttemptFailed("failure", "invalid_argument", str(error)) from None
    with rendering("The reason"):
        why = await templates.without_blocking(templates.render, step.why or "", context)
    return await run.log.once(SleepChosen(attempt.key, seconds, " ".join(why.split())[:MAX_REASON]))
