"""Which programs of a step run in the sandbox, and what becomes of the files that a read-only agent's tests leave."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from jumar_actors.host.run import Run
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.providers import catalog
from jumar_actors.system.sandbox import policy
from jumar_schemas.snapshot import AgentStep, CommandStep, ParallelStep, WorkflowStep

_REFUSAL = re.compile("permission denied|EACCES|blocked-in-this-sandbox", re.IGNORECASE)
_EXPLANATION = (
    "\n[Jumar: this ran in the sandbox, where it can write only in the workspace, $TMPDIR and tool caches, and has no "
    "secrets and no Docker. A person can allow more with the step's `secrets`, or with `writable` or `mode` under "
    "[sandbox] in $JUMAR_HOME/jumar.toml.]\n"
)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|name resolution|(not|n't) (resolve host|connect to)"
    r"|failed to connect|UnknownHost|ENOTCACHED|--offline|connectivity is disabled|ECONNREFUSED|connection refused",
    re.IGNORECASE,
)
_CURL_FOUND_NO_SERVER = (6, 7)
_USE_CACHES = {"PIP_RETRIES": "0", "UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true"}
_RAN_OFFLINE = (
    "\n[Jumar: this ran with no network, so that it could not deploy or upload a second time. If it is safe to run "
    "twice, a person can give its step `recovery: restart`, and it will have the network.]\n"
)
WAS_BLOCKED = "\n[Jumar: it needs the network.]"


async def command(
    attempt: AttemptContext, argv: Sequence[str], variables: Mapping[str, str]
) -> AbstractAsyncContextManager[policy.Start]:
    """Gives what to start for a command or its Gate. No file is locked, since a build may write one again as it was."""
    run, step = attempt.visit.run, attempt.visit.step
    if not _is_confined(attempt):
        return nullcontext((argv, variables, ""))
    secrets = step.secrets if isinstance(step, CommandStep) and not attempt.is_building else ()
    granted = await run.worktree.confine(attempt.capability, secrets, locks=False)
    environment = run.environment.allowing(secrets)
    withheld = environment.for_child().items() - environment.for_agent().items()
    given = environment.without_secrets(
        {name: value for name, value in variables.items() if (name, value) not in withheld}
    )
    given = {**given, **_USE_CACHES} if attempt.is_offline else given
    needs = policy.Needs(has_own_pipes=True, is_offline=attempt.is_offline)
    return policy.confined(granted.authority, argv, given, variables, needs)


def can_go_offline(run: Run) -> bool:
    return run.plan.manifest.sandbox.mode == "jumar" and policy.can_go_offline()


def explanation(attempt: AttemptContext, output: str, code: int) -> str:
    """What to add to the output of a command that failed. The kernel's errors do not say that a sandbox gave them."""
    if attempt.is_offline and (code in _CURL_FOUND_NO_SERVER or _NO_NETWORK.search(output)):
        return WAS_BLOCKED + _RAN_OFFLINE
    if _is_confined(attempt) and _REFUSAL.search(output):
        return _EXPLANATION
    return _RAN_OFFLINE if attempt.is_offline else ""


def _is_confined(attempt: AttemptContext) -> bool:
    step, mode = attempt.visit.step, attempt.visit.run.plan.manifest.sandbox.mode
    # A setup command that runs again runs what agents wrote, which the workflow's author did not ask for.
    is_wanted = attempt.is_building or (not attempt.label and isinstance(step, CommandStep) and step.sandbox)
    return is_wanted and mode == "jumar"


def may_leave_files(attempt: AttemptContext) -> bool:
    """Whether it is read-only, and an agent in it has a shell that can write. It is not known who made which file."""
    run, frame, step = attempt.visit.run, attempt.visit.frame, attempt.visit.step
    if run.plan.manifest.sandbox.mode == "agent" or attempt.capability.authority.access != "read" or step.isolate:
        return False
    inner = [frame.graph.steps[branch] for branch in step.branches] if isinstance(step, ParallelStep) else [step]
    has_workflows = isinstance(step, ParallelStep) or (isinstance(step, WorkflowStep) and step.max_concurrency > 1)
    return any(
        _starts_program(run, each.role)
        for each in inner
        if isinstance(each, AgentStep) or (has_workflows and isinstance(each, WorkflowStep))
    )


async def drop_leavings(attempt: AttemptContext) -> None:
    if may_leave_files(attempt):
        await attempt.visit.run.worktree.drop_leavings(attempt.key)


def _starts_program(run: Run, role: str | None) -> bool:
    """For this Role, or for any."""
    return any(
        agent.provider in catalog.PROGRAMS for (name, _), agent in run.plan.agents.items() if role in (name, None)
    )
