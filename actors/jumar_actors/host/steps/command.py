"""A `run` step: a command, or a script's reply that stands in for it."""

from dataclasses import replace
from typing import Any

from jumar_actors.host.steps import builds, programs
from jumar_actors.host.steps.agent import scripted_reply
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel.threads import in_thread_if_large
from jumar_actors.language import templates
from jumar_actors.language.rules import commands
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.interventions import IF_IT_FAILED
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.activation import Agent
from jumar_schemas.snapshot import CommandStep


async def propose(step: CommandStep, attempt: AttemptContext) -> Draft:
    visit = attempt.visit
    texts = [*step.command.argv, *(text for _, text in step.env), step.stdin or ""]
    context = await visit.run.context(visit.frame, texts)
    with rendering("The text for stdin"):
        stdin = await templates.without_blocking(templates.render, step.stdin or "", context)
    program = await programs.Program.of(step.command, context, stdin, step.env)
    # A command that may write, such as a code generator, may be what mends the build.
    if (failed := await builds.before_command(attempt, step, program)) and (step.may_fail or not step.write):
        if not step.may_fail:
            raise AttemptFailed("retry", "command_failed", failed.output)
        return Draft(commands.result_of(step, failed))
    if stand_in := dict(visit.run.plan.manifest.stand_ins).get(step.id):
        return Draft(commands.stated_result(step, await _reply(attempt, step, program, stand_in)))
    program = replace(program, keeps_stdout=bool(step.result), secrets=step.secrets)
    if ran := await programs.run_once(attempt, attempt.key, program, step.timeout):
        return Draft(await in_thread_if_large(len(ran.stdout or ""), commands.result_of, step, ran))
    return Draft(commands.stated_result(step, await _recover(attempt, step, program)))


async def _recover(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Any:
    """A command cannot be continued, so unless it is declared safe to repeat, a person must decide."""
    _, result = await attempt.recover(
        f"{attempt.key}/unknown",
        known=f"step {step.id} started `{program.title}` in {attempt.root}, and none of its processes is left.",
        unknown="whether it finished, and what it did outside the worktree: the run stopped first.",
        options={
            "restart": f"roll {step.id} back and run it again",
            "done": f"it did its work: take the files as they are. {IF_IT_FAILED}",
        },
        result=commands.stated_schema(step),
    )
    return result or {}


async def _reply(attempt: AttemptContext, step: CommandStep, program: programs.Program, script: Agent) -> Any:
    try:
        return await scripted_reply(attempt, step, script, program.title, commands.stated_schema(step))
    except AttemptFailed as failed:
        if failed.error.code == "timeout" and step.may_fail:
            return {"passed": False, "exit_code": commands.TIMED_OUT}
        raise
