"""Turns a request into a signed activation, or into one refusal that lists all that is wrong. It makes nothing."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jumar.admission import workspace as workspaces
from jumar.admission.bindings import Choices, ask_programs, is_same_agent, misspelt_roles
from jumar.admission.host_code import freeze_code
from jumar.admission.independence import check_independence
from jumar.admission.inputs import resolve_inputs, with_plain_inputs
from jumar.admission.instructions import repo_instructions
from jumar.admission.labels import checked_labels
from jumar.admission.leaks import declared_secrets, find_leaks
from jumar.admission.needs import check_repository
from jumar.admission.orders import Order
from jumar.admission.parts import AdmissionParts
from jumar.admission.sandbox import check_sandbox
from jumar.config.sandbox import chosen_sandbox
from jumar.config.settings import read_settings
from jumar.observation.switch import current_traceparent
from jumar_actors.kernel import clock, signing
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.language import types
from jumar_actors.language.compiler import compile_definition
from jumar_actors.language.rules import artifacts, selection
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_actors.providers.registry import credentials_of
from jumar_actors.system import runtime
from jumar_schemas.activation import Activation, Manifest
from jumar_schemas.address import OUTERMOST
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.wording import how_to, option

# It becomes part of a branch's name and of a folder's.
ID = re.compile(r"(?!.*\.\.)(?!.*\.(lock)?$)[A-Za-z0-9][A-Za-z0-9._-]{0,79}")


class FrozenOrder(NamedTuple):
    activation: Activation
    is_replay: bool
    resources: Mapping[str, bytes] = {}
    notices: tuple[str, ...] = ()


async def freeze(admission: AdmissionParts, order: Order) -> FrozenOrder:
    order = with_plain_inputs(order)
    check_shape(order)
    labels = checked_labels(order.labels)
    sandbox = chosen_sandbox(admission.settings.sandbox, order.sandbox)
    snapshot, refusals, notices = order.workflow, list[Refused](), list[str]()
    definition, root, files = snapshot.definition, None, [admission.settings]
    inputs = await resolve_inputs(definition.workflows[0], order.inputs, admission.artifacts, refusals)
    if not refusals:
        with _collecting(refusals):
            check_paths(snapshot, inputs)
    if order.repo is not None:
        with _collecting(refusals):
            root = await in_git_thread(workspaces.find_root, Path(order.repo))
            files.append(own := read_settings(root))
            for table in ("providers", "sandbox", "notify") if root != admission.home else ():
                if getattr(own, table):
                    notices.append(f"[{table}] in {own.path} is ignored: only {admission.settings.path} may set it.")
    notices += misspelt_roles(definition, files)
    lineage = order.lineage
    inherited = lineage.agents if lineage else None
    choices = Choices(definition, order.agents, files, admission.providers, refusals, inherited, order.efforts)
    if skipped := ", ".join(choices.unasked_stand_ins):
        notices.append(
            f"A script that {option('--agent')} did not name stands in for these commands, "
            f"which will not run: {skipped}"
        )
    if order.id and (known := admission.records.find(order.id)):
        raise_all(refusals)
        _check_replay(known.manifest, order, inputs, choices, root)
        return FrozenOrder(known, is_replay=True)

    if root or order.repo is None:
        with _collecting(refusals):
            await check_repository(definition, root, dict(choices.stand_ins))
    bindings = choices.bind()
    code = freeze_code(admission.code, definition, choices, refusals)
    if not refusals:
        bindings = await ask_programs(
            bindings, admission.home, admission.environment, refusals, choices.with_mcp_urls()
        )
    if not refusals:
        notices += check_independence(definition, bindings, inputs, lineage.fork if lineage else None, refusals)
    credentials = tuple(sorted({name for binding in bindings for name in credentials_of(binding.agent)}))
    environment = admission.environment.also_hiding(credentials, declared := declared_secrets(definition))
    notices += (
        f"`secrets` names {name}, but that is a Provider's key, which no step gets. Give the step another variable."
        for name in filter(environment.is_credential, declared)
    )
    with _collecting(refusals):
        notices += check_sandbox(sandbox, definition, bindings, choices.stand_ins, admission.settings.path)
    nonce = secrets.token_hex(8)
    delivery = order.id or f"{re.sub('[^a-z0-9]+', '-', snapshot.name.lower()).strip('-')[:24] or 'run'}-{nonce[-8:]}"
    workspace = instructions = None
    if root:
        with _collecting(refusals):
            folder = admission.home / "worktrees" / f"{delivery}-{nonce[:6]}"
            workspace, found = await in_git_thread(workspaces.plan_workspace, order, root, delivery, folder)
            notices += found
            if any(role.repo_instructions for workflow in definition.workflows for role in workflow.roles):
                instructions = await in_git_thread(repo_instructions, workspace)
    refusals += await find_leaks(order, inputs, environment, workspace)
    raise_all(refusals)

    settings = sorted({(binding.agent.provider, binding.agent.settings) for binding in bindings})
    engine = lineage.engine if lineage else order.engine or admission.engine
    manifest = Manifest(
        delivery=delivery,
        nonce=nonce,
        admitted_ms=round(clock.now() * 1000),
        snapshot=snapshot.digest,
        engine=engine,
        configuration=signing.digest(msgspec.json.encode((engine, settings))),
        inputs=types.to_text(inputs),
        bindings=bindings,
        workspace=workspace,
        stand_ins=choices.stand_ins,
        credentials=credentials,
        traceparent=current_traceparent(),
        repo_instructions=environment.redact(instructions),
        fork=lineage.fork if lineage else None,
        runtime=runtime.RUNTIME,
        code=code,
        labels=labels,
        secrets=declared,
        own_environment=environment.source is not None,
        sandbox=sandbox,
    )
    resources = {
        digest: data for digest, data in choices.resources.items() if not admission.records.has_resource(digest)
    }
    if not admission.records.has_resource(snapshot.digest):
        resources |= _resources(snapshot)
    if lineage:
        resources[lineage.fork.inheritance] = lineage.inheritance
        notices += lineage.notices
    activation = Activation(manifest, definition, admission.records.signer.sign(manifest))
    return FrozenOrder(activation, False, resources, tuple(notices))


def check_shape(order: Order) -> None:
    if not isinstance(order.workflow, Snapshot):
        raise Refused("invalid_argument", "admit takes the Snapshot that jumar.load_workflow or parse_workflow gives.")
    if compile_definition(order.workflow.definition).digest != order.workflow.digest:
        raise Refused("snapshot_mismatch", "This Snapshot was altered. Load the package again.")
    if not all(isinstance(each, Mapping) for each in (order.inputs, order.agents, order.efforts)):
        raise Refused(
            "invalid_argument",
            "inputs must be a mapping or a model of JSON values, and agent and effort each a text or a mapping.",
        )
    if order.id is not None and not (isinstance(order.id, str) and ID.fullmatch(order.id)):
        raise Refused(
            "invalid_id",
            f"{order.id!r} cannot be an id, which is part of a branch's name. "
            "Use up to 80 letters, digits, -, _ and single dots.",
        )
    if order.repo is None and (order.base or order.publish or order.in_place or order.copy):
        raise Refused("invalid_argument", "base, publish, in_place and copy need a repo.")


def check_paths(snapshot: Snapshot, inputs: dict[str, Any]) -> None:
    """Globs and Artifact paths may use inputs. A sub-workflow's are known only when it is entered."""
    frame = Frame(OUTERMOST, compile_definition(snapshot.definition).graphs[0], inputs)
    try:
        artifacts.view(frame, {})
        for step in frame.graph.workflow.steps:
            selection.scope(
                frame, msgspec.structs.replace(step, write=None) if selection.is_narrowed_later(step) else step
            )
    except AttemptFailed as failed:
        raise Refused("invalid_input", failed.error.message) from None


def _resources(snapshot: Snapshot) -> dict[str, bytes]:
    contents = dict(snapshot.contents)
    for file in (file for workflow in snapshot.definition.workflows for file in workflow.files):
        if signing.digest(contents.get(file.digest, b"")) != file.digest:
            raise Refused("resource_mismatch", f"{file.path} in this Snapshot was altered. Load the package again.")
    return contents | {snapshot.digest: signing.canonical(snapshot.definition)}


def _check_replay(known: Manifest, order: Order, inputs: dict[str, Any], choices: Choices, root: Path | None) -> None:
    workspace = known.workspace
    was = {(binding.role, binding.route): binding.agent for binding in known.bindings}
    same = {
        "package": known.snapshot == order.workflow.digest,
        "inputs": types.same(types.from_text(known.inputs), inputs),
        "bindings": was.keys() == choices.agents.keys()
        and all(is_same_agent(was[key], agent) for key, agent in choices.agents.items()),
        "effort": choices.has_efforts_of(known),
        "repository": (workspace and workspace.repo) == (root and str(root)),
        "in_place": not workspace or workspace.in_place or not order.in_place,
        "publish": not workspace
        or not order.publish
        or workspace.publish in (order.publish, f"refs/heads/{order.publish}"),
        "labels": dict(known.labels) == dict(order.labels),
        "sandbox": order.sandbox in (None, known.sandbox.mode),
        "source": known.fork == (order.lineage.fork if order.lineage else None),
    }
    raise_conflict(known, same)


def raise_conflict(known: Manifest, same: Mapping[str, bool]) -> None:
    if differing := [name for name, is_same in same.items() if not is_same]:
        raise Refused(
            "id_conflict",
            f"{known.delivery} exists, and differs in: {', '.join(differing)}. "
            f"Choose another id, or go on with that one: {how_to('resume', known.delivery)}",
        )


@contextmanager
def _collecting(refusals: list[Refused]) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        refusals.append(refusal)


def raise_all(refusals: list[Refused]) -> None:
    if refusals:
        raise Refused(refusals[0].code, "\n".join(dict.fromkeys(refusal.message for refusal in refusals)))
