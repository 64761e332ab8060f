"""A Delivery as an Execution, through the operations that any host has."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from jumar.work import Dispatch, Execution, Observation, Provider, Ref
from jumar.work.context import ProviderContext
from jumar.work.model import Outcome
from jumar.work.providers import requests
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Report, Status
from jumar_schemas.wording import either

KEY = "delivery"
_OUTCOMES: dict[Status, Outcome] = {
    "success": "succeeded",
    "failure": "failed",
    "incomplete": "failed",
    "cancelled": "cancelled",
}


class _DeliveryRequest(msgspec.Struct, frozen=True):
    id: str


class Deliveries(Provider):
    supports_resume = True
    start_is_repeatable = True

    def __init__(self, context: ProviderContext) -> None:
        self._deliveries = context.deliveries

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        return _native(await self._deliveries.activation(requests.parse(KEY, request, _DeliveryRequest).id))

    async def start(self, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        await self._execute(requests.parse(KEY, request, _DeliveryRequest).id, dispatch)

    async def resume(self, execution: Execution, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        delivery = execution.native.native_id
        if request:
            answer = either(f"jumar answer {delivery} VALUE --request R", f"system.answer({delivery!r}, ...)")
            raise requests.invalid(KEY, f"it takes no value. Answer first: {answer}")
        await self._execute(delivery, dispatch)

    async def cancel(self, execution: Execution) -> None:
        await self._deliveries.cancel(execution.native.native_id)

    async def observe(self, execution: Execution) -> Observation:
        delivery = execution.native.native_id
        report = await self._deliveries.inspect(delivery)
        workspace = (await self._deliveries.activation(delivery)).manifest.workspace
        if workspace is None:
            return observation_of(report, [], ())
        repo = requests.file_ref("WorkspaceRef", Path(workspace.repo))
        given = [workspace.base, workspace.first_commit, *([workspace.start.head] if workspace.start else [])]
        # In place, its result also holds what the user had not committed.
        if workspace.in_place and (ended := report.publication) and ended.state == "withheld" and ended.commit:
            with suppress(Refused):
                given += [] if (await self._deliveries.diff(delivery, limit=0)).files else [ended.commit]
        return observation_of(report, [repo], tuple(given))

    async def _execute(self, delivery: str, dispatch: Dispatch) -> None:
        activation = await self._deliveries.activation(delivery)
        await dispatch.begin(_native(activation))
        if (await self._deliveries.inspect(delivery)).status not in _OUTCOMES:
            await dispatch.running()
        await self._deliveries.resume(delivery)


def observation_of(report: Report, inputs: list[Ref], began_on: tuple[str, ...]) -> Observation:
    """`began_on` are the commits that it was given, and so has not made."""
    outcome = _OUTCOMES.get(report.status)
    return Observation(
        "terminal" if outcome else "active",
        outcome,
        resumable_now=not outcome and report.status != "running",
        detail=_detail(report),
        inputs=inputs,
        outputs=_result(report, began_on),
    )


def _native(activation: Activation) -> Ref:
    name = activation.definition.workflows[0].name
    title = requests.title(f"{activation.delivery} of {name}")
    return Ref("WorkflowInstanceRef", KEY, activation.delivery, metadata={"title": title})


def _detail(report: Report) -> str:
    steps = ", ".join(pending.step for pending in report.pending if pending.step)
    why = report.reason or (report.error.message if report.error else "")
    if report.publication and report.publication.state == "conflict":
        why = "its publication met a conflict"
    if report.pending:
        why = f"it needs you first, see jumar status {report.delivery}"
    if report.status in ("success", "failure", "cancelled"):
        return why
    return report.status + (f" at {steps}" if steps else "") + (f": {why}" if why else "")


def _result(report: Report, began_on: tuple[str, ...]) -> list[Ref]:
    publication = report.publication
    if not (publication and publication.commit and publication.ref) or publication.state == "unchanged":
        return []
    if publication.commit in began_on:
        return []
    name = publication.ref.removeprefix("refs/heads/")
    metadata = {"title": requests.title(f"{name} at {publication.commit[:12]}"), "publication": publication.state}
    return [Ref("ArtifactRef", "git", publication.commit, metadata=metadata)]
