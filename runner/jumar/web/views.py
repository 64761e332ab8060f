"""What the page is told about one Delivery. Results and logs stay out until their attempt is opened."""

from collections.abc import Iterator
from typing import Any

import msgspec

from jumar.system.home import Home
from jumar_schemas.history import Attempt, Visit
from jumar_schemas.reports import Report

MAX_NOTE = 200
OUTPUT_TAIL = 48_000
"""Bytes at the end of each output. The page shows 50,000 characters of a text before it asks."""
_NO_SUCCESS = ("failure", "incomplete", "cancelled")


async def delivery(home: Home, report: Report) -> dict[str, Any]:
    history = home.history
    activation = history.activation(report.delivery)
    manifest, workflow = activation.manifest, activation.definition.workflows[0]
    timeline, fork, workspace = await history.timeline(report.delivery), manifest.fork, manifest.workspace
    return {
        "row": msgspec.structs.replace(await history.row(report.delivery), pending=()),
        "report": msgspec.structs.replace(report, results={}),
        "description": workflow.description,
        "inputs": msgspec.json.decode(manifest.inputs),
        "agents": [[each.role, each.route, each.agent.provider, each.agent.model] for each in manifest.bindings],
        "engine": manifest.engine,
        "snapshot": manifest.snapshot,
        "base": workspace and workspace.base,
        "fork": fork and {"source": fork.source, "step": fork.step},
        "failed_step": await home.failed_step(report.delivery) if report.status in _NO_SUCCESS else None,
        "has_artifacts": any(each.artifacts for each in activation.definition.workflows),
        "drawing": await history.drawing(report.delivery, report.status),
        "timeline": [line for visit in timeline.visits for line in _lines(visit)],
    }


async def attempt(home: Home, delivery: str, key: str) -> dict[str, Any]:
    """`key` is that of a line of the timeline."""
    logs = await home.logs(delivery, key=key, tail=OUTPUT_TAIL)
    visit = logs.visits[0]
    found = next((each for each in visit.attempts if each.key == key), None)
    return {
        "visit": msgspec.structs.replace(visit, attempts=()),
        "attempt": found,
        "is_last": not found or found is visit.attempts[-1],
        "transcript": logs.transcripts.get(key),
    }


def _lines(visit: Visit) -> Iterator[dict[str, Any]]:
    """One for each attempt, or one for a visit that has none."""
    attempts: tuple[Attempt | None, ...] = visit.attempts or (None,)
    for each in attempts:
        is_last = each is attempts[-1]
        rejection = each.rejection if each else None
        error = rejection or (visit.error if is_last else None)
        yield {
            "key": (each or visit).key,
            "name": visit.name,
            "node": f"{visit.workflow}/{visit.step}" if visit.workflow else visit.step,
            "kind": visit.kind,
            "depth": visit.depth,
            "number": each.number if each else None,
            "outcome": each.outcome if each and (rejection or not is_last) else visit.outcome,
            "started_at": (each or visit).started_at,
            "ended_at": (each or visit).ended_at,
            "usage": each.usage if each else None,
            "note": (error.message if error else _gist(visit.result) if is_last else "")[:MAX_NOTE],
            "passed": visit.result.get("passed") if is_last and isinstance(visit.result, dict) else None,
            "changed_files": bool(each and each.kept) or (is_last and visit.changed_files),
            "undone": visit.undone,
            "inherited": visit.inherited,
        }


def _gist(result: Any) -> str:
    if not isinstance(result, dict):
        return "" if result is None else msgspec.json.encode(result).decode()
    if "exit_code" in result:
        return f"exit {result['exit_code']}"
    return " · ".join(
        value[:MAX_NOTE] if isinstance(value, str) else f"{name}: {msgspec.json.encode(value).decode()}"
        for name, value in result.items()
        if isinstance(value, str | int | float) and value != ""
    )
