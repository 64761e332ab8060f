"""An Agent Action."""

from collections.abc import Awaitable, Iterator
from typing import Any, assert_never

from jumar_actors.host import folders
from jumar_actors.host.core import artifacts, prompt, selection
from jumar_actors.host.core.context import Draft
from jumar_actors.host.core.frame import Frame
from jumar_actors.host.core.signals import Setback
from jumar_actors.host.steps import programs
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.site import Attempt, Site
from jumar_actors.kernel.tasks import in_thread
from jumar_actors.language import templates, types
from jumar_schemas.channels.host_invocation import (
    Asked,
    Completed,
    ContinueAction,
    Dispatch,
    Failed,
    StartAction,
    Unknown,
)
from jumar_schemas.facts import Commit, Intent, Requested, Seen
from jumar_schemas.snapshot import ActionStep, AgentStep, Role


def run_agent(site: Site, step: AgentStep) -> Awaitable[Commit]:
    run, frame = site.run, site.frame
    role = frame.graph.roles[step.role]

    async def work(attempt: Attempt) -> Draft:
        context = await run.context(frame, _texts(step, role))
        routing = selection.route(frame, step, attempt.key, context)
        route = frame.graph.routes[step.role, routing.route]
        if len(role.routes) > 1:
            run.tell("activity", step.id, f"route {route.name}: {routing.ground}", attempt.key)
        scope = attempt.capability.authority.scope
        dispatch = Dispatch(
            attempt=attempt.key,
            step=step.id,
            agent=run.plan.agents[step.role, route.name],
            capability=attempt.capability,
            savepoint=run.log.savepoint,
            instructions=prompt.instructions(frame, step, route, context),
            prompt=prompt.action(
                frame,
                step,
                route,
                context,
                scope=scope,
                package=str(await run.package(frame)) if route.skills else "",
                repo_instructions=run.plan.manifest.repo_instructions,
                rejection=attempt.rejection,
                answers=run.people.answers(frame.visit, step.id) if step.ask and attempt.rejection else (),
            ),
            schema=step.result,
            tools=route.tools,
            session=routing.session,
            session_writes=bool(scope or step.produces) or _session_will_write(frame, step),
            artifacts=artifact_paths(frame),
            questions=step.ask.max if step.ask else 0,
            timeout=step.timeout,
            budget=run.budget,
            role=step.role,
            traceparent=run.spans.context(attempt.key) if run.spans else None,
        )
        result = await converse(attempt, step, dispatch)
        if why := types.problem(step.result, result):
            raise Setback("retry", "invalid_result", f"the result is not of the declared type: {why}")
        return Draft(result, routings=(routing,))

    return run_attempts(site, work, tries=step.attempts)


def _texts(step: AgentStep, role: Role) -> Iterator[str]:
    yield from (step.prompt, role.prompt, *(route.prompt for route in role.routes))
    if step.route:
        yield templates.as_template(step.route)


def artifact_paths(frame: Frame) -> tuple[tuple[str, str], ...]:
    return tuple([(each.name, artifacts.path_of(frame, each)) for each in frame.graph.workflow.artifacts])


async def converse(attempt: Attempt, step: ActionStep, dispatch: Dispatch) -> Any:
    """Carry an episode through its questions and interruptions to a result."""
    run = attempt.site.run
    if dispatch.agent.resource is None:  # a script starts no program
        run.halt_if_cancelled()
    outcome = await run.services.actions.call(StartAction(run.delivery, dispatch))
    while True:
        run.log.note_spent(outcome.spent)
        match outcome:
            case Completed():
                return outcome.result
            case Failed(code="budget_exhausted"):
                raise Setback("exhausted", outcome.code, outcome.why)
            case Failed():
                is_service = outcome.code == "agent_failed" and dispatch.agent.resource is None
                retry_after = outcome.retry_after if is_service else None
                raise Setback("retry" if outcome.retryable else "failure", outcome.code, outcome.why, retry_after)
            case Asked():
                answer: str | None = await _answer(attempt, step, outcome)
            case Unknown():
                recover, result = await _recover(attempt, step, dispatch, outcome)
                if recover == "restart":
                    raise programs.restart()
                if recover == "done":
                    return {} if result is None else result
                answer = None
            case _:
                assert_never(outcome)
        outcome = await run.services.actions.call(ContinueAction(run.delivery, dispatch, outcome.turn, answer))


async def _answer(attempt: Attempt, step: ActionStep, asked: Asked) -> str:
    run, key = attempt.site.run, f"{attempt.key}/question{asked.turn}"
    watches_files = run.worktree.exists and not attempt.site.shared
    if watches_files and not run.log.find(Requested, key):
        await run.log.once(Seen(key, (await run.worktree.look()).files))
    if step.produces and not run.log.find(Requested, key):
        paths = dict(artifact_paths(attempt.site.frame))
        await in_thread(folders.sync_artifacts, attempt.root, [paths[name] for name, _ in step.produces])
    timeout = step.ask.timeout if isinstance(step, AgentStep) and step.ask else None
    answer = await run.people.ask(key, "question", step.id, asked.question, {"type": "string"}, timeout)
    if answer.expired:
        raise Setback("expired", "expired", "its question was not answered in time")
    if watches_files:
        await run.log.once(Seen(f"{key}/answered", None))
    if step.produces:
        await run.log.once(Intent(f"{key}/answered"))
    return str(answer.value)


async def _recover(attempt: Attempt, step: ActionStep, dispatch: Dispatch, unknown: Unknown) -> tuple[str, Any]:
    people, key = attempt.site.run.people, f"{attempt.key}/unknown{unknown.turn}{'' if unknown.resumable else '/lost'}"
    is_declared = step.recovery == "restart" or (step.recovery == "continue" and unknown.resumable)
    if is_declared and not people.will_rule(key):
        return step.recovery, None
    options = {"continue": "let the agent go on in the same session"} if unknown.resumable else {}
    options["restart"] = f"roll {step.id} back and run it again"
    options["done"] = "take the files as they are, with your result, and check both as usual"
    return await people.order(
        key,
        step.id,
        known=f"the agent of step {step.id} was started in {attempt.root}, and none of its processes is left."
        + ("" if unknown.resumable else " Its session cannot be resumed."),
        unknown="how far it got: the run stopped before it gave a result.",
        options=options,
        result=dispatch.schema,
    )


def _session_will_write(frame: Frame, step: AgentStep) -> bool:
    return bool(frame.graph.keeping) and any(
        other.role == step.role and (other.produces or selection.scope(frame, other)) for other in frame.graph.keeping
    )
