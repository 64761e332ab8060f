"""Puts together the report of a Delivery, from its settlement or else from each owner."""

from datetime import datetime

from jumar_actors.coordinator import status
from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.coordinator.owners import about_orphans
from jumar_actors.coordinator.peers import Peers
from jumar_actors.language.rules.interventions import for_caller
from jumar_schemas.channels.coordinator_custody import InspectCustody
from jumar_schemas.channels.coordinator_host import InspectThread, ReadSleeps
from jumar_schemas.channels.coordinator_invocation import InspectActions, InspectPause
from jumar_schemas.reports import Pause, Report, Status
from jumar_schemas.snapshot import SleepStep
from jumar_schemas.wording import either


async def report_of(peers: Peers, ledger: Ledger, delivery: str) -> Report:
    if settlement := ledger.settlement(delivery):
        return settlement.report
    workspace = peers.resolver.activation(delivery).manifest.workspace
    progress = await peers.host.call(InspectThread(delivery))
    usage = await peers.invocation.call(InspectActions(delivery))
    published = await peers.custody.call(InspectCustody(delivery)) if workspace else None
    paused = await peers.invocation.call(InspectPause(delivery))
    record, state, mail = status.standing(ledger, peers.inbox, delivery)
    if record.is_settled:
        return await report_of(peers, ledger, delivery)
    was_paused = _was_paused(delivery, paused) if paused and state == "interrupted" and not record.error else None
    orphans = await about_orphans(peers, delivery) if state == "interrupted" and record.owner else None
    return Report(
        delivery,
        state,
        progress.path,
        progress.results,
        [for_caller(each) for each in status.unanswered(record.pending, mail)],
        reason=orphans or was_paused or await _about_sleeps(peers, delivery, state),
        worktree=workspace.worktree if workspace else None,
        publication=published.publication if published else None,
        usage=status.shown(usage),
        error=record.error if state != "ready" else None,
        paused=paused if state == "running" else None,
    )


async def _about_sleeps(peers: Peers, delivery: str, state: Status) -> str | None:
    workflows = peers.resolver.activation(delivery).definition.workflows
    if state not in ("running", "interrupted") or not any(
        isinstance(step, SleepStep) for each in workflows for step in each.steps
    ):
        return None
    if not (sleeps := await peers.host.call(ReadSleeps(delivery))):
        return None
    first = min(sleeps, key=lambda sleep: sleep.until)
    text = f"Step {first.step} sleeps until {datetime.fromtimestamp(first.until).astimezone():%Y-%m-%d %H:%M:%S %Z}."
    if state != "running":
        text += " It wakes only if a process drives it by then."
    return f"{text} {first.why}".rstrip()


def _was_paused(delivery: str, pause: Pause) -> str:
    cause = "a usage limit" if pause.reason == "usage_limit" else "an outage"
    return (
        f"Step {pause.step} was paused by {cause} until {pause.until.astimezone():%Y-%m-%d %H:%M:%S %Z}, and a resume "
        f"waits until then. To try at once: "
        + either(
            f"jumar resume {delivery} --recover continue", f"system.answer({delivery!r}, {{'recover': 'continue'}})"
        )
    )
