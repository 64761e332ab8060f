"""A report as a person reads it: the status, why, what changed, and what to type next."""

import itertools
import shlex
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar.cli.text.output import coloured, inert, one_line, paint, print_json, show, spelled_out
from jumar.cli.text.quantities import exact_usage, paused
from jumar.system.home import Home
from jumar_actors.kernel import clock
from jumar_actors.language import types
from jumar_actors.language.examples import answer_command
from jumar_schemas.activation import Workspace
from jumar_schemas.errors import Refused
from jumar_schemas.history import FileChange
from jumar_schemas.reports import Pending, Report, Status
from jumar_schemas.snapshot import TERMINALS

MAX_PATH = 24
MAX_FILES = 10
CONFLICT = 7
_EXITS: dict[Status, int] = {
    "success": 0,
    "failure": 1,
    "waiting": 3,
    "intervention": 4,
    "incomplete": 5,
    "cancelled": 6,
}
_TO_TYPE = ("answer", "ask back", "then", "next")


class ReportDetails(NamedTuple):
    """What a person wants beside a report."""

    workspace: Workspace | None = None
    files: tuple[FileChange, ...] = ()
    failed_step: str | None = None
    unread: tuple[str, ...] = ()
    """Messages that no agent has had."""
    is_kept: bool = False
    """A detached process will carry it on."""
    is_cancelling: bool = False
    needs_host_code: bool = False


async def details_of(home: Home, report: Report, as_json: bool) -> ReportDetails:
    """The report matters more, so what cannot be read, as when the repository is gone, is left out."""
    if as_json:
        return ReportDetails()
    files: tuple[FileChange, ...] = ()
    step = None
    with suppress(Refused):
        files = (await home.diff(report.delivery, limit=0)).files
    if report.status in ("failure", "incomplete"):
        with suppress(Refused):
            step = await home.failed_step(report.delivery)
    manifest = home.history.activation(report.delivery).manifest
    is_kept = (
        report.status in ("waiting", "ready") and (await home.scheduler.outlook(report.delivery)).is_kept_elsewhere
    )
    unread = tuple(each.text for each in home.unread(report.delivery))
    is_cancelling = report.status not in TERMINALS and (await home.history.row(report.delivery)).is_cancelling
    needs_host_code = bool(manifest.code or manifest.own_environment)
    return ReportDetails(manifest.workspace, files, step, unread, is_kept, is_cancelling, needs_host_code)


def exit_code(report: Report) -> int:
    if report.status == "success" and report.publication and report.publication.state == "conflict":
        return CONFLICT
    return _EXITS.get(report.status, 130)


def print_report(
    report: Report, details: ReportDetails, as_json: bool, *, flags: str = "", more: Sequence[tuple[str, str]] = ()
) -> None:
    """`flags` are those by which a command reaches a Delivery that is not in this home. `more` rows come last."""
    if as_json:
        print_json(report)
        return
    rows = [("path", _path(report.path)), ("reason", report.reason or "")]
    if report.paused:
        rows.append(("now", f"{report.paused.step} is {paused(report.paused)}, and then goes on by itself"))
    if report.error and report.error.message not in (report.reason or ""):
        rows.append(("error", report.error.message))
    rows += [
        (name, value if isinstance(value, str) else types.to_text(value))
        for name, value in (report.outputs or {}).items()
    ]
    if report.usage and report.usage != {"tokens": 0, "cost": 0}:
        rows.append(("usage", exact_usage(report.usage["tokens"], report.usage["cost"])))
    rows += [("unread", f"no agent has had your message: {one_line(text, 200)}") for text in details.unread]
    rows.append(("changed", _changes(details.files)))
    if report.status not in TERMINALS:
        rows.append(("worktree", report.worktree or ""))
    if details.workspace:
        rows.append(("result", _result(report, details.workspace)))
    if not flags:
        rows.append(("logs", f"jumar logs {report.delivery}{' --follow' if report.status == 'running' else ''}"))
        rows.append(("diff", f"jumar diff {report.delivery}" if details.files else ""))
    for pending in report.pending:
        rows += _request(report, pending, flags)
    if sum(pending.kind == "intervention" for pending in report.pending) > 1:
        rows.append(("note", "Without --request, resume --recover rules on all of these."))
    if not flags:
        rows.append(("then" if report.pending else "next", _next(report, details)))
    if details.is_cancelling:
        rows.append(("note", "The cancellation stands. From here on only its clean-up runs."))
    show(f"{coloured(report.status)}  {report.delivery}")
    _print_rows([*rows, *more])


def _print_rows(rows: Sequence[tuple[str, str]]) -> None:
    """Those with no text are left out. Every line of a text is indented, so none can pass for a row."""
    width = max([8, *(len(name) for name, text in rows if text)])
    for name, text in rows:
        if text:
            body = textwrap.indent(inert(text).strip("\n"), " " * (width + 4)).lstrip()
            body = paint(body, "bold", sys.stdout) if name in _TO_TYPE else body
            show(f"  {paint(f'{name:{width}}', 'dim', sys.stdout)}  {body}")


def _path(path: list[str]) -> str:
    runs = ((step, len(list(repeats))) for step, repeats in itertools.groupby(path))
    steps = [step if times == 1 else f"{step} x{times}" for step, times in runs]
    return " > ".join(steps if len(steps) <= MAX_PATH else [*steps[:4], f"({len(steps) - 16} more)", *steps[-12:]])


def _changes(files: Sequence[FileChange]) -> str:
    shown = files if len(files) <= MAX_FILES else files[: MAX_FILES - 1]
    counts = [_lines([file]) if file.added is not None else "binary" for file in shown]
    lines = [
        f"{count:{max(map(len, counts))}}  {one_line(spelled_out(file.path), 200)}{_how(file)}"
        for count, file in zip(counts, shown, strict=True)
    ]
    if rest := files[len(shown) :]:
        lines.append(f"and {len(rest):,} more files, {_lines(rest)}")
    return "\n".join(lines)


def _lines(files: Sequence[FileChange]) -> str:
    return f"+{sum(file.added or 0 for file in files)} -{sum(file.removed or 0 for file in files)}"


def _how(file: FileChange) -> str:
    renamed = f" (was {one_line(spelled_out(file.old_path or ''), 200)})"
    return {"added": " (new)", "deleted": " (deleted)", "renamed": renamed}.get(file.status, "")


def _result(report: Report, workspace: Workspace) -> str:
    publication = report.publication
    if not publication or not publication.ref:
        return ""
    if publication.state == "unchanged" or publication.commit == workspace.base:
        return "nothing was published" if "kept at" in (report.reason or "") else "no file changed"
    name = publication.ref.removeprefix("refs/heads/")
    return f"branch {name}" if publication.state == "published" else f"not published; kept at {name}"


def _next(report: Report, details: ReportDetails) -> str:
    if report.status in ("ready", "interrupted", "waiting") and not report.error:
        return "it goes on by itself" if details.is_kept else f"jumar resume {report.delivery}"
    if details.failed_step and details.needs_host_code:
        return f'in the program that started it: await system.fork("{report.delivery}", "{details.failed_step}")'
    if details.failed_step:
        return f"jumar fork {report.delivery} --from {details.failed_step}"
    publication, workspace = report.publication, details.workspace
    if not workspace or workspace.in_place or workspace.remote or not publication or not publication.ref:
        return ""
    # A branch of the user's own choice is where they wanted it.
    is_ours = publication.ref == f"refs/heads/jumar/{report.delivery}"
    if publication.state == "conflict" or (publication.state == "published" and is_ours):
        git = "git" if Path.cwd().is_relative_to(workspace.repo) else f"git -C {shlex.quote(workspace.repo)}"
        return f"{git} merge {shlex.quote(publication.ref.removeprefix('refs/heads/'))}"
    return ""


def _request(report: Report, pending: Pending, flags: str) -> list[tuple[str, str]]:
    prompt = pending.prompt if pending.kind == "intervention" else f"{pending.step}: {pending.prompt}"
    rows: list[tuple[str, str]] = [(pending.kind, prompt)]
    if pending.expires_at and pending.expires_at.timestamp() <= clock.now():
        return [*rows, ("expired", "its time has run out, and it takes no answer")]
    if pending.expires_at:
        rows.append(("expires", pending.expires_at.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")))
    if pending.kind != "intervention" or len(report.pending) > 1:
        rows.append(("answer", answer_command(report.delivery, pending, flags)))
    if pending.briefing:
        rows.append(("ask back", f"{answer_command(report.delivery, pending, flags)} --ask-back"))
    if pending.kind == "wait":
        rows.append(("type", types.describe(pending.schema)))
    return rows
