"""What travels through Temporal, and so is kept in its history. None of it holds a credential."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec

from jumar_schemas.base import Frozen, JsonText
from jumar_schemas.reports import Error, Pause, Publication, Report, Status
from jumar_schemas.workspace import Remote

DELIVERY, WORKER_REQUEST = "JumarDelivery", "JumarErrand"
"""The types of the two Temporal workflows. Temporal stores these names, so they never change."""
REQUEST_ACTIVITY = "errand"
MEMO = "jumar"
FORMAT = 2
"""Of a Submission. An older worker would drop the fields that it does not know, so a new field needs a new format."""
NEEDS_RESUME = ("usage_limit", "provider_outage", "provider_refused")
"""Errors after which a Delivery is not tried again until someone resumes it."""
REFUSED = "It was refused, and no step ran."
TOO_NEW = Error(
    "store_too_new", "A later Jumar submitted this, in a format that a worker cannot read. Upgrade them all."
)

# Temporal refuses a payload of over 2 MB, and warns of a memo of over 2 KB.
MAX_SUBMISSION = 1536 * 1024
MAX_ANSWER = MAX_REPORT = 512 * 1024
MAX_MEMO_ERROR = 800


def workflow_id(delivery: str) -> str:
    return f"jumar/{delivery}"


def own_queue(worker: str) -> str:
    """The task queue that this worker alone polls."""
    return f"jumar-worker-{worker}"


def facts_missing(delivery: str, worker: str) -> Error:
    why = f"The home of the worker {worker} no longer has this Delivery. End it with: jumar cancel {delivery}"
    return Error("facts_missing", f"{why}\nOr start it anew with: jumar resume {delivery} --elsewhere")


class Submission(Frozen, frozen=True, kw_only=True):
    format: int
    delivery: str
    repo: str
    base: str
    publish: str | None
    branch: str
    """The full name of the branch that a success goes to."""
    inputs: JsonText
    agents: dict[str, str]
    """A script stands as `script:DIGEST`."""
    cargo: bytes
    """The Snapshot and the scripts, compressed."""
    efforts: Mapping[str, str] = {}
    """By selector, as `--effort` gave them."""


class FleetStanding(msgspec.Struct, kw_only=True):
    """A Delivery's memo, which the server gives out with no worker's help."""

    delivery: str
    workflow: str
    repo: str
    base: str
    submitted_at: datetime
    fingerprint: str
    """What a replay must match."""
    work: str | None = None
    status: Status = "ready"
    """As last heard. Until the end, only the worker knows better."""
    worker: str | None = None
    """The one that holds its facts."""
    execution: int = 1
    """One more at each order to go on elsewhere."""
    turns: int = 0
    """How many are over."""
    is_resting: bool = False
    """Whether the last turn left it waiting for a person, or for another try."""
    error: Error | None = None
    paused: Pause | None = None
    """Only its worker knows this, so the memo never holds it."""


class Course(msgspec.Struct):
    """All of a Delivery workflow's state, so that it can continue as new at any turn."""

    submission: Submission
    standing: FleetStanding
    is_admitted: bool = False
    is_cancelled: bool = False
    is_moving: bool = False
    left: tuple[str, ...] = ()
    """The workers that it was ordered away from."""
    failed_turns: int = msgspec.field(default=0, name="setbacks")
    """In a row. They lengthen the wait before the next."""


class WorkerTurn(Frozen, frozen=True, kw_only=True):
    """Drive a Delivery to its next stable point, or cancel it."""

    number: int
    delivery: str
    remote: Remote
    submission: Submission | None
    """Until it is known to have been admitted."""
    cancel: bool = False
    left: tuple[str, ...] = ()


class Claim(Frozen, frozen=True):
    turn: int
    worker: str


class Outcome(Frozen, frozen=True, kw_only=True):
    status: Status | None = None
    """None if the Runner gave no report."""
    final: Report | None = None
    wake_at: datetime | None = None
    error: Error | None = None
    is_declined: bool = False
    """This worker has no fact of it, and will make none without a new claim."""


class Revocation(Frozen, frozen=True):
    remote: Remote
    base: str
    branch: str


class Revoked(Frozen, frozen=True):
    """With neither a publication nor an error, the old worker is barred."""

    publication: Publication | None = None
    error: Error | None = None


class WorkerRequest(Frozen, frozen=True):
    """A call to one worker. `dismiss` cancels a Delivery that was ordered elsewhere; `text` then names its run."""

    kind: Literal["list", "inspect", "answer", "order", "dismiss"]
    deliveries: tuple[str, ...]
    text: str = ""
    request: str | None = None


class WorkerReply(Frozen, frozen=True, kw_only=True):
    report: Report | None = None
    request: str | None = None
    statuses: Mapping[str, Status] = {}
    """Of those that the worker has."""
    pauses: Mapping[str, Pause] = {}
    asking: tuple[str, ...] = ()
    """Those that have an open request."""
    refusal: Error | None = None


def fitted(report: Report) -> Report:
    """The report, cut as far as it must be to travel."""
    whole = report
    for limit in (32_768, 2048, 128, 0):
        if len(msgspec.json.encode(report)) <= MAX_REPORT:
            break
        report = msgspec.structs.replace(
            whole,
            path=whole.path[-2000:],
            results=_cut(whole.results, limit) if limit else {},
            outputs=_cut(whole.outputs, limit) if limit else None,
            pending=[
                msgspec.structs.replace(
                    each,
                    prompt=_cut(each.prompt, limit),
                    schema=each.schema if limit else {},
                    briefing=each.briefing if limit > 2048 else None,
                )
                for each in whole.pending[: None if limit else 100]
            ],
            reason=f"{_cut(whole.reason or '', 2048)}\nThis report was cut. The worker's home has it whole.".strip(),
            error=whole.error and Error(whole.error.code, _cut(whole.error.message, 2048)),
        )
    return report


def _cut(value: Any, limit: int) -> Any:
    if isinstance(value, str) and len(value) > limit:
        return f"{value[: limit // 2]}[cut]{value[len(value) - limit // 2 :]}"
    if isinstance(value, list):
        return [_cut(item, limit) for item in value]
    if isinstance(value, dict):
        return {key: _cut(item, limit) for key, item in value.items()}
    return value
