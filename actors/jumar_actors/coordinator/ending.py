"""From a recorded proposal to the settlement. Each stage replays its fact, so a crash between any two costs nothing."""

import secrets

from jumar_actors.coordinator.ledger import Ledger
from jumar_actors.coordinator.peers import Peers
from jumar_actors.coordinator.status import shown
from jumar_actors.kernel import clock, telemetry
from jumar_schemas.channels.coordinator_custody import Preserve, Preserved, Publish, Published, RetireCustody
from jumar_schemas.channels.coordinator_host import RetireThread
from jumar_schemas.channels.coordinator_invocation import InspectActions, RetireActions
from jumar_schemas.ending import Ending, Proposal
from jumar_schemas.events import Event
from jumar_schemas.plan import Plan
from jumar_schemas.reports import Error, Publication, Report
from jumar_schemas.telemetry import Measure, Span, below, root_of, workflow_attributes


async def propose(ledger: Ledger, plan: Plan, proposal: Proposal) -> None:
    """With no workspace there is nothing to publish before the authorization, so one commit holds both."""
    authorization = None if plan.manifest.workspace else secrets.token_hex(16)
    await ledger.propose(plan.manifest.delivery, proposal, authorization)


async def settle(peers: Peers, ledger: Ledger, plan: Plan, proposal: Proposal, cancelled: bool) -> Report:
    """A cancellation that comes after the proposal still holds back a publication that has not landed."""
    manifest, delivery, ending, started = plan.manifest, plan.manifest.delivery, proposal.ending, clock.now()
    success = ending.status == "success" and not cancelled
    if manifest.workspace:
        preserved = await peers.custody.call(Preserve(delivery, manifest, proposal.savepoint, success))
        published = await peers.custody.call(Publish(delivery, manifest, success))
    else:
        preserved = Preserved(None, None)
        published = Published(Publication("unchanged" if success else "withheld", None, None))
    if ending.status == "success" and published.publication.state == "withheld":
        ending = Ending("cancelled", "It was cancelled at its end.")
    publishing = (started, clock.now())
    if (authorization := ledger.read(delivery).authorization) is None:
        await ledger.authorize(delivery, authorization := secrets.token_hex(16))
    facts = (
        await peers.host.call(RetireThread(delivery, authorization)),
        await peers.invocation.call(RetireActions(delivery, authorization)),
        await peers.custody.call(RetireCustody(delivery, manifest, authorization)),
    )
    kept = preserved.kept and f"Files that no step had committed are kept at {preserved.kept}"
    dropped = preserved.dropped and (
        f"Steps wrote source files that git ignores, so the result lacks them. Copies are in {preserved.dropped}"
    )
    report = Report(
        delivery,
        ending.status,
        proposal.progress.path,
        proposal.progress.results,
        outputs=ending.outputs,
        reason="\n".join(part for part in (ending.reason, kept, dropped) if part) or None,
        worktree=manifest.workspace.worktree if manifest.workspace else None,
        publication=published.publication,
        usage=shown(await peers.invocation.call(InspectActions(delivery))),
        error=Error("publication_conflict", published.why) if published.why else ending.error,
    )
    await ledger.settle(delivery, authorization, report, facts)
    peers.emit(Event("settled", delivery, text=report.status))
    if tell := telemetry.port():
        _tell_spans(tell, plan, report, publishing)
    return report


def _tell_spans(tell: telemetry.Port, plan: Plan, report: Report, publishing: tuple[float, float]) -> None:
    manifest, name = plan.manifest, plan.graphs[0].workflow.name
    root, delivery = root_of(manifest), {"jumar.delivery": report.delivery}
    if publication := report.publication:
        attributes = delivery | {"jumar.publication": publication.state, "vcs.ref.head.revision": publication.commit}
        conflict = "publication_conflict" if publication.state == "conflict" else None
        tell(Span("publish", below(root, "publish"), root, *publishing, attributes, conflict))
    workflow = {**workflow_attributes(name), "jumar.status": report.status}
    error = report.error.code if report.error else None if report.status in ("success", "cancelled") else report.status
    lasted = (manifest.admitted_ms / 1000, clock.now())
    tell(Span(f"invoke_workflow {name}", root, manifest.traceparent, *lasted, {**delivery, **workflow}, error))
    seconds, about = lasted[1] - lasted[0], {"gen_ai.workflow.name": name, "jumar.status": report.status}
    tell(Measure("gen_ai.invoke_agent.duration", seconds, {**workflow_attributes(name), "error.type": error}))
    tell(Measure("jumar.delivery.duration", seconds, about))
    if (cost := report.usage["cost"]) is not None:
        tell(Measure("jumar.delivery.cost", cost, about))
