"""From a request to Submissions, with every check that needs no worker, and from a Submission back to an Order."""

import re
import secrets
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jumar.admission import clones
from jumar.admission.admit import Admission
from jumar.admission.bindings import Choices
from jumar.admission.freeze import ID, check_paths
from jumar.admission.inputs import resolve_inputs
from jumar.admission.orders import Order
from jumar.fleet.connection import SECRETS
from jumar.fleet.messages import FORMAT, MAX_SUBMISSION, TOO_NEW, Course, FleetStanding, Submission
from jumar.package.given import Given
from jumar.package.script import load_script
from jumar.system.home import Home
from jumar_actors.kernel import signing
from jumar_actors.kernel.tasks import task_group
from jumar_actors.kernel.threads import in_checkout_thread
from jumar_actors.language import types
from jumar_schemas.base import Frozen
from jumar_schemas.errors import Refused
from jumar_schemas.script import Script
from jumar_schemas.snapshot import Snapshot
from jumar_schemas.workspace import Remote

MAX_LISTED = 20


class Target(NamedTuple):
    """What differs between the Deliveries of a batch."""

    id: str | None
    repo: str
    base: str
    publish: str | None
    inputs: Mapping[str, Any]
    place: str = ""
    """Its file and line, which start each message about it."""


class _Cargo(Frozen, frozen=True):
    snapshot: Snapshot
    scripts: dict[str, Script]


def unpack(submission: Submission, cache: Path, remote: Remote) -> Order:
    """Admission checks the Snapshot's digests, as it does any other's. A script is never read from a worker's disk."""
    if submission.format > FORMAT:
        raise Refused(TOO_NEW.code, TOO_NEW.message)
    try:
        cargo = msgspec.json.decode(zlib.decompress(submission.cargo), type=_Cargo)
        agents: dict[str, str | Script] = {
            selector: cargo.scripts[spec] if spec.startswith("script:") else spec
            for selector, spec in submission.agents.items()
        }
        kinds = types.from_text(cargo.snapshot.definition.workflows[0].inputs).get("properties", {})
        given = types.from_text(submission.inputs).items()
    except (zlib.error, ValueError, LookupError) as error:
        why = f"This worker cannot read the submission ({error}). Submit with the version of Jumar that workers have."
        raise Refused("snapshot_mismatch", why) from None
    inputs = {name: Given(value) if kinds.get(name) == types.ARTIFACT else value for name, value in given}
    return Order(
        cargo.snapshot,
        inputs,
        cache,
        agents,
        submission.delivery,
        submission.base,
        submission.publish,
        remote=remote,
        efforts=submission.efforts,
    )


def may_publish(snapshot: Snapshot) -> bool:
    """One that can change no file needs no right to push."""
    return any(
        any(role.write for role in workflow.roles)
        or any(artifact.path for artifact in workflow.artifacts)
        or any(step.write for step in workflow.steps)
        for workflow in snapshot.definition.workflows
    )


class Packer:
    def __init__(
        self, home: Home, snapshot: Snapshot, agents: Mapping[str, str], efforts: Mapping[str, str], work: str | None
    ) -> None:
        admission = home.admission
        self._admission, self._snapshot, self._efforts, self._work = admission, snapshot, dict(efforts), work
        self._environment = admission.environment.also_hiding(SECRETS)
        self._agents, scripts = _freeze_agents(admission, snapshot, agents, efforts)
        cargo = _Cargo(snapshot, scripts)
        files = [content.decode(errors="replace") for _, content in snapshot.contents]
        self._refuse_keys([msgspec.to_builtins(cargo), files, self._agents], "The package or a script")
        self._cargo = zlib.compress(msgspec.json.encode(cargo))

    async def pack(self, targets: Sequence[Target]) -> list[Course]:
        """All of them, or one refusal that lists what is wrong."""
        courses: dict[int, Course] = {}
        refusals: dict[int, Refused] = {}

        async def pack_one(index: int, target: Target) -> None:
            try:
                courses[index] = await self._course(target)
            except Refused as refusal:
                refusals[index] = Refused(refusal.code, textwrap.indent(refusal.message, target.place))

        async with task_group() as tasks:
            for index, target in enumerate(targets):
                tasks.start_soon(pack_one, index, target)
        _raise_all([refusals[index] for index in sorted(refusals)])
        return [courses[index] for index in sorted(courses)]

    async def _course(self, target: Target) -> Course:
        snapshot, refusals = self._snapshot, list[Refused]()
        name = re.sub("[^a-z0-9]+", "-", snapshot.name.lower()).strip("-")[:24] or "run"
        delivery = f"{name}-{secrets.token_hex(4)}" if target.id is None else target.id
        if not ID.fullmatch(delivery):
            raise Refused("invalid_id", f"{delivery!r} cannot be an id. Use up to 80 letters, digits, - and _.")
        workflow = snapshot.definition.workflows[0]
        inputs = await resolve_inputs(workflow, target.inputs, self._admission.artifacts, refusals)
        _raise_all(refusals)
        check_paths(snapshot, inputs)
        self._refuse_keys([inputs, target.repo], "An input or the URL")
        branch = await in_checkout_thread(clones.check_target, target.repo, delivery, target.publish, self._environment)
        submission = Submission(
            format=FORMAT,
            delivery=delivery,
            repo=target.repo,
            base=await in_checkout_thread(clones.resolve_base, target.repo, target.base, self._environment),
            publish=target.publish,
            branch=branch,
            inputs=types.to_text(inputs),
            agents=self._agents,
            cargo=self._cargo,
            efforts=self._efforts,
        )
        if (size := len(msgspec.json.encode(submission))) > MAX_SUBMISSION:
            raise Refused(
                "too_large",
                f"The package and inputs take {size // 1024:,} KiB, and Temporal has room for "
                f"{MAX_SUBMISSION // 1024:,}. Move large files into the repository.",
            )
        # The base as it was written, so that a replay is still one after the branch has moved.
        efforts = sorted(self._efforts.items())
        asked = (snapshot.digest, inputs, self._agents, target.repo, target.base, branch, *efforts)
        standing = FleetStanding(
            delivery=delivery,
            workflow=snapshot.name[:100],
            repo=target.repo,
            base=submission.base,
            submitted_at=datetime.now(UTC),
            fingerprint=signing.digest(msgspec.json.encode(asked, order="deterministic")),
            work=self._work,
        )
        return Course(submission, standing)

    def _refuse_keys(self, value: Any, what: str) -> None:
        plain = msgspec.json.decode(msgspec.json.encode(value))
        if self._environment.redact(plain) != plain:
            raise Refused("invalid_input", f"{what} holds a key, and Temporal would store it. Take it out.")


def _freeze_agents(
    admission: Admission, snapshot: Snapshot, requested: Mapping[str, str], efforts: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, Script]]:
    """Each route is named, so that a worker's own `[agents]` is never used."""
    refusals: list[Refused] = []
    choices = Choices(
        snapshot.definition, requested, [admission.settings], admission.providers, refusals, efforts=efforts
    )
    _raise_all(refusals)
    scripts: dict[str, Script] = {}

    def frozen(script: Script) -> str:
        scripts[spec := f"script:{signing.digest(msgspec.json.encode(script, order='deterministic'))}"] = script
        return spec

    # A script that no route uses may still stand in for commands.
    agents = {
        selector: frozen(load_script(Path(spec.removeprefix("script:")).expanduser()))
        for selector, spec in requested.items()
        if spec.startswith("script:")
    }
    for (role, route), agent in choices.agents.items():
        script = agent.resource and msgspec.json.decode(choices.resources[agent.resource], type=Script)
        agents[f"{role}.{route}"] = frozen(script) if isinstance(script, dict) else f"{agent.provider}:{agent.model}"
    return agents, scripts


def _raise_all(refusals: Sequence[Refused]) -> None:
    if lines := list(dict.fromkeys(refusal.message for refusal in refusals)):
        more = [f"And {len(lines) - MAX_LISTED} more."] if len(lines) > MAX_LISTED else []
        raise Refused(refusals[0].code, "\n".join([*lines[:MAX_LISTED], *more]))
