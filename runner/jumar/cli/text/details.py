"""What a person wants beside a report: the files that changed, and the step to go on from."""

from contextlib import suppress
from typing import NamedTuple

from jumar.history.reader import History
from jumar_schemas.errors import Refused
from jumar_schemas.history import FileChange
from jumar_schemas.reports import Report


class ReportDetails(NamedTuple):
    files: tuple[FileChange, ...] = ()
    last_step: str | None = None
    """After `failure` or `incomplete`: the last step of the outermost workflow that did more than end it."""


async def details_of(history: History, report: Report) -> ReportDetails:
    """The report matters more, so what cannot be read, as when the repository is gone, is left out."""
    files: tuple[FileChange, ...] = ()
    steps = []
    with suppress(Refused):
        files = (await history.diff(report.delivery, limit=0)).files
    if report.status in ("failure", "incomplete"):
        with suppress(Refused):
            visits = (await history.timeline(report.delivery)).visits
            steps = [visit.step for visit in visits if visit.parent is None and visit.kind not in ("end", "setup")]
    return ReportDetails(files, steps[-1] if steps else None)
