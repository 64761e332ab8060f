"""What the page is told about one Delivery. Results and logs stay out until their attempt is opened."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from jumar.system.home import Home
from jumar_schemas.history import NOT_SHOWN, Attempt, Diff, Visit, fills_tail
from jumar_schemas.overview import Overview
from jumar_schemas.reports import Report

MAX_NOTE = 200
MAX_FILES = 3000
OUTPUT_TAIL = 48_000
"""Bytes at the end of each output, until the reader asks for all of it."""
_AS_THEY_ARE = (
    *("description", "inputs", "agents", "engine", "snapshot", "base", "failed_step", "needs_host_code"),
    *("has_artifacts", "has_services", "isolated", "drawing"),
)


async def delivery(home: Home, report: Report) -> dict[str, Any]:
    overview = await home.overview(report.delivery)
    failing = {node["id"] for node in overview.drawing["nodes"] if node["is_meant_to_fail"]}
    lines = [line for visit in overview.visits for line in _lines(visit, report, overview.sleeps.get(visit.key))]
    return {name: getattr(overview, name) for name in _AS_THEY_ARE} | {
        "row": msgspec.structs.replace(overview.row, pending=()),
        "report": msgspec.structs.replace(report, results={}),
        "fork": _fork(home, overview),
        "input_types": home.input_types(report.delivery),
        "repos": home.repos(),
        "timeline": [each | {"is_intended": each["passed"] is False and each["node"] in failing} for each in lines],
    }


async def attempt(home: Home, delivery: str, key: str, whole: bool) -> dict[str, Any]:
    """`key` is that of a line of the timeline."""
    logs = await home.logs(delivery, key=key, tail=None if whole else OUTPUT_TAIL)
    visit = logs.visits[0]
    found = next((each for each in visit.attempts if each.key == key), None)
    transcript = logs.transcripts.get(key)
    outputs = [each.text for each in transcript.entries if each.kind == "output"] if transcript else []
    return {
        "visit": msgspec.structs.replace(visit, attempts=()),
        "attempt": found,
        "is_last": not found or found is visit.attempts[-1],
        "transcript": transcript,
        "has_more": not whole and any(text.startswith(NOT_SHOWN) for text in outputs),
        "is_result_cut": visit.kind == "command" and fills_tail((visit.result or {}).get("output", "")),
    }


def diff(found: Diff) -> dict[str, Any]:
    files = found.files
    added, removed = sum(each.added or 0 for each in files), sum(each.removed or 0 for each in files)
    return {
        "files": files[:MAX_FILES],
        "total": {"files": len(files), "added": added, "removed": removed},
        "is_cut": found.is_cut or len(files) > MAX_FILES,
        "note": found.note,
    }


def _fork(home: Home, overview: Overview) -> dict[str, Any] | None:
    """A source that is younger than its fork only has the same id."""
    if not (source := overview.forked_from):
        return None
    admitted = home.admitted_at(source)
    return {
        "source": source,
        "step": overview.forked_at,
        "is_pruned": not admitted or admitted > overview.row.admitted_at,
    }


def _lines(visit: Visit, report: Report, wakes_at: datetime | None) -> Iterator[dict[str, Any]]:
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
            "state": _state(visit, report) if is_last and not error else None,
            "wakes_at": wakes_at,
            "started_at": (each or visit).started_at,
            "ended_at": (each or visit).ended_at,
            "usage": each.usage if each else None,
            "note": (_first_and_last(error.message) if error else _note(visit) if is_last else "")[:MAX_NOTE],
            "passed": visit.result.get("passed") if is_last and isinstance(visit.result, dict) else None,
            "changed_files": bool(each and each.kept) or (is_last and visit.changed_files),
            "undone": visit.undone,
            "inherited": visit.inherited,
        }


def _first_and_last(text: str) -> str:
    """Of its lines, since a command says last why it failed."""
    lines = text.splitlines()
    return text if len(lines) < 3 else f"{lines[0]} … {lines[-1]}"


def _state(visit: Visit, report: Report) -> str | None:
    """A word that says more than its outcome."""
    if visit.outcome == "running" and visit.kind == "sleep":
        return "asleep"
    if visit.outcome == "running" and report.paused and report.paused.step == visit.step:
        return "paused"
    return "conflicts" if visit.kind == "merge" and visit.result and visit.result["conflicts"] else None


def _note(visit: Visit) -> str:
    if visit.kind == "merge" and visit.result:
        return f"in {', '.join(visit.result['conflicts'])}" if visit.result["conflicts"] else "merged cleanly"
    return _gist(visit.result)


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
