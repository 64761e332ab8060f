"""A report as a person reads it: the status, why, what changed, and what to type next."""

import itertools
import shlex
import sys
import textwrap
from pathlib import Path
from typing import Any

from jumar.cli.output import inert, paint, print_json, show
from jumar_actors.kernel import clock
from jumar_actors.language import types
from jumar_schemas.activation import Workspace
from jumar_schemas.reports import Pending, Report, Status
from jumar_schemas.snapshot import TERMINALS

MAX_PATH = 24
CONFLICT = 7
_EXITS: dict[Status, int] = {
    "success": 0,
    "failure": 1,
    "waiting": 3,
    "intervention": 4,
    "incomplete": 5,
    "cancelled": 6,
}
_COLOURS = {"success": "green", "failure": "red", "running": "bold", "cancelled": "dim"}


def exit_code(report: Report) -> int:
    if report.status == "success" and report.publication and report.publication.state == "conflict":
        return CONFLICT
    return _EXITS.get(report.status, 130)


def coloured(status: Status, width: int = 0) -> str:
    return paint(f"{status:{width}}", _COLOURS.get(status, "yellow"), sys.stdout)


def print_report(report: Report, workspace: Workspace | None, as_json: bool) -> None:
    if as_json:
        print_json(report)
        return
    rows = [("path", _path(report.path)), ("reason", report.reason or "")]
    if report.error and report.error.message not in (report.reason or ""):
        rows.append(("error", report.error.message))
    rows += [
        (name, value if isinstance(value, str) else types.to_text(value))
        for name, value in (report.outputs or {}).items()
    ]
    rows.append(("usage", _usage(report.usage)))
    if report.status not in TERMINALS:
        rows.append(("worktree", report.worktree or ""))
    if workspace:
        rows += _result(report, workspace)
    for pending in report.pending:
        rows += _request(report, pending)
    if sum(pending.kind == "intervention" for pending in report.pending) > 1:
        rows.append(("note", "resume --recover rules on all of these. For one, or to give a result, use answer."))
    if report.status in ("ready", "interrupted", "waiting") and not report.error:
        rows.append(("then" if report.pending else "next", f"jumar resume {report.delivery}"))
    width = max(8, *(len(name) for name, _ in rows))
    show(f"{coloured(report.status)}  {report.delivery}")
    for name, text in rows:
        if text:
            body = textwrap.indent(inert(text).strip("\n"), " " * (width + 4))
            show(f"  {paint(f'{name:{width}}', 'dim', sys.stdout)}  {body.lstrip()}")


def _path(path: list[str]) -> str:
    runs = ((step, len(list(repeats))) for step, repeats in itertools.groupby(path))
    steps = [step if times == 1 else f"{step} x{times}" for step, times in runs]
    return " > ".join(steps if len(steps) <= MAX_PATH else [*steps[:4], f"({len(steps) - 16} more)", *steps[-12:]])


def _usage(usage: dict[str, Any]) -> str:
    if not usage or usage == {"tokens": 0, "cost": 0}:
        return ""
    tokens = "tokens unknown" if usage["tokens"] is None else f"{usage['tokens']:,} tokens"
    return f"{tokens}, " + (
        "cost unknown" if usage["cost"] is None else f"${usage['cost']:.{2 if usage['cost'] >= 0.1 else 4}f}"
    )


def _result(report: Report, workspace: Workspace) -> list[tuple[str, str]]:
    publication = report.publication
    if not publication or not publication.ref:
        return []
    if publication.state == "unchanged" or publication.commit == workspace.base:
        return [("result", "nothing was published" if "kept at" in (report.reason or "") else "no file changed")]
    name = publication.ref.removeprefix("refs/heads/")
    where = f"branch {name}" if publication.state == "published" else f"not published; kept at {name}"
    git = "git" if Path.cwd().is_relative_to(workspace.repo) else f"git -C {shlex.quote(workspace.repo)}"
    return [("result", where), ("next", f"{git} log -p {workspace.base[:12]}..{shlex.quote(name)}")]


def _request(report: Report, pending: Pending) -> list[tuple[str, str]]:
    prompt = pending.prompt if pending.kind == "intervention" else f"{pending.step}: {pending.prompt}"
    rows: list[tuple[str, str]] = [(pending.kind, prompt)]
    if pending.expires_at and pending.expires_at.timestamp() <= clock.now():
        return [*rows, ("expired", "its time has run out, and it takes no answer")]
    if pending.expires_at:
        rows.append(("expires", pending.expires_at.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")))
    if pending.kind != "intervention" or len(report.pending) > 1:
        example = shlex.quote("..." if pending.kind == "question" else types.to_text(_example(pending.schema)))
        rows.append(("answer", f"jumar answer {report.delivery} {example} --request {pending.request}"))
    if pending.kind == "wait":
        rows.append(("type", types.describe(pending.schema)))
    return rows


def _example(schema: Any) -> Any:
    match schema:
        case {"enum": [first, *_]}:
            return first
        case {"properties": dict(fields)}:
            return {name: _example(kind) for name, kind in fields.items() if name in schema.get("required", ())}
        case {"type": str(kind)}:
            return {"boolean": True, "integer": 0, "number": 0, "array": [], "object": {}}.get(kind, "...")
    return "..."
