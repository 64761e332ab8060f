"""What a person wants beside a report: the files that changed, and the step to go on from."""

from contextlib import suppress
from typing import NamedTuple

from jumar.system.home import Home
from jumar_schemas.activation import Workspace
from jumar_schemas.errors import Refused
from jumar_schemas.history import FileChange
from jumar_schemas.reports import Report


class ReportDetails(NamedTuple):
    workspace: Workspace | None = None
    files: tuple[FileChange, ...] = ()
    last_step: str | None = None
    """After `failure` or `incomplete`: the last step of the outermost workflow that did more than end it."""


async def details_of(home: Home, report: Report, as_json: bool) -> ReportDetails:
    """The report matters more, so what cannot be read, as when the repository is gone, is left out."""
    if as_json:
        return ReportDetails()
    files: tuple[FileChange, ...] = ()
    steps = []
    with suppress(Refused):
        files = (await home.history.diff(report.delivery, limit=0)).files
    if report.status in ("failure", "incomplete"):
        with suppress(Refused):
            visits = (await home.history.timeline(report.delivery)).visits
            steps = [visit.step for visit in visits if visit.parent is None and visit.kind not in ("end", "setup")]
    workspace = home.history.activation(report.delivery).manifest.workspace
    return ReportDetails(workspace, files, steps[-1] if steps else None)
