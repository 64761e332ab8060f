"""A `call` step: a function of the embedding program, or a script's reply that stands in for it.

It is journalled as a program is: an `Intent`, and then a `Ran`, whose stdout is the result.
"""

import functools
from typing import Any

from jumar_actors.host.steps import builds
from jumar_actors.host.steps.agent import scripted_reply
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import fault_points, telemetry
from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import in_thread_if_large
from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.language import durations, models, templates, types
from jumar_actors.language.rules.commands import TIMED_OUT
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_actors.system import functions, host_errors
from jumar_schemas.calls import Call
from jumar_schemas.facts import OUTPUT_TAIL, Intent, Ran
from jumar_schemas.snapshot import CallStep

_RAISED, _WRONG_RESULT = 1, 2
_CODES = {_RAISED: "call_failed", _WRONG_RESULT: "invalid_result", TIMED_OUT: "timeout"}
"""By the exit code in its `Ran`."""


async def propose(step: CallStep, attempt: AttemptContext) -> Draft:
    run, key = attempt.visit.run, attempt.key
    if (failed := await builds.before_call(attempt, step)) and not step.write:
        raise AttemptFailed("retry", "call_failed", failed.output)
    if stand_in := dict(run.plan.manifest.stand_ins).get(step.id):
        await _inputs(step, attempt)
        return _checked(step, await scripted_reply(attempt, step, stand_in, step.function, step.result))
    if not (ran := run.log.find(Ran, key)):
        # With `restart` there is no intent. An attempt that had begun may have changed files, and is rolled back.
        if run.log.find(Intent, key) or (attempt.is_resumed and step.recovery == "restart"):
            return _checked(step, await _recover(step, attempt))
        ran = await _call(step, attempt)
    if ran.stdout is None:
        raise AttemptFailed("retry", _CODES[ran.exit_code], ran.output.partition("\n")[0])
    return Draft(await in_thread_if_large(len(ran.stdout), types.from_text, ran.stdout))


async def _call(step: CallStep, attempt: AttemptContext) -> Ran:
    run, key = attempt.visit.run, attempt.key
    manifest = run.plan.manifest
    function = run.parts.code.get(manifest, "function", step.function)
    call = Call(
        key=attempt.visit.lasting_key(),
        delivery=run.delivery,
        step=step.id,
        inputs=await _inputs(step, attempt),
        labels=dict(manifest.labels),
        workspace=attempt.root if run.worktree.exists else None,
    )
    async with functions.slot_for(function):
        run.stop_if_cancelled()
        if step.recovery != "restart":
            await run.log.add(Intent(key, step.function))
        with functions.under_span(run.spans.context(key) if run.spans else None), telemetry.working("call", step.id):
            # A thread that may write is waited for, or it would go on after the rollback.
            running = functions.invoke(functools.partial(function, call), waits=bool(step.write or step.produces))
            if step.timeout is None:
                ran = _outcome(step, attempt, *await running)
            else:
                ran = Ran(key, TIMED_OUT, f"{step.function} timed out after {durations.show(step.timeout)}", None, True)
                async with time_limit(step.timeout) as limit:
                    ended = await running
                if not limit.has_passed:
                    ran = _outcome(step, attempt, *ended)
    await fault_points.reach(step.id)
    if not (step.gates or step.produces or run.worktree.exists):
        run.log.hold(ran)  # nothing slow comes before the next write, so one commit does for both
        return ran
    # Journalled even if a stop has just come, since an end that is known must not become unknown.
    with committing():
        await run.log.add(ran)
    return ran


def _outcome(step: CallStep, attempt: AttemptContext, value: Any, error: BaseException | None) -> Ran:
    environment = attempt.visit.run.environment
    redact = environment.redact
    if error is not None:
        said = " ".join(host_errors.summary(error, environment).split())
        trace = host_errors.with_traceback(error, environment)[-OUTPUT_TAIL:]
        return _failure(attempt, _RAISED, f"{step.function} raised {types.clip(said, 2000)}\n{trace}")
    result = _declared_part(step, value)
    if why := types.problem(step.result, result):
        why = " ".join(redact(why).split())
        return _failure(attempt, _WRONG_RESULT, f"{step.function} did not return the declared result: {why}")
    return Ran(attempt.key, 0, "", types.to_text(redact(result)))


def _failure(attempt: AttemptContext, exit_code: int, output: str) -> Ran:
    """The first line of the output says why the attempt is rejected."""
    return Ran(attempt.key, exit_code, output.encode(errors="backslashreplace").decode())


def _declared_part(step: CallStep, value: Any) -> Any:
    """As with a command, fields that the workflow does not ask about are dropped."""
    schema = _schema(step.result)
    if schema.get("additionalProperties") is not False or "patternProperties" in schema:
        return models.plain(value, schema)
    if not (fields := schema.get("properties")):
        return {}
    result = models.plain({} if value is None else value, schema)
    return {name: each for name, each in result.items() if name in fields} if isinstance(result, dict) else result


@functools.lru_cache(maxsize=1024)
def _schema(text: str) -> Any:
    return types.from_text(text)


def _checked(step: CallStep, stated: Any) -> Draft:
    if why := types.problem(step.result, stated):
        raise AttemptFailed("retry", "invalid_result", f"the result given for it is wrong: {why}")
    return Draft(stated)


async def _inputs(step: CallStep, attempt: AttemptContext) -> dict[str, Any]:
    if not step.inputs:
        return {}
    context = await attempt.visit.run.context(attempt.visit.frame, [text for _, text in step.inputs])
    return await templates.without_blocking(_evaluated, step, context)


def _evaluated(step: CallStep, context: templates.Context) -> dict[str, Any]:
    inputs = {}
    for name, text in step.inputs:
        with rendering(f"The input {name}"):
            inputs[name] = templates.evaluate(text, context)
    copy: dict[str, Any] = types.from_text(types.to_text(inputs))  # so that the function cannot alter the frame
    return copy


async def _recover(step: CallStep, attempt: AttemptContext) -> Any:
    _, result = await attempt.recover(
        f"{attempt.key}/unknown",
        known=f"step {step.id} called the function {step.function}, with the key {attempt.visit.lasting_key()}.",
        unknown="whether it finished, and what it did: the run stopped first.",
        options={
            "restart": f"roll {step.id} back and call it again, with the same key",
            "done": "it did its work: go on with your result",
        },
        result=step.result,
    )
    return {} if result is None else result
