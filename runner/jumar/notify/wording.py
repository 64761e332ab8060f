"""From a report to what a person is told. What an agent or a program wrote stands behind a margin."""

from collections.abc import Iterator

from jumar.inbox.outbox import STOPPED, Notification
from jumar_actors.language import types
from jumar_actors.language.examples import answer_command
from jumar_schemas.reports import Pending, Report
from jumar_schemas.snapshot import TERMINALS

MAX_QUOTED = 1200
"""Some services cut a message at 2,000 characters, and the command comes last."""
_NEEDS = {"question": "has a question", "wait": "waits for your answer", "intervention": "needs your ruling"}


def notifications(report: Report, workflow: str, *, is_left: bool = False) -> Iterator[tuple[str, Notification]]:
    """Each with a key for what it is about. `is_left`: its driver has gone, and no person stopped it."""
    delivery = report.delivery

    def one(event: str, headline: str, *lines: str | None) -> Notification:
        title = f"{delivery} ({' '.join(_plain(workflow).split())}) {headline}"
        return Notification(delivery, event, report.status, title, "\n".join(filter(None, lines)))

    for pending in report.pending:
        yield f"request {pending.request}", one("needs_person", _NEEDS[pending.kind], *_request(delivery, pending))
    if pause := report.paused:
        cause = "a usage limit" if pause.reason == "usage_limit" else "an outage"
        text = f"Step {pause.step} tries again by itself at {pause.until.astimezone():%Y-%m-%d %H:%M %Z}."
        notification = one("paused", f"is paused by {cause}", text, f"See: jumar status {delivery}")
        yield f"pause {len(report.path)} {pause.step} {pause.reason}", notification
    if report.status == "interrupted" and report.error:
        advice = f"When that is fixed: jumar resume {delivery}"
        yield STOPPED, one("needs_person", f"has stopped: {report.error.code}", _quoted(report.error.message), advice)
    elif report.status == "interrupted" and is_left:
        lines = ("The process that drove it has ended, and its work is kept.", report.reason and _quoted(report.reason))
        advice = f"Unless a scheduler takes it up, go on with: jumar resume {delivery} --detach"
        yield STOPPED, one("needs_person", "has lost its driver", *lines, advice)
    if report.status in TERMINALS:
        ref = report.publication.ref if report.publication and report.publication.state != "unchanged" else None
        result = ref and f"Its work is at {ref.removeprefix('refs/heads/')}."
        why = report.reason or (report.error.message if report.error else None)
        advice = f"See: jumar status {delivery}"
        yield "end", one("ended", f"has ended in {report.status}", why and _quoted(why), result, advice)


def _request(delivery: str, pending: Pending) -> Iterator[str]:
    yield f"At the step {pending.step}:" if pending.step else ""
    yield _quoted(pending.prompt)
    if pending.expires_at:
        yield f"It expires at {pending.expires_at.astimezone():%Y-%m-%d %H:%M:%S %Z}."
    if pending.kind != "question":
        yield f"The answer's type: {_plain(types.clip(types.describe(pending.schema), 300))}"
    yield f"Answer with: {_plain(answer_command(delivery, pending))}"


def _quoted(text: str) -> str:
    quoted = "\n".join(f"| {line}" for line in _plain(text[: MAX_QUOTED * 2]).strip("\n").split("\n"))
    return quoted if len(quoted) <= MAX_QUOTED else f"{quoted[:MAX_QUOTED]}..."


def _plain(text: str) -> str:
    """A notifier may print it, so what would steer a terminal, break a line or reorder one is spelled out."""
    return "".join(
        each if each.isprintable() or each in "\n\t\u00a0\u200c\u200d" else ascii(each)[1:-1]
        for each in text.replace("\r\n", "\n")
    )
