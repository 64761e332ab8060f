"""`system.overview`: what a Delivery is, and how far it has come."""

from datetime import UTC, datetime

import msgspec

from jumar.history.reader import History
from jumar_actors.language.turning_point import turning_point
from jumar_schemas.history import OPEN
from jumar_schemas.overview import Overview

_NO_SUCCESS = ("failure", "incomplete", "cancelled")


async def overview(history: History, delivery: str) -> Overview:
    activation, row = history.activation(delivery), await history.row(delivery)
    manifest, definition, fork = activation.manifest, activation.definition, activation.manifest.fork
    visits = (await history.timeline(delivery)).visits
    failed = turning_point(definition, await history.commits(delivery)) if row.status in _NO_SUCCESS else None
    is_asleep = any(visit.kind == "sleep" and visit.outcome in OPEN for visit in visits)
    sleeps = await history.sleeps(delivery) if is_asleep else ()
    return Overview(
        row=row,
        description=definition.workflows[0].description,
        inputs=msgspec.json.decode(manifest.inputs),
        agents=tuple((each.role, each.route, each.agent.provider, each.agent.model) for each in manifest.bindings),
        engine=manifest.engine,
        snapshot=manifest.snapshot,
        base=manifest.workspace.base if manifest.workspace else None,
        forked_from=fork.source if fork else None,
        forked_at=fork.step if fork else None,
        failed_step=failed.step if failed else None,
        needs_host_code=bool(manifest.code or manifest.own_environment),
        has_artifacts=any(each.artifacts for each in definition.workflows),
        has_services=any(each.services for each in definition.workflows),
        visits=visits,
        sleeps={each.visit: datetime.fromtimestamp(each.until, UTC) for each in sleeps},
        isolated=await history.isolated(delivery),
        drawing=msgspec.to_builtins(await history.drawing(delivery, row.status)),
    )
