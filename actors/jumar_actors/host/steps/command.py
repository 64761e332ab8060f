"""A Host operation: a command, or a script's reply that stands in for it."""

from typing import Any

from jumar_actors.host.steps import programs
from jumar_actors.host.steps.agent import artifact_paths, converse
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.kernel.threads import in_thread_if_large
from jumar_actors.language import templates
from jumar_actors.language.rules import commands
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import AgentTask
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import CommandStep


async def run_command(visit: StepContext, step: CommandStep) -> Commit:
    stand_in = dict(visit.run.plan.manifest.stand_ins).get(step.id)

    async def work(attempt: AttemptContext) -> Draft:
        texts = [*step.command.argv, *(text for _, text in step.env), step.stdin or ""]
        context = await visit.run.context(visit.frame, texts)
        with rendering("The text for stdin"):
            stdin = await templates.without_blocking(templates.render, step.stdin or "", context)
        program = await programs.Program.of(step.command, context, stdin, step.env)
        if stand_in:
            return Draft(commands.stated_result(step, await _reply(attempt, step, program, stand_in)))
        program = program.keeping_stdout() if step.result else program
        if ran := await programs.run_once(attempt, attempt.key, program, step.timeout):
            return Draft(await in_thread_if_large(len(ran.stdout or ""), commands.result_of, step, ran))
        return Draft(commands.stated_result(step, await _recover(attempt, step, program)))

    return await run_attempts(visit, work)


async def _recover(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Any:
    """A command has no session to go on in, so unless it is declared safe to repeat, a person must rule."""
    requests, key = attempt.visit.run.requests, f"{attempt.key}/unknown"
    if step.recovery == "restart" and not requests.must_ask(key):
        raise programs.restart()
    recover, result = await requests.order(
        key,
        step.id,
        known=f"step {step.id} started `{program.title}` in {attempt.root}, and none of its processes is left.",
        unknown="whether it finished, and what it did outside the worktree: the run stopped first.",
        options={
            "restart": f"roll {step.id} back and run it again",
            "done": """it did its work: take the files as they are. If it failed, add --result '{"passed": false}'""",
        },
        result=commands.stated_schema(step),
    )
    if recover == "restart":
        raise programs.restart()
    return result or {}


async def _reply(attempt: AttemptContext, step: CommandStep, program: programs.Program, script: Agent) -> Any:
    task = AgentTask(
        attempt=attempt.key,
        step=step.id,
        agent=script,
        capability=attempt.capability,
        savepoint=attempt.visit.run.log.savepoint,
        instructions="",
        prompt=program.title,
        schema=commands.stated_schema(step),
        tools=(),
        session=attempt.key,
        artifacts=artifact_paths(attempt.visit.frame),
        timeout=step.timeout,
    )
    try:
        return await converse(attempt, step, task)
    except AttemptFailed as failed:
        if failed.error.code == "timeout" and step.may_fail:
            return {"passed": False, "exit_code": commands.TIMED_OUT}
        raise
