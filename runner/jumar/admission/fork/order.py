"""Reads the source, checks the package against it, and writes the order. It makes nothing."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from jumar.admission import messages
from jumar.admission.bindings import Choices, is_same_agent
from jumar.admission.fork import agents, compatibility, cut, feedback, files
from jumar.admission.freeze import check_shape, raise_all, raise_conflict
from jumar.admission.independence import authors
from jumar.admission.inputs import resolve_inputs
from jumar.admission.orders import ForkOrder, Inherited, Lineage, Order
from jumar.admission.parts import AdmissionParts
from jumar.package.given import Given
from jumar_actors.kernel import signing
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.language import inheritance, types
from jumar_schemas import address
from jumar_schemas.activation import Activation, Fork, Manifest, Start, Workspace
from jumar_schemas.channels.records import ReadCommits, ReadEpisodes, ReadFacts
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit, Inheritance, SavepointSet
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.told import Told


async def write_order(admission: AdmissionParts, request: ForkOrder) -> Order:
    records = admission.records
    source = records.activation(request.source)
    manifest, workspace = source.manifest, source.manifest.workspace
    workflow = _package(admission, request, source)
    given, tell = await _feedback(admission, request, source, workflow)
    every = await admission.history.call(ReadCommits(source.delivery))
    step = feedback.first_step(source, every) if request.step is None else request.step
    goes_on = bool(given or tell) and feedback.has_ended(every)
    commits = feedback.kept(source, every, step) if goes_on else cut.before(source, every, step)
    if given or workflow.digest != manifest.snapshot:
        compatibility.check(source, commits, step, workflow.definition, given)
    told = admission.messages.read(source.delivery) or list(manifest.fork.messages if manifest.fork else ())
    told += [Told(len(told) + 1, tell)] if tell else []
    earlier = inheritance.read(records, manifest).attempts
    number = 1 + sum(not commit.frame for commit in commits)
    attempts = [each for each in (*earlier, *await _scripted_attempts(admission, manifest)) if each[0] < number]
    inner = await request.inner_changes(source.delivery) if any(commit.frame for commit in commits) else {}
    commits = [msgspec.structs.replace(commit, shown=inner.get(commit.key)) for commit in commits]
    start = await _start(admission, manifest, commits)
    # What was read in several steps is whole only if no pruning began meanwhile.
    if records.activation(source.delivery).manifest != manifest:
        raise records.unknown(source.delivery)
    handed_down = cut.inherited(commits, source.definition, workflow.definition)
    content = msgspec.json.encode(Inheritance(handed_down, tuple(attempts)))
    lineage = Lineage(
        fork=Fork(source.delivery, step, signing.digest(content), tuple(told), tell, authors(manifest, commits)),
        inheritance=content,
        agents=agents.inherited(source, records, agents.moved_by(earlier, attempts)),
        engine=manifest.engine,
        start=start,
        notices=tuple(_notices(source.delivery, step, workspace, goes_on)),
    )
    return Order(
        workflow,
        inputs={name: Given(value) for name, value in (types.from_text(manifest.inputs) | given).items()},
        repo=workspace.repo if workspace else None,
        agents=request.agents,
        id=request.id,
        base=workspace.base if workspace else None,
        copy=workspace.copy if workspace else (),
        lineage=lineage,
        efforts=request.efforts,
        labels=dict(manifest.labels),
        sandbox=request.sandbox,
    )


async def check_replay(admission: AdmissionParts, request: ForkOrder, known: Activation) -> None:
    """The same request is a replay even if its source has moved on since, or was pruned."""
    fork = known.manifest.fork
    source = admission.records.find(request.source) if fork and fork.source == request.source else None
    workflow = _package(admission, request, source or known)
    given, tell = await _feedback(admission, request, known, workflow)
    inputs = types.from_text(known.manifest.inputs)
    wanted = inputs | types.from_text((source or known).manifest.inputs) | given
    same = {
        "inputs": types.same(inputs, wanted),
        "message": fork is None or fork.tell == tell,
        "source": fork is not None and fork.source == request.source,
        "step": fork is None or request.step in (None, fork.step),
        "package": workflow.digest == known.manifest.snapshot,
    }
    raise_conflict(known.manifest, same)
    own, older = (agents.inherited(each, admission.records, {}) for each in (known, source or known))
    scripts, standing_in = {**own.scripts, **older.scripts}, own.standing_in + older.standing_in
    inherited = Inherited({**own.agents, **older.agents}, (), scripts, older.efforts, standing_in)
    refusals: list[Refused] = []
    choices = Choices(
        workflow.definition, request.agents, [], admission.providers, refusals, inherited, request.efforts
    )
    raise_all(refusals)
    chosen = choices.agents
    is_same = all(is_same_agent(each.agent, chosen[each.role, each.route]) for each in known.manifest.bindings)
    raise_conflict(known.manifest, {"bindings": is_same, "effort": choices.has_efforts_of(known.manifest)})


async def _feedback(
    admission: AdmissionParts, request: ForkOrder, source: Activation, workflow: Snapshot
) -> tuple[dict[str, Any], str | None]:
    """The new inputs and the message, checked."""
    refusals: list[Refused] = []
    inputs = await resolve_inputs(workflow.definition.workflows[0], request.inputs, admission.artifacts, refusals)
    raise_all([each for each in refusals if each.code != "input_missing"])  # The source has the others.
    tell = request.tell
    if tell is not None:
        tell = messages.checked(workflow.definition, await admission.environment.for_blanking(source.manifest), tell)
    return {name: inputs[name] for name in request.inputs}, tell


def _package(admission: AdmissionParts, request: ForkOrder, source: Activation) -> Snapshot:
    if not isinstance(request.inputs, Mapping):
        raise Refused("invalid_argument", "inputs must be a mapping.")
    may_choose = request.step is None and (request.inputs or request.tell is not None)
    if not isinstance(request.step, str) and not may_choose:
        raise Refused("invalid_argument", "fork takes the id of a step.")
    workflow = admission.records.snapshot(source) if request.workflow is None else request.workflow
    check_shape(Order(workflow, {}, None, request.agents, request.id, efforts=request.efforts))
    return workflow


async def _scripted_attempts(admission: AdmissionParts, source: Manifest) -> list[tuple[int, str]]:
    if not source.stand_ins and not any(binding.agent.resource for binding in source.bindings):
        return []
    episodes = await admission.journal.call(ReadEpisodes(source.delivery))
    return sorted((address.outermost_number(each.attempt), each.step) for each in episodes)


async def _start(admission: AdmissionParts, source: Manifest, commits: Sequence[Commit]) -> Start | None:
    """None with no workspace, and for a source that never began: its fork starts at the base."""
    if (workspace := source.workspace) is None:
        return None
    for folder in (workspace.repo, workspace.common_dir):
        if not os.path.isdir(folder):
            why = f"The repository of {source.delivery} is gone from {folder}. Put it back, then try again."
            raise Refused("repository_missing", why)
    facts = await admission.history.call(ReadFacts(source.delivery, "baseline"))
    own = next((each.fact.savepoint for each in facts if isinstance(each.fact, SavepointSet)), None)
    if (baseline := workspace.start.baseline if workspace.start else own) is None:
        return None
    savepoints = [commit.savepoint for commit in commits if commit.savepoint and not commit.frame]
    made = (each for commit in commits if not commit.frame for each in (commit.changes or {}).values())
    changes = [change.commit for each in made for change in (each if isinstance(each, list) else [each]) if change]
    shown = [each.tree for commit in commits if commit.shown for each in commit.shown.span or ()]
    return await in_git_thread(files.plan_start, admission.home, source, [baseline, *savepoints], changes, shown)


def _notices(delivery: str, step: str, workspace: Workspace | None, goes_on: bool) -> Iterator[str]:
    where = f"to go on from its result at {step}" if goes_on else f"just before its latest visit of {step}"
    yield f"Forked from {delivery}, {where}."
    if workspace is None:
        return
    if workspace.in_place:
        yield f"{delivery} ran in place. Its fork has a fresh worktree, without your git-ignored files."
    branch = workspace.publish.removeprefix("refs/heads/")
    if workspace.remote:
        yield f"A fork pushes nothing. Its branch will be in {workspace.repo}."
    elif branch != f"jumar/{delivery}":
        yield f"A fork publishes to a branch of its own, and leaves {branch} alone."
