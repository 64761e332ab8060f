"""An agent's step: put the prompt together, and have Invocation run the agent until it gives a result."""

from pathlib import Path
from typing import Any, assert_never

from jumar_actors.host.steps import idle_files, mcp_servers, pauses, services, stopping, variables
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.language import templates, types
from jumar_actors.language.rules import artifacts, interventions, merges, prompt, selection
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed, Suspended
from jumar_actors.providers import catalog
from jumar_actors.storage.files import remove_tree
from jumar_schemas import address
from jumar_schemas.activation import Agent
from jumar_schemas.address import AttemptAddress
from jumar_schemas.base import JsonText
from jumar_schemas.channels import host_invocation as invocation
from jumar_schemas.channels.host_custody import PutBack
from jumar_schemas.channels.host_invocation import AgentTask, Asked, Completed, Failed, Paused, Unknown
from jumar_schemas.facts import FilesObserved, Rejected, Requested
from jumar_schemas.questions import asked_back
from jumar_schemas.snapshot import ActionStep, AgentStep
from jumar_schemas.workspace import SALVAGE_FOLDER

_IGNORED = "Git ignores these new files, so the result would lack them: {}. {}"
_THEY_ARE_COMMITTED = (
    "If they are there again when you finish, they are committed all the same. Delete any that is a secret, a note or "
    "the output of a build."
)
_THEY_MAY_BE_THE_USERS = (
    "If you wrote one and the project needs it, move it to where git does not ignore it, or run `git add --force` on "
    "it. Leave the others alone: they may be the user's."
)
_PUT_BACK = (
    "Git ignores these files, so the result would lack your changes, and they were put back: {}. Any new one among "
    "them was removed. Change the project's own files instead, and then build or install again. If the project needs "
    "a new file there, write it and run `git add --force` on it."
)


async def propose(step: AgentStep, attempt: AttemptContext) -> Draft:
    run, frame, rejection = attempt.visit.run, attempt.visit.frame, attempt.rejection
    role = frame.graph.roles[step.role]
    is_plain = step.id in frame.graph.with_plain_prompts
    context = {} if is_plain else await run.context(frame, templates.of_agent_step(step, role))
    first = _first_in_session(attempt) if rejection is not None else attempt.key
    routing = await templates.without_blocking(selection.route, frame, step, first, context)
    route = frame.graph.routes[step.role, routing.route]
    if len(role.routes) > 1:
        run.emit("activity", step.id, f"route {route.name}: {routing.ground}", attempt.key)
    scope, conflicts = attempt.capability.authority.scope, run.worktree.conflicts
    agent = run.plan.agents[step.role, route.name]
    # A clean-up step may run in a process that lacks them. That must be known before the agent's intent is stored.
    for code in run.plan.manifest.code:
        if code.name in {"provider": (agent.provider,), "tool": route.host_tools}.get(code.kind, ()):
            run.parts.code.get(run.plan.manifest, code.kind, code.name)
    if run.has_services:
        await services.bring_up(attempt.visit)
    salvage = await run.worktree.salvage(attempt.undone, scope) if attempt.undone and scope else None
    starts_program = catalog.entry_of(agent.provider).starts_program
    capability = attempt.capability
    if starts_program:
        capability = await run.worktree.confine(capability, role.secrets, locks=True)
    given = {**_without_links(attempt.root), **await variables.of_workspace(run, frame)} if starts_program else {}
    task = AgentTask(
        attempt=attempt.key,
        step=step.id,
        agent=agent,
        capability=capability,
        savepoint=run.log.savepoint,
        instructions=await templates.without_blocking(prompt.instructions, frame, step, route, context),
        prompt=await templates.without_blocking(
            prompt.action,
            frame,
            step,
            route,
            context,
            scope=scope,
            package=str(await run.package(frame)) if route.skills else "",
            repo_instructions=run.plan.manifest.repo_instructions,
            rejection=rejection,
            salvage=salvage,
            conflicts=merges.briefing(conflicts, scope, run.worktree.is_in_place) if conflicts else None,
            answers=run.requests.answers(frame.visit, step.id) if step.ask and rejection else (),
        ),
        follow_up=prompt.follow_up(step, rejection, salvage) if rejection and first != attempt.key else None,
        schema=step.result,
        tools=route.tools,
        host_tools=route.host_tools,
        visit_key=attempt.visit.lasting_key() if route.host_tools else "",
        mcp=await mcp_servers.filled(attempt, route.mcp) if route.mcp and starts_program else (),
        session=routing.session,
        artifacts=artifact_paths(frame),
        questions=step.ask.max if step.ask else 0,
        needs_evidence=bool(step.ask and step.ask.evidence),
        timeout=step.timeout,
        budget=run.budget,
        role=step.role,
        secrets=role.secrets,
        traceparent=run.spans.context(attempt.key) if run.spans else None,
        variables=tuple(given.items()),
    )
    # Once its Gates have begun, the agent has ended and the files were checked.
    is_checked = run.worktree.exists and not run.log.find(FilesObserved, attempt.key)
    if may_edit := is_checked and bool(scope or "shell" in route.tools):
        await run.worktree.note_installed(attempt.key, may_write=bool(scope))
    try:
        result = await converse(attempt, step, task)
    except Suspended:
        salvage = None  # the attempt is still open, and whoever is asked may want the command
        raise
    except AttemptFailed:
        if may_edit and attempt.typed_into:  # the rollback would leave these, as git ignores them
            await _put_back(attempt, agent)
        raise
    finally:
        if salvage:
            remove_tree(attempt.root / SALVAGE_FOLDER)
    if starts_program:
        run.environment.read_files()  # its Artifacts are blanked next
    undone, reasons = await _put_back(attempt, agent) if may_edit else PutBack(), []
    if why := types.mismatch(step.result, result):
        raise AttemptFailed("retry", "invalid_result", f"the result is not of the declared type: {why}")
    if undone.has_output or (undone.paths and not _was_told(attempt)):
        reasons.append(_PUT_BACK.format(interventions.listed(undone.paths)))
    if is_checked and scope and (hidden := await run.worktree.find_hidden(attempt.key)):
        advice = _THEY_MAY_BE_THE_USERS if run.worktree.is_in_place else _THEY_ARE_COMMITTED
        reasons.append(_IGNORED.format(interventions.listed(hidden), advice))
    if reasons:
        raise AttemptFailed("retry", "ignored_files", "\n".join(reasons))
    return Draft(result, routings=(routing,))


async def _put_back(attempt: AttemptContext, agent: Agent) -> PutBack:
    is_script = not catalog.entry_of(agent.provider).asks_model
    return await attempt.visit.run.worktree.put_back_installed(attempt.key, attempt.typed_into, may_be_builds=is_script)


def _was_told(attempt: AttemptContext) -> bool:
    """Of ignored files. A tool that it needs may be what changes them, so it is not rejected twice."""
    visit, number = address.split_attempt(attempt.key)
    earlier = (attempt.visit.run.log.find(Rejected, address.attempt(visit, each)) for each in range(1, number))
    return any(each and each.error.code == "ignored_files" for each in earlier)


def _without_links(root: Path) -> dict[str, str]:
    """What the agent installs must not be a hard link into a cache, or its edit would reach other environments."""
    pnpm = ("npm_config_package_import_method", "pnpm_config_package_import_method")
    uses_pnpm = (root / "pnpm-lock.yaml").exists()  # npm warns of the first
    return {"UV_LINK_MODE": "copy", **dict.fromkeys(pnpm if uses_pnpm else (), "clone-or-copy")}


def _first_in_session(attempt: AttemptContext) -> str:
    """The attempt that began this one's session: itself, unless it is to fix the work of a rejected one."""

    def first(key: str) -> AttemptAddress:
        visit, number = address.split_attempt(key)
        rejected = attempt.visit.run.log.find(Rejected, address.attempt(visit, number - 1))
        return first(rejected.key) if rejected and rejected.keeps_session else address.attempt(visit, number)

    key, visit = first(attempt.key), attempt.visit
    if visit.step.next is None and key == address.attempt(visit.key, 1):  # a branch: its barrier may have repeated it
        return address.attempt(address.branch(first(address.parent(visit.key)), visit.step.id), 1)
    return key


def artifact_paths(frame: Frame) -> tuple[tuple[str, str], ...]:
    return tuple([(each.name, artifacts.path_of(frame, each)) for each in frame.graph.workflow.artifacts])


async def scripted_reply(attempt: AttemptContext, step: ActionStep, script: Agent, title: str, schema: JsonText) -> Any:
    """The result of a script that stands in for a command or a function."""
    task = AgentTask(
        attempt=attempt.key,
        step=step.id,
        agent=script,
        capability=attempt.capability,
        savepoint=attempt.visit.run.log.savepoint,
        instructions="",
        prompt=title,
        schema=schema,
        tools=(),
        session=attempt.key,
        artifacts=artifact_paths(attempt.visit.frame),
        timeout=step.timeout,
    )
    return await converse(attempt, step, task)


async def converse(attempt: AttemptContext, step: ActionStep, task: AgentTask) -> Any:
    """Run the turns of one attempt, through its questions, pauses and interruptions, until there is a result."""
    run = attempt.visit.run
    asks_model = catalog.entry_of(task.agent.provider).asks_model
    if asks_model:
        run.stop_if_cancelled()
    outcome = await run.parts.actions.call(invocation.StartAction(run.delivery, task))
    while True:
        run.log.note_spent(outcome.spent)
        attempt.typed_into = outcome.typed_into
        if outcome.lost:
            run.log.clock.give_back(outcome.lost)
        answer, asks_back, afresh = None, False, False
        match outcome:
            case Completed():
                return outcome.result
            case Failed(code="budget_exhausted"):
                raise AttemptFailed("exhausted", outcome.code, outcome.why)
            case Failed():
                waits = asks_model and outcome.code == "agent_failed"
                raise AttemptFailed("retry" if outcome.retryable else "failure", outcome.code, outcome.why, waits)
            case Asked():
                answer, asks_back = ("", False) if outcome.flaw else await _answer(attempt, step, outcome)
            case Paused():
                afresh = await pauses.wait_out(attempt, outcome)
                await stopping.hold_if_draining(run)
                run.stop_if_cancelled()
            case Unknown():
                if outcome.was_signalled:
                    await stopping.after_signal(run, step.id)
                recover, result = await _recover(attempt, step, task, outcome)
                if recover == "done":
                    return {} if result is None else result
            case _:
                assert_never(outcome)
        outcome = await run.parts.actions.call(
            invocation.ContinueAction(run.delivery, task, outcome.turn, answer, afresh, asks_back)
        )


async def _answer(attempt: AttemptContext, step: ActionStep, asked: Asked) -> tuple[str, bool]:
    """What the person said, and whether that is a question of their own."""
    run, key = attempt.visit.run, f"{attempt.key}/question{asked.turn}"
    if not run.log.find(Requested, key):
        await idle_files.note_files(attempt, key)
    timeout = step.ask.timeout if step.ask else None
    answer = await run.requests.ask(
        key, "question", step.id, asked.question, {"type": "string"}, timeout, asked.briefing
    )
    if answer.expired:
        raise AttemptFailed("expired", "expired", "its question was not answered in time")
    await idle_files.free_files(attempt, key)
    back = asked_back(answer.value)
    return back or str(answer.value), back is not None


async def _recover(attempt: AttemptContext, step: ActionStep, task: AgentTask, unknown: Unknown) -> tuple[str, Any]:
    key = f"{attempt.key}/unknown{unknown.turn}{'' if unknown.resumable else '/lost'}"
    if step.recovery == "continue" and unknown.resumable and not attempt.visit.run.requests.must_ask(key):
        return "continue", None
    options = {"continue": "let the agent go on in the same session"} if unknown.resumable else {}
    options["restart"] = f"roll {step.id} back and run it again"
    options["done"] = "take the files as they are, with your result, and check both as usual"
    return await attempt.recover(
        key,
        known=f"the agent of step {step.id} was started in {attempt.root}, and none of its processes is left."
        + ("" if unknown.resumable else " Its session cannot be resumed."),
        unknown="how far it got: the run stopped before it gave a result.",
        options=options,
        result=task.schema,
    )
